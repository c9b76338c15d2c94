"""The space in which traffic is grouped. The user's own classes shape it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from newleaf.model.features import Features
from newleaf.model.ngrams import Vocabulary

Vectors = NDArray[np.float32]
Rows = NDArray[np.intp]

NO_CLASS = -1
_SPELLING_WEIGHT, _SPELLING_WIDTH = 0.4, 512
_WHITENING = 0.5  # more would draw the examples, which it is fitted on, away from their own traffic
_PRIOR_CLASSES = 10
_USUAL_COHESION = 0.35


@dataclass(frozen=True)
class Space:
    traffic: Vectors
    known: Vectors
    classes: Rows  # of the known examples; NO_CLASS for a null label
    centres: Vectors  # of the classes
    embeddings: Vectors  # the traffic's, as the encoder gave them
    unrelated: float  # the cosine of embeddings from different classes
    related: float  # and from one class

    def cohesion(self, rows: Rows) -> float:
        """0 if these inputs have nothing in common, and 1 if as much as the examples of a typical class."""
        return (mean_cosine(self.embeddings[rows]) - self.unrelated) / max(self.related - self.unrelated, 1e-3)


def trust_in(classes: int) -> float:
    """How far what is measured on this many classes counts, against a default."""
    return classes / (classes + _PRIOR_CLASSES)


def learn_space(traffic: Features, known: Features | None, classes: Rows, unrelated: Features) -> Space:
    """Play down the directions in which one class's examples differ, and add spelling."""
    parts = [traffic, known] if known else [traffic]
    embeddings = np.vstack([part.embeddings for part in parts])
    examples = embeddings[len(traffic) :]
    by_class = [examples[classes == number] for number in range(classes.max(initial=NO_CLASS) + 1)]
    far = mean_cosine(unrelated.embeddings)
    if by_class:
        means, trust = np.array([own.mean(0) for own in by_class]), trust_in(len(by_class))
        deviations = np.vstack([own - mean for own, mean in zip(by_class, means, strict=True)])
        variances, axes = np.linalg.eigh(deviations.T @ deviations)
        whitening = axes / np.sqrt(1 + _WHITENING * trust * np.maximum(variances, 0) / max(variances.mean(), 1e-9))
        meaning = (embeddings - means.mean(0) * (1 - 1 / len(means))) @ whitening
        far = min(far, mean_cosine(means)) if len(means) > 1 else far
    else:
        meaning = embeddings - embeddings.mean(0) * trust_in(len(traffic) // 20)
    measured = [mean_cosine(own) for own in by_class if len(own) > 1]
    related = float(np.median(measured)) if len(measured) > 2 else far + _USUAL_COHESION * (1 - far)
    vectors, ngrams = unit(meaning), vstack([part.ngrams for part in parts], format="csr")
    if ngrams.nnz:
        vectors = unit(np.hstack([vectors, _SPELLING_WEIGHT * unit(_sketch(ngrams))]))
    placed, own = np.split(vectors, [len(traffic)])
    centres = np.array([own[classes == number].mean(0) for number in range(len(by_class))], np.float32)
    return Space(placed, own, classes, unit(centres.reshape(-1, vectors.shape[1])), traffic.embeddings, far, related)


def mean_cosine(vectors: Vectors) -> float:
    """Over all pairs."""
    total, count = vectors.sum(0, dtype=np.float64), len(vectors)
    return float(total @ total - np.square(vectors).sum()) / max(1, count * (count - 1))


def unit(vectors: NDArray[np.floating]) -> Vectors:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float32)


def _sketch(ngrams: csr_array) -> Vectors:
    """Fold the n-grams into a few signed columns, which keeps their cosines on average."""
    hashes = (vocabulary := Vocabulary.of(ngrams)).hashes
    signs = np.where(hashes // _SPELLING_WIDTH % 2, 1, -1).astype(np.float32)
    folding = csr_array((signs, hashes % _SPELLING_WIDTH, np.arange(len(hashes) + 1)), (len(hashes), _SPELLING_WIDTH))
    return (vocabulary.vectors(ngrams) @ folding).toarray()
