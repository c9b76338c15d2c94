"""Fit each group as a class against what lies around it, and let it claim the inputs that the fit gives it.

The fit is kernel ridge regression, whose leave-one-out answers have a closed form. So no input votes for itself, and a
group that is mingled with a known class's examples falls apart.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from newleaf.discovery.graph import Graph, membership
from newleaf.model.vectors import Rows, Vectors, rows_by_number, unit

SMALLEST_GROUP = 4
_AROUND, _MOST_FITTED = 150, 600
_RIDGE = 0.1
_UNCLAIMED_WEIGHT = 0.3  # traffic in no group may yet be a member, so it says less than an example does
_CLAIMED_ABOVE = 0.4
_UNSAMPLED_ABOVE = 0.4, 0.6  # doubtful and confident; the fit saw few of the confident, who are many
_RIM = 0.05
_AT_ONCE = 256


@dataclass(frozen=True)
class Fit:
    rows: Rows  # of the graph: the members, and then the points around them
    size: int  # how many are members
    scores: Vectors  # of each row: about 1 for a member and 0 for any other
    centre: Vectors
    reach: float  # the cosine to the centre below which the fit has seen next to nothing
    fitted: Rows
    weights: Vectors

    @property
    def members(self) -> Rows:
        return self.rows[: self.size]


def fit_groups(graph: Graph, groups: list[Rows]) -> Iterator[Fit]:
    ridges = np.full(len(graph.points), _RIDGE, np.float32)
    ridges[: graph.size] /= _UNCLAIMED_WEIGHT
    for rows in groups:
        ridges[rows] = _RIDGE
    for start in range(0, len(groups), _AT_ONCE):
        batch = groups[start : start + _AT_ONCE]
        centres = unit(membership(batch, len(graph.points)) @ graph.points)
        for rows, centre, cosines in zip(batch, centres, centres @ graph.points.T, strict=True):
            yield _fit(graph.points, rows, centre, cosines, ridges)


def claim(graph: Graph, groups: list[Rows]) -> list[Rows]:
    """The groups again, each with the traffic that scores best in its fit. Those left too small are dropped."""
    best, owners = np.full(len(graph.points), _CLAIMED_ABOVE, np.float32), np.full(len(graph.points), -1)
    for number, fit in enumerate(fit_groups(graph, groups)):
        won = fit.scores > best[fit.rows]
        best[fit.rows[won]], owners[fit.rows[won]] = fit.scores[won], number
    return [rows for rows in rows_by_number(owners[: graph.size], len(groups)) if len(rows) >= SMALLEST_GROUP]


def claim_unsampled(graph: Graph, fits: list[Fit], vectors: Vectors, doubtful: NDArray[np.bool_]) -> list[Rows]:
    """For each fit, its rows of these vectors, which are not in the graph."""
    best, owners = np.where(doubtful, *_UNSAMPLED_ABOVE), np.full(len(vectors), -1)
    for start in range(0, len(fits), _AT_ONCE):
        batch = fits[start : start + _AT_ONCE]
        for number, cosines in enumerate(np.array([fit.centre for fit in batch]) @ vectors.T, start):
            near = np.flatnonzero(cosines >= (fit := fits[number]).reach)
            scores = _kernel(vectors[near], graph.points[fit.fitted]) @ fit.weights
            won = scores > best[near]
            best[near[won]], owners[near[won]] = scores[won], number
    return rows_by_number(owners, len(fits))


def _fit(points: Vectors, members: Rows, centre: Vectors, cosines: Vectors, ridges: Vectors) -> Fit:
    rim, cosines[members] = float(np.quantile(cosines[members], _RIM)), -np.inf
    count = min(len(points) - len(members), max(_AROUND, len(members) // 2))
    around = np.argpartition(-cosines, count)[:count]
    rows = np.append(members, around)
    chosen, others = np.split(np.random.default_rng(0).permutation(len(rows)), [_MOST_FITTED])
    fitted, is_member = points[rows[chosen]], (chosen < len(members)).astype(np.float32)
    inverse = np.linalg.inv(_kernel(fitted, fitted) + np.diag(ridges[rows[chosen]]))
    weights, scores = inverse @ is_member, np.zeros(len(rows), np.float32)
    scores[chosen] = is_member - weights / np.diag(inverse)
    scores[others] = _kernel(points[rows[others]], fitted) @ weights
    return Fit(rows, len(members), scores, centre, float(cosines[around].min(initial=rim)), rows[chosen], weights)


def _kernel(these: Vectors, those: Vectors) -> Vectors:
    return np.exp(these @ those.T - 1)
