"""The confidence-threshold paper's way to find classes: spectral clustering of what was answered unknown."""

import warnings

import numpy as np
from numpy.typing import NDArray

from newleaf.discovery.find import MAX_CLUSTERED, Group, sample
from newleaf.discovery.inputs import Answers
from newleaf.errors import NewleafError
from newleaf.vectors import unit

FEWEST_PER_CLASS = 5
_NEIGHBOURS = 10
_MOST_ESTIMATED = 30  # clusters


def spectral_clusters(features: NDArray[np.floating], count: int | None = None, seed: int = 0) -> NDArray[np.intp]:
    """An array with each row's cluster, from 0, or with -1 for all if there are under five rows for a cluster.

    Args:
        features: A row for each input.
        count: How many clusters. By default that is estimated.
        seed: For the random start.

    Raises:
        NewleafError: scikit-learn is not installed.

    Examples:
        >>> import numpy
        >>> from newleaf import cct
        >>> numpy.bincount(cct.spectral_clusters(numpy.eye(2).repeat(6, 0), 2)).tolist()
        [6, 6]
    """
    try:
        from sklearn.cluster import spectral_clustering
        from sklearn.neighbors import kneighbors_graph
    except ImportError:
        raise NewleafError("Spectral clustering needs scikit-learn: run pip install scikit-learn.") from None

    if len(features) < FEWEST_PER_CLASS * (count or 1):
        return np.full(len(features), -1)
    neighbours = kneighbors_graph(unit(features), min(_NEIGHBOURS, len(features) // (count or 2)), include_self=True)
    affinity = (neighbours + neighbours.T) / 2
    count = count or _by_eigengap(affinity.toarray())
    if count == 1:
        return np.zeros(len(features), np.intp)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")  # the best that clusters can be
        clusters = spectral_clustering(affinity, n_clusters=count, assign_labels="discretize", random_state=seed)
    return np.unique(clusters, return_inverse=True)[1]  # discretising can leave a cluster empty


def spectral_groups(embeddings: NDArray[np.float32], answers: Answers, count: int | None) -> list[Group]:
    """Cluster the unknown inputs. Every cluster is a new class, since the method has no place for strays."""
    pool = (sampled := sample(answers, MAX_CLUSTERED))[answers.unknown[sampled]]
    clusters = spectral_clusters(embeddings[pool], count)
    return [Group(pool[clusters == number], None, 1.0) for number in range(clusters.max(initial=-1) + 1)]


def _by_eigengap(affinity: NDArray[np.float64]) -> int:
    """Estimate the number of clusters. A graph of k loose parts has k eigenvalues near one, and then a gap."""
    from scipy.linalg import eigvalsh

    scale, size = affinity.sum(1) ** -0.5, len(affinity)
    most = min(_MOST_ESTIMATED, size // FEWEST_PER_CLASS)
    highest = eigvalsh(scale[:, None] * affinity * scale, subset_by_index=[size - most - 1, size - 1])[::-1]
    return 1 + int(np.argmax(-np.diff(highest)))
