"""One graph of nearest neighbours over traffic and labelled examples, which are its anchors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.spatial.distance import squareform

from newleaf.discovery.space import NO_CLASS, Space, trust_in
from newleaf.model.vectors import Rows, Vectors, nearest_others, rows_by_number, unit

_NEIGHBOURS, _SMOOTHED_OVER = 30, 15
_ONE_SIDED = 0.2  # the weight of a neighbour that does not return the favour
_STEPS, _KEPT = 4, 0.1  # of smoothing, and how much of its own vector a point keeps
_ANCHORS_OF_EACH, _ANCHORS, _NULL_ANCHORS = 40, 12_000, 1000
_DRAWN = 4  # times as many examples as are wanted, since some are copies
_USUAL_CUT = 0.4
_CUT_CLASSES, _CUT_ROWS = 200, 15


@dataclass(frozen=True)
class Graph:
    """The first `size` points are traffic, and the rest are anchors."""

    size: int
    points: Vectors
    anchor_classes: Rows
    neighbours: Rows  # of each point, the nearest first
    cosines: Vectors
    smoothed: Vectors  # each point drawn towards its neighbours, so that a class's wordings come together
    cut: float  # the distance, once smoothed, up to which two groups are one class

    def links(self, groups: list[Rows]) -> NDArray[np.float64]:
        """For each pair of groups, how many of one's neighbours are in the other, as a share of how many could be."""
        (count, width), sizes = self.neighbours.shape, np.array(list(map(len, groups)))
        members = membership(groups, count)
        shared = (members @ self._adjacency @ members.T).toarray()
        shared = shared / sizes[:, None] / np.minimum(sizes, width)
        return np.maximum(shared, shared.T)

    @cached_property
    def _adjacency(self) -> csr_array:
        return membership(list(self.neighbours), len(self.neighbours))


def membership(groups: list[Rows], count: int) -> csr_array:
    starts = np.cumsum([0, *map(len, groups)])
    return csr_array((np.ones(starts[-1], np.float32), np.concatenate(groups), starts), (len(groups), count))


def build_graph(space: Space, pool: Rows) -> Graph:
    random, count = np.random.default_rng(0), len(space.centres)
    wanted = max(_ANCHORS_OF_EACH, len(pool) // max(1, count))  # heavy traffic would crowd a few out
    quota = int(np.clip(_ANCHORS // max(1, count), 5, wanted))
    nulls = random.permutation(np.flatnonzero(space.classes == NO_CLASS))[:_NULL_ANCHORS]
    drawn = (random.permutation(own)[: _DRAWN * quota] for own in rows_by_number(space.classes, count))
    chosen = np.concatenate([nulls, *(space.copies.thinned_examples(own)[:quota] for own in drawn)])
    points, classes = np.vstack([space.traffic[pool], space.known[chosen]]), space.classes[chosen]
    neighbours, cosines = nearest_others(points, min(_NEIGHBOURS, len(points) - 1))
    smoothed = _smoothed(points, neighbours, cosines)
    cut = _best_cut(smoothed[len(pool) :], classes, random) if count > 1 else _USUAL_CUT
    cut += (1 - trust_in(count)) * (_USUAL_CUT - cut)
    return Graph(len(pool), points, classes, neighbours, cosines, smoothed, cut)


def cluster(vectors: Vectors, cuts: list[float]) -> list[Rows]:
    """Average linkage: each row's group, for each cut."""
    tree = linkage(np.maximum(0, 1 - squareform(vectors @ vectors.T, checks=False)), "average")
    return [fcluster(tree, cut, "distance") for cut in cuts]


def _smoothed(points: Vectors, neighbours: Rows, cosines: Vectors) -> Vectors:
    count = len(points)
    width = min(neighbours.shape[1], int(np.clip(count // 10, 4, _SMOOTHED_OVER)))  # or a small graph would blur
    weights, starts = np.maximum(cosines[:, :width], 0).ravel(), np.arange(count + 1) * width
    links = csr_array((weights, neighbours[:, :width].ravel(), starts), (count, count))
    links = _ONE_SIDED * links + (1 - _ONE_SIDED) * links.minimum(links.T) + 0.1 * eye_array(count)
    walk, smoothed = (diags_array(1 / links.sum(1)) @ links).astype(np.float32), points
    for _ in range(_STEPS):
        smoothed = _KEPT * points + (1 - _KEPT) * (walk @ smoothed)
    return unit(smoothed)


def _best_cut(anchors: Vectors, classes: Rows, random: np.random.Generator) -> float:
    """Hide the anchors' labels, and see where linkage finds them again."""
    sampled = random.permutation(classes.max() + 1)[:_CUT_CLASSES]
    rows = np.concatenate([np.flatnonzero(classes == number)[:_CUT_ROWS] for number in sampled])
    cuts = np.linspace(0.03, 0.9, 30)
    scores = np.array([_b_cubed(groups, classes[rows]) for groups in cluster(anchors[rows], cuts.tolist())])
    return float(np.median(cuts[scores >= 0.99 * scores.max()]))


def _b_cubed(groups: NDArray[np.intp], classes: NDArray[np.intp]) -> float:
    """The F-score of how well groups recover classes."""
    (group, label), shared = np.unique(np.stack([groups, classes]), axis=1, return_counts=True)
    precision, recall = (shared**2 / np.bincount(groups)[group]).sum(), (shared**2 / np.bincount(classes)[label]).sum()
    return 2 * precision * recall / (precision + recall) / len(classes)
