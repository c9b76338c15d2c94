"""Whether a group of traffic is a class that has no examples.

Traffic of a known class lies among that class's examples, however doubtful the model is of it. A new class's has
almost none among its neighbours.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from newleaf.discovery.graph import Graph
from newleaf.discovery.space import NO_CLASS, Space
from newleaf.model.vectors import Rows, Vectors

_EVEN_ODDS = 0.6  # of the labelled neighbours that a known class would have
_SOFTNESS = 0.1
_OF_ONE_CLASS, _GUESS_WEIGHT = 0.7, 1.0
_NEAR = 0.58
_OUT_OF_SCOPE = 0.25  # the share of null-labelled neighbours at which a group has been ruled out
_MODEL_SAY = 0.2
_USUALLY_DOUBTFUL, _USUALLY_UNKNOWN = 0.8, 0.3  # of a new class's inputs
_LEAST_COHESION, _LEAST_DENSITY = 0.45, 0.65
_FEWEST_NEIGHBOURS, _DENSITY_NEIGHBOURS = 15, 10
_UNFILTERED = 0.6  # in an inbox with a larger doubtful share, the confident traffic was left out
_LEFT_OUT = 1.5


@dataclass(frozen=True)
class Answers:
    """What the live release made of each input. With no release, there are no logits and all are unknown."""

    logits: Vectors
    doubtful: NDArray[np.bool_]
    unknown: NDArray[np.bool_]

    def take(self, rows: Rows) -> "Answers":
        return Answers(self.logits[rows], self.doubtful[rows], self.unknown[rows])

    def commonest_guess(self, rows: Rows) -> int | None:
        return int(np.bincount(self.logits[rows].argmax(1)).argmax()) if self.logits.size else None


class Evidence:
    """Rows are those of the graph."""

    def __init__(self, space: Space, pool: Rows, graph: Graph, answers: Answers) -> None:
        self.space, self.pool, self.graph, self.answers = space, pool, graph, answers
        is_near = graph.cosines > _NEAR * graph.cosines[:, :3].mean(1, keepdims=True)  # in a small graph, some are not
        self.labelled = (graph.neighbours >= graph.size) & is_near
        self.outside = (
            np.append(np.zeros(graph.size, bool), graph.anchor_classes == NO_CLASS)[graph.neighbours] & is_near
        )
        density = graph.cosines[:, :_DENSITY_NEIGHBOURS].mean(1)
        self.density = density / max(float(np.median(density[graph.size :] if len(graph.anchors) else density)), 1e-3)
        if answers.logits.size:
            # A popular class has more traffic around each example, and so fewer labelled neighbours.
            around = [self.labelled[graph.size :][graph.anchor_classes == k].mean(0) for k in range(len(space.centres))]
            usual = np.sqrt(np.array(around) * len(graph.anchors) / len(graph.neighbours))
            missing = 1 + _LEFT_OUT * max(0.0, answers.doubtful.mean() - _UNFILTERED) / (1 - _UNFILTERED)
            self.usual, self.guesses = usual / (usual + (1 - usual) * missing), answers.logits.argmax(1)

    def holds_together(self, rows: Rows) -> bool:
        """Strays are near each other only in being far from all else."""
        return self.density[rows].mean() > _LEAST_DENSITY and self.space.cohesion(self.pool[rows]) > _LEAST_COHESION

    def is_out_of_scope(self, rows: Rows) -> bool:
        return bool(self.outside[rows, :_FEWEST_NEIGHBOURS].mean() > _OUT_OF_SCOPE)

    def newness(self, rows: Rows) -> float:
        """From 0 to 1, and above a half if it is more likely new than not."""
        if not self.answers.logits.size:
            return float(np.clip(0.5 + (self.space.cohesion(self.pool[rows]) - _LEAST_COHESION) / 2, 0, 1))
        width = max(_FEWEST_NEIGHBOURS, len(rows))
        found, expected = (
            self.labelled[rows, :width].mean(1).sum(),
            self.usual[self.guesses[rows], :width].mean(1).sum(),
        )
        # Where few are expected, finding none says little, and its distance from the classes says more.
        guessed = np.clip(self.space.affinity(self.pool[rows]) / _OF_ONE_CLASS, 0, 1)
        lack = _EVEN_ODDS - (found + _GUESS_WEIGHT * guessed) / (expected + _GUESS_WEIGHT)
        doubt = self.answers.doubtful[rows].mean() + self.answers.unknown[rows].mean()
        return float(
            1 / (1 + np.exp(-(lack + _MODEL_SAY * (doubt - _USUALLY_DOUBTFUL - _USUALLY_UNKNOWN)) / _SOFTNESS))
        )
