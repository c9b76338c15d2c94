"""Whether a group of traffic is a class that has no examples.

Traffic of a known class mostly lies among that class's examples, however doubtful the model is of it. Where it does
not, it is put in only a few ways, or it is all the traffic that its class has.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from newleaf.discovery.answers import Answers
from newleaf.discovery.claims import Fit
from newleaf.discovery.graph import Graph, membership
from newleaf.discovery.space import NO_CLASS, Space, trust_in
from newleaf.model.vectors import Rows, rows_by_number

# From a logistic regression on groups in several data sets, made stricter because a false class costs more.
_VARIETY_SAY, _NEIGHBOUR_SAY, _DESERTION_SAY, _COPIES_SAY, _MISSING_SAY, _OFFSET = 2.75, 0.7, 5.0, 1.5, 0.95, 1.85
_POPULARITY_SAY, _CONFIDENT_POPULARITY_SAY = 1.85, 5.0  # a popular class has whole wordings with no example
_VARIED, _UNKNOWN_WORDING, _FEW_WORDINGS = 30, 0.4, 4
_NEIGHBOURS, _CLOSEST = 15, 5
_NEAR = 0.58
_LEAST_COHESION, _FRAGMENT_COHESION = 0.44, 0.2
_LEAST_DENSITY, _DENSITY_NEIGHBOURS = 0.65, 10
_FIT_SAY, _GOOD_FIT = 1.5, 0.73
_WORTH_A_TRY, _MOSTLY = -0.4, 0.7
_DRIFT_SAY, _SURE = 1.5, 2.0
_OUT_OF_SCOPE = 0.25  # the share of null-labelled neighbours at which a group has been ruled out
_RESEMBLED, _LEAST_RESEMBLANCE = 3, 0.65
_UNFILTERED = 0.6  # in an inbox with a larger doubtful share, the confident traffic was left out
_LEFT_OUT = 1.5


class Evidence:
    """Rows are those of the graph."""

    def __init__(self, space: Space, pool: Rows, graph: Graph, inbox: Answers) -> None:
        self.space, self.pool, self.graph, self.answers = space, pool, graph, inbox.take(pool)
        neighbours, cosines = graph.neighbours[:, :_NEIGHBOURS], graph.cosines[:, :_NEIGHBOURS]
        is_near = cosines > _NEAR * cosines[:, :3].mean(1, keepdims=True)  # in a small graph, some are not
        self.labelled = (neighbours >= graph.size) & is_near
        self.outside = np.append(np.zeros(graph.size, bool), graph.anchor_classes == NO_CLASS)[neighbours] & is_near
        density = cosines[:, :_DENSITY_NEIGHBOURS].mean(1)
        typical = np.median(density[graph.size :] if len(graph.anchor_classes) else density)
        self.density = density / max(float(typical), 1e-3)
        if count := len(space.centres):
            by_class = rows_by_number(graph.anchor_classes, count)
            anchors = np.array(list(map(len, by_class))).clip(1)
            sampled = (self.answers.doubtful.sum() + 1) / (inbox.doubtful.sum() + 1)
            answered = sampled * np.bincount(inbox.guesses[~inbox.unknown], minlength=count)
            self.traffic_per_anchor = _missing(inbox) * (answered + 1) / anchors
            # A popular class has more traffic around each example, and so fewer labelled neighbours.
            around = membership(by_class, len(graph.anchor_classes)) @ self.labelled[graph.size :] / anchors[:, None]
            usual = np.sqrt(around * len(graph.anchor_classes) / len(graph.points))
            self.usual = usual / (usual + (1 - usual) * _missing(self.answers))

    def is_worth_a_try(self, fragment: Rows) -> bool:
        """Lenient, since a fragment is small and its fit will weed it."""
        if self.space.cohesion(self.pool[fragment]) <= _FRAGMENT_COHESION:
            return False
        if self.answers.unknown[fragment].mean() > _MOSTLY:
            return True
        sureness = max(0.0, self._sureness(fragment) - _SURE)
        return self._labelled_neighbours(fragment, _CLOSEST) + _DRIFT_SAY * self._drift * sureness < _WORTH_A_TRY

    def holds_together(self, rows: Rows) -> bool:
        """Strays are near each other only in being far from all else."""
        return self.density[rows].mean() > _LEAST_DENSITY and self.space.cohesion(self.pool[rows]) > _LEAST_COHESION

    def is_a_class(self, fit: Fit) -> bool:
        """Rather than a heap of strays."""
        return self._cohesion(fit) > _LEAST_COHESION

    def resemble(self, rows: Rows, number: int) -> NDArray[np.bool_]:
        """Which are nearly as close to a class's examples as those are to each other. A stray has a guess too."""
        anchors = self.graph.points[self.graph.size :][self.graph.anchor_classes == number]
        if len(anchors) < 2:
            return np.zeros(len(rows), bool)
        count = min(_RESEMBLED, len(anchors) - 1)
        usual = np.sort(anchors @ anchors.T)[:, -count - 1 : -1].mean()
        return np.sort(self.graph.points[rows] @ anchors.T)[:, -count:].mean(1) > _LEAST_RESEMBLANCE * usual

    def is_out_of_scope(self, rows: Rows) -> bool:
        return bool(self.outside[rows].mean() > _OUT_OF_SCOPE)

    def newness(self, fit: Fit) -> float:
        """From 0 to 1, and above a half if it is more likely new than not."""
        if not len(self.space.centres):
            return float(np.clip(0.5 + (self._cohesion(fit) - _LEAST_COHESION) / 2, 0, 1))
        rows, unknown = fit.members, self.answers.unknown[fit.members]
        popularity = np.log1p(self.traffic_per_anchor[self.answers.guesses[rows]])
        # One unknown sentence that keeps coming counts as a few wordings.
        wordings = max(
            self.space.copies.wordings(self.pool[rows]), min(_UNKNOWN_WORDING * unknown.sum(), _FEW_WORDINGS)
        )
        log_odds = (
            _VARIETY_SAY * np.log(min(wordings, _VARIED))
            - _NEIGHBOUR_SAY * self._labelled_neighbours(rows, _NEIGHBOURS)
            - _DESERTION_SAY * self._desertion(rows)
            - _POPULARITY_SAY * popularity.mean() * (1 - unknown.mean())
            - _CONFIDENT_POPULARITY_SAY * (popularity * ~self.answers.doubtful[rows]).mean()
            - _COPIES_SAY * self.space.copies.abundance
            - _MISSING_SAY * _missing(self.answers)
            - _OFFSET
        )
        return float(1 / (1 + np.exp(-log_odds)))

    @cached_property
    def _drift(self) -> float:
        """How far even the confident traffic lies from the examples. Then it says less that a fragment does."""
        return max(0.0, -self._labelled_neighbours(np.flatnonzero(~self.answers.doubtful), _CLOSEST))

    def _desertion(self, rows: Rows) -> float:
        """How little other traffic their guessed classes have. A class with none may have moved here."""
        answers, count = self.answers, len(self.space.centres)
        others = np.bincount(np.delete(answers.guesses, rows)[~np.delete(answers.doubtful, rows)], minlength=count)
        shortfall = np.log((others.mean() + 1) / (others + 1)).clip(0)
        return trust_in(count) * float((answers.confidence[rows] * shortfall[answers.guesses[rows]]).mean())

    def _sureness(self, rows: Rows) -> float:
        """The mean log-odds of their guesses."""
        confidence = self.answers.confidence[rows]
        return float(np.log(confidence / (1.001 - confidence)).mean())

    def _cohesion(self, fit: Fit) -> float:
        """Less if its members do not vouch for each other."""
        shortfall = max(0.0, _GOOD_FIT - float(fit.scores[: fit.size].mean()))
        return self.space.cohesion(self.pool[fit.members]) - _FIT_SAY * shortfall

    def _labelled_neighbours(self, rows: Rows, width: int) -> float:
        """The log of how many it has, over how many the traffic of its guessed classes would."""
        found, expected = self.labelled[rows, :width], self.usual[self.answers.guesses[rows], :width]
        return float(np.log((found.mean(1).sum() + 0.5) / (expected.mean(1).sum() + 0.5)))


def _missing(answers: Answers) -> float:
    """How many times more traffic the known classes had, if the confident was left out."""
    return 1 + _LEFT_OUT * max(0.0, float(answers.doubtful.mean()) - _UNFILTERED) / (1 - _UNFILTERED)
