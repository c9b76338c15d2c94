"""Cut the traffic into groups that are so small that each is nearly always of one class."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from newleaf.discovery.graph import Graph
from newleaf.discovery.groups import Groups
from newleaf.discovery.weights import Settings
from newleaf.parallel import on_all_cores
from newleaf.vectors import Rows, Vectors

_LINKED_AT_ONCE = 3000  # points; the linkage takes time and memory for every pair of them
_HALVING_STEPS = 5


def fragments_of(graph: Graph, settings: Settings) -> Groups:
    """Cut the traffic by Ward's linkage, which gives groups of like sizes however tight or loose the classes are."""
    traffic, numbers = graph.smoothed[: graph.size], np.zeros(graph.size, np.intp)
    if (count := graph.size // settings.fragment_size) > 1:
        regions = _regions(traffic, np.arange(graph.size))
        trees = list(on_all_cores(lambda rows: _tree(traffic[rows]), regions))
        height = np.sort(np.concatenate([tree[:, 2] for tree in trees]))[graph.size - count - 1]
        for rows, tree in zip(regions, trees, strict=True):
            numbers[rows] = numbers.max() + fcluster(tree, height, "distance")
    return Groups(graph, np.append(len(graph.classes) + numbers, graph.anchor_classes))


def _tree(points: Vectors) -> NDArray[np.float64]:
    return linkage(np.sqrt(np.maximum(0, 1 - squareform(points @ points.T, checks=False))), "ward")


def _regions(traffic: Vectors, rows: Rows) -> list[Rows]:
    """Halve these rows by 2-means until each part is small enough. A class that this cuts is joined again later."""
    if len(rows) <= _LINKED_AT_ONCE:
        return [rows]
    points = traffic[rows]
    direction, bar = points[0] - points.mean(0), 0.0
    for _ in range(_HALVING_STEPS):
        along = points @ direction
        size = np.clip((along < bar).sum(), len(rows) // 3, 2 * len(rows) // 3)
        halves = np.split(np.argsort(along, kind="stable"), [size])
        low, high = (points[half].mean(0) for half in halves)
        direction, bar = high - low, float(high @ high - low @ low) / 2
    return [region for half in halves for region in _regions(traffic, rows[np.sort(half)])]
