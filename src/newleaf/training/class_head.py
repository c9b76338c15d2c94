"""Fit the class head, from nothing or from an earlier head."""

import math
from collections.abc import Callable, Sequence, Set

import numpy as np
from scipy.sparse import csr_array, vstack

from newleaf.encoders.ngrams import Vocabulary
from newleaf.model.classifier import Classifier, label_columns, softmax
from newleaf.model.features import Features
from newleaf.parallel import one_blas_thread
from newleaf.training.blocks import fit_blocks, in_blocks
from newleaf.training.regression import Floats, Regression
from newleaf.vectors import Rows, unit

_BIAS_INPUT = 0.2  # the bias is the weight of this constant, so it is penalised like the rest
_BALANCE = 0.75  # 0 counts each example alike, 1 each class
_SETTLING_STEPS, _COLD_STEPS, _WARM_STEPS = 35, 20, 10  # of L-BFGS: in a small problem, from nothing, and from a start
_SMALL_PROBLEM = 200_000  # examples times classes, below which every class is refitted until it settles
# A problem is wide with this many classes, and this many examples times classes. Each block then takes these steps.
_WIDE, _WIDE_PROBLEM, _WIDE_STEPS = range(100, 251), 1_000_000, 7
_RIVALS = 10  # the fewest classes that are refitted together with the changed ones
_FIRST_LENGTHS = 10.0, 8.0  # of a class's weights for meaning and for spelling: about what fitting ends with
_MOST_DENSE, _LEAST_WEIGHT = 2**24, 0.03  # past that many n-gram weights, the smaller ones are dropped
_ROWS_AT_ONCE = 1000


def fit_classifier(
    features: Features,
    labels: Sequence[str | None],
    *,
    embedding_scale: float,
    spelling: float,
    trust: Floats | None = None,
    start: Classifier | None = None,
    changed: Set[str | None] | None = None,
    tick: Callable[[float], None] = lambda share: None,
) -> Classifier:
    """Fit the class head. `trust` weighs each row.

    Given `start` and the `changed` labels, only those and their rivals move, unless the problem is small.
    """
    columns = label_columns(labels)
    problem = _Problem(features, labels, columns, embedding_scale, spelling, trust)
    small, free = len(labels) * len(columns) <= _SMALL_PROBLEM, np.arange(len(columns))
    with one_blas_thread():
        weights = problem.weights_from(start)
        if start and changed is not None and not small:
            known = set(start.labels)
            moved = [k for k, label in enumerate(columns) if label in changed or label not in known]
            free = problem.with_rivals(np.array(moved, np.intp), weights)
        # Blocks also save half the work of a train with a hundred classes, as each uses only some of the n-grams.
        is_wide = len(free) == len(columns) in _WIDE and len(labels) * len(columns) >= _WIDE_PROBLEM
        is_wide = is_wide and trust is None and problem.regression.sparse.nnz > 0
        if blocks := in_blocks(free, problem.directions, len(labels), always=is_wide):
            sweeps = 1 if start or len(blocks) == 1 else 2  # the first blocks met only a guess at the later ones
            steps = _SETTLING_STEPS if small else _WARM_STEPS if start else _COLD_STEPS // sweeps
            fit_blocks(problem.regression, weights, blocks, sweeps, _WIDE_STEPS if is_wide else steps, tick)
    if small:  # each grow saves all of a small head's weights anew, and in half precision they take half the room
        weights[problem.width + 1 :] = weights[problem.width + 1 :].astype(np.float16)
    return problem.classifier(weights)


class _Problem:
    """The examples as a matrix. Embeddings are centred and scaled here, and that is folded into the result.

    N-grams' weights are held as the classifier holds them, so those that a grow does not fit stay the same to the bit.
    """

    def __init__(
        self,
        features: Features,
        labels: Sequence[str | None],
        columns: list[str | None],
        scale: float,
        spelling: float,
        trust: Floats | None,
    ) -> None:
        self.columns, self.scale, self.spelling = columns, np.float32(scale), spelling
        self.vocabulary = Vocabulary.of(features.ngrams)
        ones = np.ones(len(labels), np.float32)
        trust = ones if trust is None else trust
        # The more examples a class has, the further its spelling can be trusted.
        size = float(trust.sum()) / len(columns)
        self.ngram_scale = np.float32(spelling * np.clip(size / 8, 0.5, 1) * np.clip(np.sqrt(size / 75), 1, 2))
        sparse = self.vocabulary.vectors(features.ngrams)
        self.centre, self.width = features.embeddings.mean(0), features.embeddings.shape[1]
        meaning = np.empty((len(labels), self.width + 1), np.float32)
        np.subtract(features.embeddings, self.centre, out=meaning[:, :-1])
        meaning[:, -1] = _BIAS_INPUT / self.scale
        meaning *= self.scale
        column_of = {label: column for column, label in enumerate(columns)}
        truth = np.array([column_of[label] for label in labels])
        importance = (trust * np.bincount(truth, trust)[truth] ** -_BALANCE).astype(np.float32)
        importance /= importance.mean() / trust.mean()
        self.regression = Regression(meaning, sparse, truth, importance, -np.inf * ones, float(self.ngram_scale))
        self.members = csr_array((ones, (truth, np.arange(len(labels)))))
        self.directions = unit((self.members @ meaning)[:, :-1])  # of the classes' means

    def with_rivals(self, moved: Rows, weights: Floats) -> Rows:
        """Add the classes that claim most of the moved classes' examples: they must learn to give those up."""
        if not len(rows := np.flatnonzero(np.isin(self.regression.truth, moved))):
            return moved
        claims = np.zeros(len(self.columns))
        for some in np.array_split(rows, math.ceil(len(rows) / _ROWS_AT_ONCE)):
            logits = self.regression.logits(weights, some)
            logits[:, moved] = -1e4
            claims += softmax(logits).sum(0)
        return np.union1d(moved, np.argsort(-claims, kind="stable")[: max(_RIVALS, len(moved))])

    def weights_from(self, start: Classifier | None) -> Floats:
        """The earlier head's weights, by label and hash. A new class starts in the direction of its mean."""
        weights = np.zeros((self.width + 1 + len(self.vocabulary.hashes), len(self.columns)), np.float32)
        column_of = {label: column for column, label in enumerate(start.labels if start else ())}
        source, spelt = np.array([column_of.get(label, -1) for label in self.columns]), weights[self.width + 1 :]
        if start:
            weights[: self.width] = start.embedding_weights[:, source] / self.scale
            weights[self.width] = (start.bias + self.centre @ start.embedding_weights)[source] / _BIAS_INPUT
            places, known = start.vocabulary.find(self.vocabulary.hashes)
            if start.labels == self.columns and isinstance(start.ngram_weights, np.ndarray):
                start.ngram_weights.take(places, 0, spelt, "clip")  # any other mode fills a buffer first
            else:
                for part in (slice(row, row + _ROWS_AT_ONCE) for row in range(0, len(places), _ROWS_AT_ONCE)):
                    earlier = start.ngram_weights[places[part]]
                    spelt[part] = (earlier.toarray() if isinstance(earlier, csr_array) else earlier).take(source, 1)
            spelt[~known], weights[:, source < 0] = 0, 0
        if not len(new := np.flatnonzero(source < 0)):
            return weights
        weights[: self.width, new] = _FIRST_LENGTHS[0] / self.spelling * self.directions[new].T
        sums, uses = (self.members[new] @ self.regression.sparse).tocoo(), self.regression.sparse.sum(0)
        telling = sums.data / np.sqrt(1 + self.ngram_scale * uses)[sums.col]  # common n-grams say little
        telling *= _FIRST_LENGTHS[1] * self.ngram_scale / np.sqrt(np.bincount(sums.row, telling**2))[sums.row]
        spelt[sums.col, new[sums.row]] = telling
        if not start:
            spelt -= spelt.mean(1, keepdims=True)  # what all classes share is only penalised, and fades slowly
        return weights

    def classifier(self, weights: Floats) -> Classifier:
        """The classifier with these weights, into which the centring and scaling are folded."""
        embedding_weights, ngram_weights = weights[: self.width] * self.scale, weights[self.width + 1 :]
        bias = weights[self.width] * _BIAS_INPUT - self.centre @ embedding_weights
        if ngram_weights.size > _MOST_DENSE:
            parts = np.array_split(ngram_weights, math.ceil(len(ngram_weights) / _ROWS_AT_ONCE))
            least = _LEAST_WEIGHT * self.ngram_scale
            ngram_weights = vstack([csr_array(part * (np.abs(part) >= least)) for part in parts], format="csr")
        return Classifier(self.columns, self.vocabulary, embedding_weights, ngram_weights, bias, self.spelling)
