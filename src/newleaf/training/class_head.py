"""Fit the class head: softmax regression, from nothing or from an earlier head."""

from collections.abc import Callable, Sequence, Set

import numpy as np
from numpy.typing import NDArray

from newleaf.model.classifier import Classifier, label_columns, softmax
from newleaf.model.features import Features
from newleaf.model.ngrams import Vocabulary
from newleaf.training.lbfgs import minimise

_PENALTY = 0.1
_BIAS_INPUT = 0.2  # the bias is the weight of this constant, so it is penalised like the rest
_BALANCE = 0.5  # 0 counts each example alike, 1 each class
_COLD_STEPS, _WARM_STEPS = 35, 15
_SMALL_PROBLEM = 200_000  # examples times classes, below which every class is refitted until it settles
_RIVALS = 10


def fit_classifier(
    features: Features,
    labels: Sequence[str | None],
    *,
    embedding_scale: float,
    spelling: float,
    start: Classifier | None = None,
    changed: Set[str | None] | None = None,
    tick: Callable[[float], None] = lambda share: None,
) -> Classifier:
    """Every example takes part. Given `start` and the `changed` labels, only those and their rivals move."""
    columns = label_columns(labels)
    problem = _Problem(features, labels, columns, embedding_scale, spelling)
    small = len(labels) * len(columns) <= _SMALL_PROBLEM
    free = np.arange(len(columns))
    if start is None:
        weights = np.zeros((problem.dense.shape[1] + problem.sparse.shape[1], len(columns)), np.float32)
    else:
        weights = problem.weights_from(start)
        if changed is not None and not small:
            moved = [k for k, label in enumerate(columns) if label in changed or label not in start.labels]
            free = problem.with_rivals(np.array(moved, np.intp), weights)
    if len(free):
        steps = _COLD_STEPS if small or start is None else _WARM_STEPS
        weights[:, free] = problem.solve(weights, free, steps, tick)
    return problem.classifier(weights)


class _Problem:
    """The examples as a matrix. Embeddings are centred and scaled here, and that is folded into the result."""

    def __init__(
        self, features: Features, labels: Sequence[str | None], columns: list[str | None], scale: float, spelling: float
    ) -> None:
        self.columns, self.scale, self.spelling = columns, np.float32(scale), spelling
        self.vocabulary = Vocabulary.of(features.ngrams)
        # The more examples a class has, the further its spelling can be trusted.
        self.ngram_scale = np.float32(spelling * np.clip(np.sqrt(len(labels) / len(columns) / 75), 1, 2))
        self.sparse = self.vocabulary.vectors(features.ngrams) * self.ngram_scale
        self.centre = features.embeddings.mean(0)
        constant = np.full((len(labels), 1), _BIAS_INPUT, np.float32)
        self.dense = np.hstack([(features.embeddings - self.centre) * self.scale, constant])
        self.width = len(self.centre)
        column_of = {label: column for column, label in enumerate(columns)}
        self.truth = np.array([column_of[label] for label in labels])
        importance = np.bincount(self.truth)[self.truth] ** -_BALANCE
        self.importance = (importance / importance.mean()).astype(np.float32)

    def logits(
        self, weights: NDArray[np.float32], rows: slice | NDArray[np.bool_] = slice(None)
    ) -> NDArray[np.float32]:
        sparse = self.sparse if isinstance(rows, slice) else self.sparse[rows]
        return self.dense[rows] @ weights[: self.width + 1] + sparse @ weights[self.width + 1 :]

    def solve(
        self, weights: NDArray[np.float32], free: NDArray[np.intp], steps: int, tick: Callable[[float], None]
    ) -> NDArray[np.float32]:
        frozen = np.setdiff1d(np.arange(len(self.columns)), free)
        # The frozen classes enter the softmax as one constant for each example.
        others = np.full((len(self.truth), 1), -np.inf, np.float32)
        if len(frozen):
            logits = self.logits(weights.take(frozen, axis=1))
            peak = logits.max(1, keepdims=True)
            others = peak + np.log(np.exp(logits - peak).sum(1, keepdims=True))
        rows = np.flatnonzero(np.isin(self.truth, free))
        own = np.searchsorted(free, self.truth[rows])
        floor = np.where(np.isin(self.truth, free), 0, others[:, 0])  # keeps the loss small, for precision
        calls = 0

        def objective(point: NDArray[np.float32]) -> tuple[float, NDArray[np.float32]]:
            nonlocal calls
            tick(min(1.0, (calls := calls + 1) / steps))
            logits = self.logits(point)
            peak = np.maximum(logits.max(1, keepdims=True), others)
            errors = np.exp(logits - peak)
            total = errors.sum(1, keepdims=True) + np.exp(others - peak)
            losses = (np.log(total) + peak)[:, 0]
            losses[rows] -= logits[rows, own]
            losses -= floor
            errors *= self.importance[:, None] / total
            errors[rows, own] -= self.importance[rows]
            gradient = _PENALTY * point
            gradient[: self.width + 1] += self.dense.T @ errors
            gradient[self.width + 1 :] += self.sparse.T @ errors
            return float(self.importance @ losses + _PENALTY / 2 * np.vdot(point, point)), gradient

        return minimise(objective, weights.take(free, axis=1), steps)

    def with_rivals(self, moved: NDArray[np.intp], weights: NDArray[np.float32]) -> NDArray[np.intp]:
        """Add the classes that claim most of the moved classes' examples: they must learn to give those up."""
        logits = self.logits(weights, np.isin(self.truth, moved))
        logits[:, moved] = -1e4
        claims = softmax(logits).sum(0)
        return np.union1d(moved, np.argsort(-claims, kind="stable")[: max(_RIVALS, len(moved))])

    def weights_from(self, start: Classifier) -> NDArray[np.float32]:
        """The earlier head's weights, by label and hash. A new class starts in the direction of its mean."""
        kept = [k for k, label in enumerate(self.columns) if label in start.labels]
        source = [start.labels.index(self.columns[k]) for k in kept]
        places, known = start.vocabulary.find(self.vocabulary.hashes)
        weights = np.zeros((self.width + 1 + len(places), len(self.columns)), np.float32)
        weights[: self.width, kept] = start.embedding_weights[:, source] / self.scale
        weights[self.width, kept] = (start.bias + self.centre @ start.embedding_weights)[source] / _BIAS_INPUT
        weights[self.width + 1 :, kept] = start.ngram_weights[places][:, source] * (known[:, None] / self.ngram_scale)
        length = np.median(np.linalg.norm(weights[: self.width, kept], axis=0)) if kept else 0.0
        for column in set(range(len(self.columns))) - set(kept):
            mean = self.dense[self.truth == column, : self.width].mean(0)
            weights[: self.width, column] = mean * length / max(float(np.linalg.norm(mean)), 1e-6)
        return weights

    def classifier(self, weights: NDArray[np.float32]) -> Classifier:
        embedding_weights = weights[: self.width] * self.scale
        bias = weights[self.width] * _BIAS_INPUT - self.centre @ embedding_weights
        ngram_weights = weights[self.width + 1 :] * self.ngram_scale
        return Classifier(self.columns, self.vocabulary, embedding_weights, ngram_weights, bias, self.spelling)
