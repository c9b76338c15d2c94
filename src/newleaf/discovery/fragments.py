"""Cut the traffic into groups that are so small that each is nearly always of one class."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from newleaf.discovery.graph import Graph
from newleaf.discovery.groups import Groups
from newleaf.discovery.weights import Settings


def fragments_of(graph: Graph, settings: Settings) -> Groups:
    """Ward's linkage gives groups of like sizes, however tight or loose the classes are."""
    traffic, numbers = graph.smoothed[: graph.size], np.zeros(graph.size, np.intp)
    if (count := graph.size // settings.fragment_size) > 1:
        distances = np.sqrt(np.maximum(0, 1 - squareform(traffic @ traffic.T, checks=False)))
        numbers = fcluster(linkage(distances, "ward"), count, "maxclust")
    return Groups(graph, np.append(len(graph.classes) + numbers, graph.anchor_classes))
