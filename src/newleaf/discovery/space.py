"""The space in which traffic is grouped, and how wide a class is in it. The user's own classes set both."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array, vstack
from scipy.spatial.distance import squareform

from newleaf.model.features import Features
from newleaf.model.ngrams import Vocabulary

Vectors = NDArray[np.float32]

_SPELLING_WEIGHT, _SPELLING_WIDTH = 0.5, 512
_USUAL_CUT, _WIDEST_CUT = 0.75, 0.92  # of the distance between unrelated inputs
_PRIOR_CLASSES = 10  # a project with this many classes trusts its own measurements half way
_SAMPLED_CLASSES, _SAMPLED_ROWS = 300, 25


@dataclass(frozen=True)
class Space:
    known: Vectors
    traffic: Vectors
    cut: float  # the mean cosine distance up to which two groups are one class


def learn_space(known: Features, classes: NDArray[np.intp], traffic: Features, unrelated: Features) -> Space:
    """Play down the directions in which one class's examples differ, and add spelling."""
    count = int(classes.max()) + 1
    trust = count / (count + _PRIOR_CLASSES)
    means = np.array([known.embeddings[classes == number].mean(0) for number in range(count)])
    deviations = known.embeddings - means[classes]
    vocabulary = Vocabulary.of(vstack([known.ngrams, traffic.ngrams], format="csr"))

    def placer(teachers: Vectors) -> Callable[[Features], Vectors]:
        variances, axes = np.linalg.eigh(teachers.T @ teachers)
        whitening = axes / np.sqrt(1 + trust * np.maximum(variances, 0) / max(variances.mean(), 1e-9))

        def place(features: Features) -> Vectors:
            meaning = unit((features.embeddings - trust * means.mean(0)) @ whitening)
            return unit(np.hstack([meaning, _SPELLING_WEIGHT * unit(_sketch(vocabulary, features.ngrams))]))

        return place

    place = placer(deviations)
    far = float(np.mean(_distances(place(unrelated))))
    cuts = (far * np.linspace(0.3, _WIDEST_CUT, 40)).tolist()
    # A new class has not shaped the space, so the cut is measured on classes that have not shaped it either.
    random = np.random.default_rng(0)
    scores = np.zeros(len(cuts))
    for half in np.array_split(random.permutation(count)[:_SAMPLED_CLASSES], min(2, count)):
        rows = np.concatenate([random.permutation(np.flatnonzero(classes == k))[:_SAMPLED_ROWS] for k in half])
        vectors = placer(deviations[~np.isin(classes, half)])(known.take(rows.tolist()))
        scores += [_b_cubed(groups, classes[rows]) for groups in cluster(vectors, cuts)]
    best = float(np.median(np.array(cuts)[scores >= 0.99 * scores.max()]))
    return Space(place(known), place(traffic), trust * best + (1 - trust) * _USUAL_CUT * far)


def cluster(vectors: Vectors, cuts: list[float]) -> list[NDArray[np.intp]]:
    """Average linkage: each row's group, for each cut."""
    if len(vectors) < 2:
        return [np.zeros(len(vectors), np.intp) for _ in cuts]
    tree = linkage(_distances(vectors), "average")
    return [fcluster(tree, cut, "distance") for cut in cuts]


def _b_cubed(groups: NDArray[np.intp], classes: NDArray[np.intp]) -> float:
    """The F-score of how well groups recover classes."""
    (group, label), shared = np.unique(np.stack([groups, classes]), axis=1, return_counts=True)
    precision, recall = (shared**2 / np.bincount(groups)[group]).sum(), (shared**2 / np.bincount(classes)[label]).sum()
    return 2 * precision * recall / (precision + recall) / len(classes)


def _distances(vectors: Vectors) -> NDArray[np.float32]:
    return np.maximum(0, 1 - squareform(vectors @ vectors.T, checks=False))


def _sketch(vocabulary: Vocabulary, ngrams: csr_array) -> Vectors:
    """Fold the n-grams into a few signed columns, which keeps their cosines on average."""
    hashes = vocabulary.hashes
    signs = np.where(hashes // _SPELLING_WIDTH % 2, 1, -1).astype(np.float32)
    folding = csr_array((signs, hashes % _SPELLING_WIDTH, np.arange(len(hashes) + 1)), (len(hashes), _SPELLING_WIDTH))
    return (vocabulary.vectors(ngrams) @ folding).toarray()


def unit(vectors: Vectors) -> Vectors:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float32)
