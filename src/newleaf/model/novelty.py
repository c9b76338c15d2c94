"""The novelty head: how familiar an input is, from its logits and its nearest examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from newleaf.vectors import mean_cosine

LOGITS_PER_COSINE = 10.0  # what similarity counts for, where unrelated inputs have a cosine of 0
_NEIGHBOUR_WEIGHTS = np.array([1, 2, 4], np.float32)  # the nearest comes last
# How much familiarity is lowered by the spread of the other logits, and by the tightness of the guessed class.
_RIVALS_WEIGHT, _TIGHTNESS_WEIGHT = 2.0, 0.5
_CELLS_AT_ONCE = 2**23


class Signals(NamedTuple):
    """How familiar each input is, and what that was made from. With no null example, two of them are None."""

    score: NDArray[np.float64]
    to_class: NDArray[np.float64]  # the cosine with the guessed class's nearest examples
    to_null: NDArray[np.float32] | None  # and with the nearest null examples
    null_lead: NDArray[np.float32] | None  # of the null label's logit over the guess's
    similarity_weight: float


@dataclass(frozen=True)
class Familiarity:
    known: NDArray[np.float32]  # embeddings of the examples that have a class, class by class
    starts: NDArray[np.int64]  # of each class among them, and then their end
    outside: NDArray[np.float32]  # embeddings of the null-labelled examples
    similarity_weight: float  # logits for each unit of cosine similarity
    tightness: NDArray[np.float32]  # how much more alike each class's examples are than a typical class's

    @classmethod
    def of(cls, by_class: Sequence[NDArray[np.float32]], outside: NDArray[np.float32], weight: float) -> "Familiarity":
        sizes, alike = np.array(list(map(len, by_class))), np.array(list(map(mean_cosine, by_class)))
        typical = np.median(alike[sizes > 1]) if sizes.max() > 1 else 0
        tightness = (alike - typical) * (sizes - 1) / (sizes + 4)  # a small class is taken to be much like the others
        return cls(np.vstack(by_class), np.append(0, sizes.cumsum()), outside, weight, tightness.astype(np.float32))

    def reordered(self, order: Sequence[int]) -> "Familiarity":
        return self.of([self._examples(number) for number in order], self.outside, self.similarity_weight)

    def by_class(self) -> list[NDArray[np.float32]]:
        return np.split(self.known, self.starts[1:-1])

    def score(self, embeddings: NDArray[np.float32], logits: NDArray[np.float32]) -> NDArray[np.float64]:
        return self.signals(embeddings, logits).score

    def signals(self, embeddings: NDArray[np.float32], logits: NDArray[np.float32]) -> Signals:
        """How familiar each input is, and why.

        Only the guessed class's examples are searched. That tells as much as all would, at any number of classes.
        """
        of_classes, nearness = logits[:, : len(self.tightness)], np.zeros(len(logits))
        top, guesses = of_classes.max(1), of_classes.argmax(1)
        for guess in set(guesses.tolist()):
            rows = (guesses == guess).nonzero()[0]
            nearness[rows] = _nearest(embeddings[rows], self._examples(guess))
        score, similarity = top - _RIVALS_WEIGHT * _spread_of_rivals(of_classes, top), nearness
        to_null = null_lead = None
        if len(self.outside):
            to_null, null_lead = _nearest(embeddings, self.outside), logits[:, -1] - top
            score = score - np.logaddexp(0, null_lead)
            similarity = nearness - np.maximum(0, to_null - nearness)
        score = score + self.similarity_weight * (similarity - _TIGHTNESS_WEIGHT * self.tightness[guesses])
        return Signals(score, nearness, to_null, null_lead, self.similarity_weight)

    def _examples(self, number: int) -> NDArray[np.float32]:
        return self.known[self.starts[number] : self.starts[number + 1]]


def _spread_of_rivals(logits: NDArray[np.float32], top: NDArray[np.float32]) -> NDArray[np.float64]:
    """The standard deviation of all logits but the top. A blend of classes lifts many, and a true member lifts one."""
    gaps, count = (top[:, None] - logits).astype(np.float64), max(1, logits.shape[1] - 1)
    return np.sqrt(np.maximum(0, np.vecdot(gaps, gaps) / count - (gaps.sum(1) / count) ** 2))


def _nearest(embeddings: NDArray[np.float32], references: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each embedding, a weighted mean of its cosines with its nearest `references`."""
    if len(embeddings) > (step := max(1, _CELLS_AT_ONCE // len(references))):
        return np.concatenate(
            [_nearest(embeddings[at : at + step], references) for at in range(0, len(embeddings), step)]
        )
    weights, cosines = _NEIGHBOUR_WEIGHTS[-len(references) :], embeddings @ references.T
    cosines.sort()
    return cosines[:, -len(weights) :] @ weights / weights.sum()
