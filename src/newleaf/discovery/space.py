"""The space in which traffic is grouped, and how wide a class is in it. The user's own classes set both."""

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
_USUAL_CUT = 0.75  # of the distance between unrelated sentences
_PRIOR_CLASSES = 10  # a project with this many classes trusts its own measurements half way
_SAMPLED_CLASSES, _SAMPLED_ROWS = 160, 25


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
    variances, axes = np.linalg.eigh(deviations.T @ deviations)
    whitening = axes / np.sqrt(1 + trust * np.maximum(variances, 0) / max(variances.mean(), 1e-9))
    centre = trust * means.mean(0)
    vocabulary = Vocabulary.of(vstack([known.ngrams, traffic.ngrams], format="csr"))

    def place(features: Features) -> Vectors:
        meaning = _unit((features.embeddings - centre) @ whitening)
        return _unit(np.hstack([meaning, _SPELLING_WEIGHT * _unit(_sketch(vocabulary, features.ngrams))]))

    examples, strangers = place(known), place(unrelated)
    far = float(np.mean(_distances(strangers)))
    return Space(examples, place(traffic), trust * _best_cut(examples, classes) + (1 - trust) * _USUAL_CUT * far)


def cluster(vectors: Vectors, cuts: list[float]) -> list[NDArray[np.intp]]:
    """Average linkage: each row's group, for each cut."""
    if len(vectors) < 2:
        return [np.zeros(len(vectors), np.intp) for _ in cuts]
    tree = linkage(_distances(vectors), "average")
    return [fcluster(tree, cut, "distance") for cut in cuts]


def _best_cut(vectors: Vectors, classes: NDArray[np.intp]) -> float:
    """The cut that best recovers the known classes, by the B-cubed F-score."""
    random = np.random.default_rng(0)
    chosen = random.permutation(int(classes.max()) + 1)[:_SAMPLED_CLASSES]
    rows = np.concatenate([random.permutation(np.flatnonzero(classes == k))[:_SAMPLED_ROWS] for k in chosen])
    cuts = np.arange(0.02, 1, 0.01).tolist()
    scores = []
    for groups in cluster(vectors[rows], cuts):
        shared = np.unique(np.stack([groups, classes[rows]]), axis=1, return_counts=True)
        (group, label), squares = shared[0], shared[1] ** 2
        precision, recall = (
            (squares / np.bincount(groups)[group]).sum(),
            (squares / np.bincount(classes[rows])[label]).sum(),
        )
        scores.append(precision * recall / (precision + recall))
    return cuts[int(np.argmax(scores))]


def _distances(vectors: Vectors) -> NDArray[np.float32]:
    return np.maximum(0, 1 - squareform(vectors @ vectors.T, checks=False))


def _sketch(vocabulary: Vocabulary, ngrams: csr_array) -> Vectors:
    """Fold the n-grams into a few signed columns, which keeps their cosines on average."""
    hashes = vocabulary.hashes
    signs = np.where(hashes // _SPELLING_WIDTH % 2, 1, -1).astype(np.float32)
    folding = csr_array((signs, hashes % _SPELLING_WIDTH, np.arange(len(hashes) + 1)), (len(hashes), _SPELLING_WIDTH))
    return (vocabulary.vectors(ngrams) @ folding).toarray()


def _unit(vectors: Vectors) -> Vectors:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float32)
