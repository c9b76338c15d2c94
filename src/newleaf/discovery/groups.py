"""The graph's points in groups, and what can be measured of those groups."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from newleaf.discovery.graph import Graph
from newleaf.discovery.inputs import NO_CLASS
from newleaf.discovery.weights import Numbers
from newleaf.vectors import Rows, Vectors, unit

_SMALLEST = 3  # a found group with fewer members after a vote is dissolved
_LEAST_ALIKE, _LONE_ALIKE = 0.03, 0.5  # cosines within a group: a floor to divide by, and a guess for one point


class Groups:
    """Each class is the group with its number. It keeps its anchors, and may gain traffic. The others are `found`."""

    def __init__(self, graph: Graph, owners: Rows) -> None:
        """`owners` has each point's group, or NO_CLASS. The found groups are numbered anew."""
        classes, self.graph, self.owners = len(graph.classes), graph, owners.copy()
        found, numbers = np.unique(owners[owners >= classes], return_inverse=True)
        self.owners[owners >= classes] = classes + numbers
        self.count, self.found = classes + len(found), classes + np.arange(len(found))
        self.members = one_hot(self.owners, self.count)
        self.sizes: Numbers = self.members.sum(0)
        self.traffic_sizes: Numbers = self.members[: graph.size].sum(0)

    def after_a_vote(self) -> "Groups":
        """Each input goes to the group that its neighbours give most votes, or to none if they mostly have none.

        So a group sheds its rim and gains what it missed, and one that is mingled with a class's anchors falls apart.
        """
        graph = self.graph
        tally = (graph.votes[: graph.size] @ one_hot(self.owners - NO_CLASS, self.count + 1)).tocoo()
        owners = likeliest(graph.size, tally.row, tally.col + NO_CLASS, tally.data)[0]
        is_small = np.bincount(owners - NO_CLASS)[owners - NO_CLASS] < _SMALLEST
        owners[is_small & (owners >= len(graph.classes))] = NO_CLASS
        return Groups(graph, np.append(owners, graph.anchor_classes))

    def mean_of(self, values: NDArray[np.generic] | csr_array) -> Numbers:
        """Each group's mean of values that have a row for each point."""
        return self._averaging @ values

    def traffic_mean_of(self, values: NDArray[np.generic] | csr_array) -> Any:
        """Each group's mean of values that have a row for each point of traffic."""
        return diags_array(1 / self.traffic_sizes.clip(1)) @ self.members[: self.graph.size].T @ values

    @cached_property
    def centres(self) -> Numbers:
        return self.mean_of(self.graph.points)

    @cached_property
    def tightness(self) -> Numbers:
        """The mean cosine of two of a group's points."""
        return self._within(self.centres).clip(_LEAST_ALIKE)

    @cached_property
    def directions(self) -> Vectors:
        """The centres, scaled so that two random halves of one class have a product of 1 however small they are."""
        return (self.centres / np.sqrt(self.tightness)[:, None]).astype(np.float32)

    @cached_property
    def kinship(self) -> Vectors:
        """For each pair, the product of their directions. A group has none with itself."""
        products = self.directions @ self.directions.T
        np.fill_diagonal(products, -1)
        return products

    @cached_property
    def places(self) -> Numbers:
        """Each group's mean of the smoothed points."""
        return self.mean_of(self.graph.smoothed)

    @cached_property
    def profiles(self) -> Vectors:
        """Which known classes each group resembles, as a unit vector. A class's wordings resemble the same ones."""
        return unit(self.centres @ self.graph.resemblance)

    @cached_property
    def guessed(self) -> Numbers:
        """For each group and class, the share of the group's traffic that has the class as its best guess."""
        return self.traffic_mean_of(one_hot(self.graph.answers.guesses, len(self.graph.classes))).toarray()

    @cached_property
    def surely_answered(self) -> Numbers:
        """As `guessed`, but counting only the answers that are not doubtful."""
        labels = np.where(self.graph.answers.doubtful, NO_CLASS, self.graph.answers.guesses)
        return self.traffic_mean_of(one_hot(labels, len(self.graph.classes))).toarray()

    def cohesion(self, firsts: Rows, seconds: Rows | None = None) -> Numbers:
        """How alike the embeddings are within each of the `firsts` groups, or between it and its pair in `seconds`.

        It is 0 if they share nothing, and 1 if they share as much as a class does.
        """
        means = self._embeddings
        cosines = self._within(means)[firsts] if seconds is None else np.vecdot(means[firsts], means[seconds])
        return (cosines - self.graph.unrelated) / self.graph.related

    @cached_property
    def votes(self) -> Numbers:
        """For each pair, the mean vote that the first one's points give the second."""
        return (self._averaging @ (self.graph.votes @ self.members)).toarray()

    @cached_property
    def links(self) -> Numbers:
        """For each pair, the share of the first one's links that lead to the second."""
        return (self._averaging @ (self.graph.links @ self.members)).toarray()

    @cached_property
    def _embeddings(self) -> Numbers:
        return self.mean_of(self.graph.embeddings)

    @cached_property
    def _averaging(self) -> csr_array:
        return (diags_array(1 / self.sizes) @ self.members.T).tocsr().astype(np.float32)

    def _within(self, means: Numbers) -> Numbers:
        """The mean cosine of two members of each group, from the groups' `means` of unit vectors."""
        cosines = (self.sizes * np.vecdot(means, means) - 1) / (self.sizes - 1).clip(1)
        return np.where(self.sizes > 1, cosines, _LONE_ALIKE)


def one_hot(numbers: Rows, count: int) -> csr_array:
    """A row for each number, which is empty for NO_CLASS."""
    rows = np.flatnonzero(numbers != NO_CLASS)
    return csr_array((np.ones(len(rows), np.float32), (rows, numbers[rows])), (len(numbers), count))


def likeliest(count: int, rows: Rows, choices: Rows, scores: Numbers) -> tuple[Rows, Numbers]:
    """For each of `count` rows, the choice with the highest score, or NO_CLASS if it has none; and that score."""
    order = np.lexsort((-scores, rows))
    first = order[np.unique(rows[order], return_index=True)[1]]
    chosen, best = np.full(count, NO_CLASS), np.zeros(count)
    chosen[rows[first]], best[rows[first]] = choices[first], scores[first]
    return chosen, best
