"""The space in which traffic is grouped. The user's own classes shape it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from newleaf.discovery.projection import learn_projection
from newleaf.model.features import Features
from newleaf.model.ngrams import Vocabulary, fold
from newleaf.model.vectors import Rows, Vectors, mean_cosine, unit

NO_CLASS = -1
_SPELLING_WEIGHT, _SPELLING_WIDTH = 0.4, 512
_SPELLING_ALONE = 1.5  # where the embedding is only spelling too, but with no regard to rarity
_WHITENING = 0.5  # more would draw the examples, which it is fitted on, away from their own traffic
_DENOISING = 0.3
_PRIOR_CLASSES = 10
_USUAL_COHESION = 0.35


@dataclass(frozen=True)
class Space:
    traffic: Vectors
    known: Vectors
    classes: Rows  # of the known examples; NO_CLASS for a null label
    centres: Vectors  # of the classes
    embeddings: Vectors  # the traffic's, as the encoder gave them
    means: Vectors  # of each class's embeddings
    unrelated: float  # the cosine of embeddings from different classes
    related: float  # and from one class

    def cohesion(self, rows: Rows) -> float:
        """0 if these inputs have nothing in common, and 1 if as much as the examples of a typical class."""
        return self._scaled(mean_cosine(self.embeddings[rows]))

    def affinity(self, rows: Rows) -> float:
        """On the same scale, what they have in common with the nearest class."""
        return self._scaled(float((self.means @ self.embeddings[rows].mean(0)).max()))

    def _scaled(self, cosine: float) -> float:
        return (cosine - self.unrelated) / max(self.related - self.unrelated, 1e-3)


def trust_in(classes: int) -> float:
    """How far what is measured on this many classes counts, against a default."""
    return classes / (classes + _PRIOR_CLASSES)


def learn_space(
    traffic: Features, known: Features | None, classes: Rows, unrelated: Features, *, neural: bool = True
) -> Space:
    """Play down the directions in which one class's examples differ, play up those that part classes, add spelling."""
    parts = [traffic, known] if known else [traffic]
    embeddings = np.vstack([part.embeddings for part in parts])
    examples = embeddings[len(traffic) :]
    class_rows = [np.flatnonzero(classes == number) for number in range(classes.max(initial=NO_CLASS) + 1)]
    by_class = [examples[rows] for rows in class_rows]
    far, common = mean_cosine(unrelated.embeddings), unrelated.embeddings.mean(0)
    means, trust = np.array([own.mean(0) for own in by_class]), trust_in(len(by_class))
    if by_class:
        deviations = np.vstack([own - mean for own, mean in zip(by_class, means, strict=True)])
        variances, axes = np.linalg.eigh(deviations.T @ deviations)
        whitening = axes / np.sqrt(1 + _WHITENING * trust * np.maximum(variances, 0) / max(variances.mean(), 1e-9))
        meaning = unit((embeddings - means.mean(0) - (common - means.mean(0)) / len(means)) @ whitening)
        meaning = meaning @ learn_projection(meaning[len(traffic) :], class_rows)
        far = min(far, mean_cosine(means)) if len(means) > 1 else far
    else:
        meaning = embeddings - common - trust_in(len(traffic) // 3) * (embeddings.mean(0) - common)
        far = min(far, mean_cosine(embeddings))
    measured = [mean_cosine(own) for own in by_class if len(own) > 1]
    related = float(np.median(measured)) if len(measured) > 2 else far + _USUAL_COHESION * (1 - far)
    vectors, ngrams = _denoised(unit(meaning)), vstack([part.ngrams for part in parts], format="csr")
    if ngrams.nnz:
        vectors = unit(np.hstack([vectors, (_SPELLING_WEIGHT if neural else _SPELLING_ALONE) * unit(_sketch(ngrams))]))
    placed, own = np.split(vectors, [len(traffic)])
    centres = np.array([own[rows].mean(0) for rows in class_rows], np.float32)
    centres = unit(centres.reshape(-1, vectors.shape[1]))
    return Space(placed, own, classes, centres, traffic.embeddings, means, far, related)


def _denoised(vectors: Vectors) -> Vectors:
    """Damp the directions that few inputs use."""
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    use = np.maximum(variances, 0) / max(variances.mean(), 1e-9)
    return unit(vectors @ (axes * (use / (use + 1)) ** _DENOISING))


def _sketch(ngrams: csr_array) -> Vectors:
    weighted = (vocabulary := Vocabulary.of(ngrams)).vectors(ngrams)
    return fold(weighted, vocabulary.hashes[weighted.indices], _SPELLING_WIDTH)
