"""How a release does on real traffic, estimated from the part of it that people have labelled."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from newleaf.evaluation.curves import Pair
from newleaf.model import Prediction
from newleaf.model.prediction import CLEARLY_UNKNOWN

OF_THE_EXAMPLES = (
    "These figures are of the examples, and real traffic usually scores lower. To measure and mend that, "
    "put traffic in the inbox and label some with newleaf teach."
)
_BOUNDS = 0.7, 0.9  # of confidence, among the answers that are given
_Z = 1.96  # standard deviations to either end of a 95% interval


@dataclass(frozen=True)
class Estimate:
    """A share, with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True)
class TrafficScore:
    labels: int
    answered: float  # the share that gets a class
    precision: Estimate | None  # the share of those answers that is right
    answered_right: Estimate  # the share of all that is right, which for input that fits no class means unknown

    def summary(self) -> str:
        answered = (
            f"{self.answered:.0%} gets a class, and {self.precision} of those are right"
            if self.precision
            else "none gets a class"
        )
        return f"On traffic, by {self.labels:,} labels: {self.answered_right} is answered right; {answered}."


def score_traffic(labelled: Sequence[Pair], unlabelled: Sequence[tuple[Prediction, int]]) -> TrafficScore:
    """Estimate the scores from held-out answers to the labelled traffic, and the rest's answers with their counts.

    Hard inputs are labelled more often than they come. So each label counts for the traffic that is answered about as
    confidently, shared with the other labels there.
    """
    strata = [_stratum(answer) for _, answer in labelled]
    sizes, traffic = Counter(strata), Counter(strata)
    for answer, count in unlabelled:
        traffic[min(sizes, key=lambda stratum: _distance(stratum, answer))] += count
    weights = np.array([traffic[stratum] / sizes[stratum] for stratum in strata])
    right = np.array([answer.label == example.label for example, answer in labelled])
    answered = np.array([answer.label is not None for _, answer in labelled])
    precision = _estimate(right[answered], weights[answered]) if answered.any() else None
    return TrafficScore(
        len(labelled), float(weights[answered].sum() / weights.sum()), precision, _estimate(right, weights)
    )


def _stratum(answer: Prediction) -> int:
    """An answer's band of confidence, from -2 for clearly unknown up to 2 for a confident answer."""
    if answer.label is None:
        return -1 - (answer.novelty > CLEARLY_UNKNOWN)
    return sum(answer.confidence > bound for bound in _BOUNDS)


def _distance(stratum: int, answer: Prediction) -> tuple[bool, int]:
    """How far a stratum is from an answer's own.

    An input whose own stratum has no label goes to the nearest on its side of the threshold.
    """
    return (stratum < 0) != (answer.label is None), abs(stratum - _stratum(answer))


def _estimate(right: np.ndarray, weights: np.ndarray) -> Estimate:
    """The weighted share that is right, with Wilson's interval at the effective sample size."""
    share, count = float(right @ weights / weights.sum()), float(weights.sum() ** 2 / (weights @ weights))
    middle, half = (
        share + _Z**2 / (2 * count),
        _Z * math.sqrt(max(0, share * (1 - share)) / count + (_Z / (2 * count)) ** 2),
    )
    low, high = (bound / (1 + _Z**2 / count) for bound in (middle - half, middle + half))
    return Estimate(*np.clip([share, low, high], 0, 1).tolist())
