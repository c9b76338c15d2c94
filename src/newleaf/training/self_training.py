"""Self-training: heads label the unlabelled traffic that clearly is theirs, or clearly is not, and learn from that.

Each input's scores are first averaged with its neighbours'. A class that the project lacks forms a neighbourhood that
is unfamiliar as a whole, so it is left alone, while an odd wording among familiar ones is learnt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array

from newleaf.data import Example
from newleaf.model.calibration import Calibration, Scores
from newleaf.model.classifier import softmax
from newleaf.model.features import Features
from newleaf.model.heads import Heads
from newleaf.model.novelty import Familiarity
from newleaf.model.traffic_curve import bounded_log_odds
from newleaf.neighbours import nearest
from newleaf.training.class_head import fit_classifier
from newleaf.training.class_names import ClassNames
from newleaf.vectors import Rows, rows_by_number

_NEIGHBOURS, _HOPS, _SHARED = 8, 3, 0.8  # of each value, the part that comes from the neighbours
_MOST_ANCHORS, _ANCHOR_WEIGHT = 5000, 3.0  # examples among the neighbours, and how many inputs each counts for
_SHARPNESS = 2.0  # a factor on the teacher's logits
_BALANCE = 0.3  # how far the classes' shares of the traffic are drawn towards each other
_OF_A_CLASS, _OF_ALL_CLASSES, _MOST_NULL = (20, 100), 8000, 400  # caps on the inputs taken; the first is a range
_TRUST = 0.25  # the weight of a machine's label, where a person's has 1
_OUTSIDE_SHARE, _INSIDE_SHARE = 0.05, 0.15  # quantiles of the held-out examples' familiarity
_CLEAR_ODDS = 1.4  # log odds; these take the quantiles' place once traffic is labelled
_ATYPICAL_SHARE = 0.3  # with names alone, the least familiar share of the taken inputs does not count as examples
_ROUNDS_FROM_NAMES, _BALANCE_FROM_NAMES = 4, 0.6  # for a project that has only its classes' names


@dataclass(frozen=True)
class Bounds:
    """How familiar an input's neighbourhood must be to be given a class, or how unfamiliar to be given none."""

    outside_below: float
    inside_above: float
    typical: float  # the familiarity that a labelled example is given among the neighbours
    rounds: int = 1
    balance: float = _BALANCE

    @classmethod
    def of(cls, calibration: Calibration, held_out: NDArray[np.float64]) -> "Bounds":
        """The bounds, from the familiarity of the `held_out` examples. With names alone, there are no bounds."""
        if calibration.traffic:
            return cls(-_CLEAR_ODDS, _CLEAR_ODDS, 2 * _CLEAR_ODDS)
        if not len(held_out):
            return cls(-np.inf, -np.inf, calibration.unknown_below, _ROUNDS_FROM_NAMES, _BALANCE_FROM_NAMES)
        return cls(*np.quantile(held_out, [_OUTSIDE_SHARE, _INSIDE_SHARE, 0.5]).tolist())


@dataclass(frozen=True)
class SelfTrainer:
    examples: Sequence[Example]
    features: Features  # of the examples
    names: ClassNames
    unlabelled: Features
    calibration: Calibration
    bounds: Bounds
    embedding_scale: float

    def student(self, teacher: Heads, rows: Sequence[int]) -> tuple[Heads, Rows]:
        """Heads that learn from these examples and the teacher's labels, and the unlabelled rows that they took.

        Nothing of the other examples reaches them, so held-out heads stay held out.
        """
        anchors = np.flatnonzero(np.isin(self._anchors, rows))
        walk, labels = self._walk(anchors), [self.examples[row].label for row in self._anchors[anchors]]
        scores, bounds = self._scores(teacher), self.bounds
        inside = scores.familiarity if scores.outside is None else -bounded_log_odds(scores.outside)
        of_anchors = [bounds.typical if label else max(bounds.outside_below, -_CLEAR_ODDS) for label in labels]
        inside = _smoothed(walk, np.append(inside, of_anchors))[: len(inside)].astype(float)
        known = np.array([[label == name for name in teacher.classifier.classes] for label in labels], np.float32)
        nulls = np.flatnonzero(inside < bounds.outside_below)
        nulls, heads, taken = nulls[:: 1 + len(nulls) // _MOST_NULL], teacher, nulls[:0]
        for turn in range(bounds.rounds):
            logits = self._scores(heads).logits if turn else scores.logits
            shares = np.vstack([softmax(_SHARPNESS * logits), _ANCHOR_WEIGHT * known.reshape(-1, logits.shape[1])])
            shares = _balanced(_smoothed(walk, shares)[: len(logits)], bounds.balance)
            chosen = _some_of_each(shares.argmax(1), np.flatnonzero(inside > bounds.inside_above), shares.shape[1])
            if len(taken := np.concatenate([chosen, nulls])):
                heads = self._fit(heads, teacher, rows, chosen, shares[chosen], nulls)
        if bounds.inside_above == -np.inf and len(chosen):
            typical = chosen[inside[chosen] >= np.quantile(inside[chosen], _ATYPICAL_SHARE)]
            heads = replace(
                heads, familiarity=self._familiar_with(heads.familiarity, typical, shares[typical].argmax(1))
            )
        return heads, taken

    def _familiar_with(self, familiarity: Familiarity, rows: Rows, columns: Rows) -> Familiarity:
        """Add these unlabelled rows to their classes' examples. Hardly any input is near a class's name alone."""
        by_class = [
            np.vstack([known, self.unlabelled.embeddings[rows[columns == column]]])
            for column, known in enumerate(familiarity.by_class())
        ]
        return Familiarity.of(by_class, familiarity.outside, familiarity.similarity_weight)

    def _fit(
        self, start: Heads, teacher: Heads, rows: Sequence[int], chosen: Rows, shares: NDArray[np.floating], nulls: Rows
    ) -> Heads:
        """Refit the class head with the `chosen` rows as their likeliest classes, and the `nulls` as none.

        The chosen rows make no input familiar, so a mistaken label does not hide a new class from discovery.
        """
        classes, familiarity = teacher.classifier.classes, teacher.familiarity
        features, labels = self.names.added_to(self.features.take(rows), [self.examples[row].label for row in rows])
        trust = np.concatenate([np.ones(len(labels)), _TRUST * shares.max(1), np.full(len(nulls), _TRUST)])
        classifier = fit_classifier(
            features.joined(self.unlabelled.take([*chosen.tolist(), *nulls.tolist()])),
            [*labels, *(classes[column] for column in shares.argmax(1)), *[None] * len(nulls)],
            embedding_scale=self.embedding_scale,
            spelling=teacher.classifier.spelling,
            trust=trust.astype(np.float32),
            start=start.classifier,
        )
        outside = np.vstack([familiarity.outside, self.unlabelled.embeddings[nulls]])
        return replace(teacher, classifier=classifier, familiarity=replace(familiarity, outside=outside))

    def _scores(self, heads: Heads) -> Scores:
        logits = np.vstack([heads.classifier.logits(part) for _, part in self.unlabelled.parts()])
        return self.calibration.scores(heads, self.unlabelled.embeddings, logits)

    def _walk(self, anchors: Rows) -> csr_array:
        """The transition matrix of a random walk between neighbours: the unlabelled inputs, and then these anchors."""
        count = len(self.unlabelled)
        nodes = np.append(np.arange(count), count + anchors)
        links = self._links[nodes][:, nodes] + 1e-3 * eye_array(len(nodes))  # a lone point stays where it is
        return (diags_array(1 / links.sum(1)) @ links).astype(np.float32)

    @cached_property
    def _anchors(self) -> Rows:
        return np.arange(0, len(self.examples), 1 + len(self.examples) // _MOST_ANCHORS)

    @cached_property
    def _links(self) -> csr_array:
        points = np.vstack([self.unlabelled.embeddings, self.features.embeddings[self._anchors]])
        neighbours, _ = nearest(points, width := min(_NEIGHBOURS, len(points) - 1))
        starts = np.arange(len(points) + 1) * width
        links = csr_array((np.ones(neighbours.size, np.float32), neighbours.ravel(), starts), (len(points),) * 2)
        return links + links.T


def _smoothed(walk: csr_array, values: NDArray[np.floating]) -> NDArray[np.floating]:
    smoothed = values
    for _ in range(_HOPS):
        smoothed = (1 - _SHARED) * values + _SHARED * (walk @ smoothed)
    return smoothed


def _balanced(shares: NDArray[np.floating], strength: float) -> NDArray[np.floating]:
    """Move the classes' total shares towards each other, or the broadest class would take ever more."""
    for _ in range(4):
        shares = shares * np.maximum(shares.mean(0), 1e-9) ** -strength
        shares /= shares.sum(1, keepdims=True)
    return shares


def _some_of_each(columns: Rows, rows: Rows, count: int) -> Rows:
    """The first few of these rows for each class, so that a busy class does not drown the rest."""
    most = int(np.clip(_OF_ALL_CLASSES / count, *_OF_A_CLASS))
    return np.concatenate([rows[places[:most]] for places in rows_by_number(columns[rows], count)])
