"""The space in which traffic is grouped. The user's own classes shape it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from newleaf.discovery.copies import Copies
from newleaf.discovery.projection import learn_projection
from newleaf.model.features import Features
from newleaf.model.ngrams import Vocabulary, fold
from newleaf.model.vectors import Rows, Vectors, mean_cosine, rows_by_number, unit

NO_CLASS = -1
_SPELLING_WEIGHT, _SPELLING_WIDTH = 0.4, 512
_SPELLING_ALONE = 1.5  # where the embedding is only spelling too, but with no regard to rarity
_WHITENING = 0.5  # more would draw the examples, which it is fitted on, away from their own traffic
_DENOISING = 0.3
_PRIOR_CLASSES = 10
_USUAL_COHESION = 0.35
_MOST_EXAMPLES, _FEWEST_OF_EACH = 30_000, 20


@dataclass(frozen=True)
class Space:
    traffic: Vectors
    known: Vectors
    classes: Rows  # of the known examples; NO_CLASS for a null label
    centres: Vectors  # of the classes
    embeddings: Vectors  # the traffic's, as the encoder gave them
    spelling_width: int  # how many of the last columns are spelling, if the others are meaning
    tightness: float  # the cosine, in this space, of two examples of a typical class
    unrelated: float  # the cosine of embeddings from different classes
    related: float  # and from one class
    copies: Copies

    def cohesion(self, rows: Rows) -> float:
        """0 if these inputs have nothing in common, and 1 if as much as the examples of a typical class."""
        return (mean_cosine(self.embeddings[rows]) - self.unrelated) / max(self.related - self.unrelated, 1e-3)

    def spelling(self, vectors: Vectors) -> Vectors:
        return unit(vectors[:, vectors.shape[1] - self.spelling_width :])


def trust_in(classes: int) -> float:
    """How far what is measured on this many classes counts, against a default."""
    return classes / (classes + _PRIOR_CLASSES)


def sample_examples(classes: Rows) -> Rows:
    """Enough examples of each class, and of the null label, to learn the space from."""
    if len(classes) <= _MOST_EXAMPLES:
        return np.arange(len(classes))
    random, by_class = np.random.default_rng(0), rows_by_number(classes - NO_CLASS, classes.max() + 2)
    quota = max(_FEWEST_OF_EACH, _MOST_EXAMPLES // len(by_class))
    return np.sort(np.concatenate([random.permutation(rows)[:quota] for rows in by_class]))


def learn_space(
    traffic: Features, known: Features | None, classes: Rows, unrelated: Features, *, neural: bool = True
) -> Space:
    """Play down the directions in which one class's examples differ, play up those that part classes, add spelling."""
    parts = [traffic, known] if known else [traffic]
    embeddings = np.vstack([part.embeddings for part in parts])
    examples = embeddings[len(traffic) :]
    class_rows = rows_by_number(classes, classes.max(initial=NO_CLASS) + 1)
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
    tight = [mean_cosine(own[rows]) for rows in class_rows if len(rows) > 1]
    tightness, spelling_width = float(np.median(tight or 0)), _SPELLING_WIDTH * bool(neural and ngrams.nnz)
    copies = Copies.among(parts, class_rows, related)
    return Space(placed, own, classes, centres, traffic.embeddings, spelling_width, tightness, far, related, copies)


def _denoised(vectors: Vectors) -> Vectors:
    """Damp the directions that few inputs use."""
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    use = np.maximum(variances, 0) / max(variances.mean(), 1e-9)
    return unit(vectors @ (axes * (use / (use + 1)) ** _DENOISING))


def _sketch(ngrams: csr_array) -> Vectors:
    weighted = (vocabulary := Vocabulary.of(ngrams)).vectors(ngrams)
    return fold(weighted, vocabulary.hashes[weighted.indices], _SPELLING_WIDTH)
