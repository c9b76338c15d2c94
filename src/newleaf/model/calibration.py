"""The few numbers that turn the heads' raw scores into confidences and the unknown answer."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNKNOWN_ABOVE = 0.5
_NOVELTY_SCALE = 2.0  # logits from the threshold at which novelty is 0.25 or 0.75


@dataclass(frozen=True)
class Calibration:
    temperature: float
    unknown_below: float  # familiarity
    doubtful_below: float
    slot_slope: float
    slot_offset: float

    def novelty(self, familiarity: NDArray[np.float64]) -> NDArray[np.float64]:
        # The arctangent flattens slowly, so very odd inputs can still be told apart.
        return UNKNOWN_ABOVE + np.arctan((self.unknown_below - familiarity) / _NOVELTY_SCALE) / np.pi

    @property
    def doubtful_above(self) -> float:
        return float(self.novelty(np.array(self.doubtful_below)))

    def slot_confidence(self, probability: float) -> float:
        return 1 / (1 + math.exp(-self.slot_slope * log_odds(probability) - self.slot_offset))


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))
