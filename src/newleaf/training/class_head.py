"""Fit the class head: softmax regression, from nothing or from an earlier head."""

from collections.abc import Callable, Sequence, Set
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.model.classifier import Classifier, label_columns, softmax
from newleaf.model.features import Features
from newleaf.model.ngrams import Vocabulary
from newleaf.parallel import on_all_cores, one_blas_thread
from newleaf.training.lbfgs import minimise

_PENALTY = 0.1
_BIAS_INPUT = 0.2  # the bias is the weight of this constant, so it is penalised like the rest
_BALANCE = 0.75  # 0 counts each example alike, 1 each class
_COLD_STEPS, _WARM_STEPS = 35, 15
_SMALL_PROBLEM = 200_000  # examples times classes, below which every class is refitted until it settles
_RIVALS = 10
_PART = 100_000  # entries

_Part = tuple[slice, csr_array]  # some rows of a matrix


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

    def logits(self, weights: NDArray[np.float32], rows: NDArray[np.bool_]) -> NDArray[np.float32]:
        return self.dense[rows] @ weights[: self.width + 1] + self.sparse[rows] @ weights[self.width + 1 :]

    def solve(
        self, weights: NDArray[np.float32], free: NDArray[np.intp], steps: int, tick: Callable[[float], None]
    ) -> NDArray[np.float32]:
        """The work is cut into fixed parts for the cores, so that their number does not change the result."""
        forward, backward, split = _in_parts(self.sparse), _in_parts(self.sparse.T.tocsr()), self.width + 1
        frozen = weights.take(np.setdiff1d(np.arange(len(self.columns)), free), axis=1)
        is_free, own = np.isin(self.truth, free), np.searchsorted(free, self.truth)
        errors, calls = np.empty((len(self.truth), len(free)), np.float32), 0

        def logits_of(part: _Part, point: NDArray[np.float32]) -> NDArray[np.float32]:
            return self.dense[part[0]] @ point[:split] + part[1] @ point[split:]

        # The frozen classes enter the softmax as one constant for each example.
        others = np.full((len(self.truth), 1), -np.inf, np.float32)
        if frozen.size:
            others = np.vstack(list(on_all_cores(lambda part: _log_sum(logits_of(part, frozen)), forward)))
        floor = np.where(is_free, 0, others[:, 0])  # keeps the loss small, for precision

        def forward_pass(point: NDArray[np.float32], part: _Part) -> tuple[float, NDArray[np.float32]]:
            span, logits = part[0], logits_of(part, point)
            rows, importance = np.flatnonzero(is_free[span]), self.importance[span]
            peak = np.maximum(logits.max(1, keepdims=True), others[span])
            shares = np.exp(logits - peak)
            total = shares.sum(1, keepdims=True) + np.exp(others[span] - peak)
            losses = (np.log(total) + peak)[:, 0] - floor[span]
            losses[rows] -= logits[rows, own[span][rows]]
            shares *= importance[:, None] / total
            shares[rows, own[span][rows]] -= importance[rows]
            errors[span] = shares
            return float(importance @ losses), self.dense[span].T @ shares

        def objective(point: NDArray[np.float32]) -> tuple[float, NDArray[np.float32]]:
            nonlocal calls
            tick(min(1.0, (calls := calls + 1) / steps))
            gradient, loss = np.empty_like(point), _PENALTY / 2 * float(np.vdot(point, point))
            gradient[:split] = _PENALTY * point[:split]
            for own_loss, own_gradient in on_all_cores(partial(forward_pass, point), forward):
                loss += own_loss
                gradient[:split] += own_gradient

            def backward_pass(part: _Part) -> None:
                np.add(part[1] @ errors, _PENALTY * point[split:][part[0]], out=gradient[split:][part[0]])

            list(on_all_cores(backward_pass, backward))
            return loss, gradient

        with one_blas_thread():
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
        weights[self.width + 1 :, kept] = start.ngram_weights[places].take(source, 1) * (
            known[:, None] / self.ngram_scale
        )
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


def _in_parts(matrix: csr_array) -> list[_Part]:
    cuts = np.unique(np.searchsorted(matrix.indptr, np.arange(_PART, matrix.nnz, _PART)))
    return [(slice(start, end), matrix[start:end]) for start, end in pairwise([0, *cuts, matrix.shape[0]])]


def _log_sum(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    peak = logits.max(1, keepdims=True)
    return peak + np.log(np.exp(logits - peak).sum(1, keepdims=True))
