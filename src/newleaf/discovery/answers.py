"""What the live release made of each input."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from newleaf.discovery.space import NO_CLASS
from newleaf.model import Model
from newleaf.model.calibration import UNKNOWN_ABOVE
from newleaf.model.features import Features
from newleaf.model.vectors import Rows, Vectors

_MOST_LOGITS = 256


@dataclass(frozen=True)
class Answers:
    guesses: Rows
    logits: Vectors  # only for comparing inputs: of many classes, a random projection is kept
    confidence: Vectors
    doubtful: NDArray[np.bool_]
    unknown: NDArray[np.bool_]

    @classmethod
    def of(cls, model: Model, traffic: Features) -> "Answers":
        parts, calibration = [], model.calibration
        for _, part in traffic.parts():
            scores = model.scores(part)
            unknown, confidence = scores.novelties > UNKNOWN_ABOVE, scores.in_scope.max(1).astype(np.float32)
            doubtful = unknown | (scores.familiarity < calibration.doubtful_below)
            parts.append((scores.logits.argmax(1), _narrowed(scores.logits), confidence, doubtful, unknown))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def with_no_release(cls, count: int) -> "Answers":
        nothing, everyone = np.zeros(count, np.float32), np.ones(count, bool)
        return cls(np.full(count, NO_CLASS), np.zeros((count, 0), np.float32), nothing, everyone, everyone)

    def take(self, rows: Rows) -> "Answers":
        return Answers(*(column[rows] for column in vars(self).values()))

    def commonest_guess(self, rows: Rows) -> int | None:
        return int(np.bincount(self.guesses[rows]).argmax()) if self.logits.size else None


def _narrowed(logits: Vectors) -> Vectors:
    if logits.shape[1] <= _MOST_LOGITS:
        return logits
    return logits @ np.random.default_rng(0).standard_normal((logits.shape[1], _MOST_LOGITS), np.float32)
