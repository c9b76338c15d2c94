"""What the live release made of each input."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from newleaf.discovery.space import NO_CLASS
from newleaf.model.vectors import Rows, Vectors

_MOST_LOGITS = 256


@dataclass(frozen=True)
class Answers:
    guesses: Rows
    logits: Vectors  # only for comparing inputs: of many classes, a random projection is kept
    doubtful: NDArray[np.bool_]
    unknown: NDArray[np.bool_]

    @classmethod
    def of(cls, batches: Iterable[tuple[Vectors, NDArray[np.bool_], NDArray[np.bool_]]]) -> "Answers":
        """Each batch has its logits, and which of it is doubtful and unknown."""
        parts = [(logits.argmax(1), _narrowed(logits), doubtful, unknown) for logits, doubtful, unknown in batches]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def with_no_release(cls, count: int) -> "Answers":
        return cls(np.full(count, NO_CLASS), np.zeros((count, 0), np.float32), *[np.ones(count, bool)] * 2)

    def take(self, rows: Rows) -> "Answers":
        return Answers(self.guesses[rows], self.logits[rows], self.doubtful[rows], self.unknown[rows])

    def commonest_guess(self, rows: Rows) -> int | None:
        return int(np.bincount(self.guesses[rows]).argmax()) if self.logits.size else None


def _narrowed(logits: Vectors) -> Vectors:
    if logits.shape[1] <= _MOST_LOGITS:
        return logits
    return logits @ np.random.default_rng(0).standard_normal((logits.shape[1], _MOST_LOGITS), np.float32)
