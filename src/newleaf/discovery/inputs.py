"""What discovery is given: the traffic, the live release's answers to it, and labelled examples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newleaf.model import Model
from newleaf.model.calibration import UNKNOWN_ABOVE
from newleaf.model.features import Features
from newleaf.parallel import on_all_cores
from newleaf.vectors import Rows, Vectors, rows_by_number

NO_CLASS = -1
_MOST_ANCHORS, _MOST_NULL = 12_000, 1000  # anchors of all classes together; and null-labelled ones
_FEWEST_OF_EACH = 5


@dataclass(frozen=True)
class Answers:
    """What the live release made of each input."""

    guesses: Rows  # numbers of classes
    confidence: Vectors
    doubtful: NDArray[np.bool_]
    unknown: NDArray[np.bool_]

    @classmethod
    def of(cls, model: Model, traffic: Features, numbers: Rows) -> "Answers":
        """The model's answers to the traffic.

        `numbers` has the number that discovery gives each of the model's classes.
        """

        def answer(part: Features) -> tuple[NDArray[Any], ...]:
            scores = model.scores(part)
            unknown, confidence = scores.novelties > UNKNOWN_ABOVE, scores.in_scope.max(1).astype(np.float32)
            doubtful = unknown | (scores.familiarity < model.calibration.doubtful_below)
            return numbers[scores.logits.argmax(1)], confidence, doubtful, unknown

        parts = on_all_cores(answer, [part for _, part in traffic.parts()])
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def with_no_release(cls, count: int) -> "Answers":
        nothing, everyone = np.zeros(count, np.float32), np.ones(count, bool)
        return cls(np.full(count, NO_CLASS), nothing, everyone, everyone)

    def take(self, rows: Rows) -> "Answers":
        return Answers(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Classes:
    """The classes that traffic can join, by number. The `known` ones come first.

    A known class is one that the live release has learnt. The others wait for a grow or a review.
    """

    known: int
    sizes: Rows  # how many examples the live release has of each
    machine_made: NDArray[np.bool_]  # nobody has reviewed or renamed it, so it may be merged into another

    def __len__(self) -> int:
        return len(self.sizes)


@dataclass(frozen=True)
class Inputs:
    traffic: Features
    answers: Answers
    classes: Classes
    anchors: Features  # some examples of each class, but for any that an earlier look has placed
    anchor_classes: Rows  # of them all, with the placed first. NO_CLASS for a null label
    unrelated: Vectors  # embeddings of inputs that have nothing in common
    knows_meaning: bool  # False if the embeddings are only spelling

    def of_rows(self, rows: Rows) -> "Inputs":
        """These inputs with only the given rows of the traffic."""
        if len(rows) == len(self.traffic) and (rows == np.arange(len(rows))).all():
            return self
        return replace(self, traffic=self.traffic.take(rows.tolist()), answers=self.answers.take(rows))


def choose_anchors(classes: Rows, each: int, uncounted: int = 0) -> Rows:
    """The rows of the first null-labelled examples, and of the first `each` examples of each class.

    With hundreds of classes, each gets fewer. `uncounted` of the classes do not count towards that.
    """
    nulls, *by_class = rows_by_number(classes - NO_CLASS, classes.max(initial=NO_CLASS) + 2)
    quota = int(np.clip(_MOST_ANCHORS // max(1, len(by_class) - uncounted), _FEWEST_OF_EACH, each))
    return np.concatenate([nulls[:_MOST_NULL], *(rows[:quota] for rows in by_class)])
