"""The few numbers that turn the heads' raw scores into confidences and the unknown answer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.model.heads import Heads

UNKNOWN_ABOVE = 0.5
_NOVELTY_SCALE = 2.0  # logits from the threshold at which novelty is 0.25 or 0.75


@dataclass(frozen=True)
class Calibration:
    temperature: float
    unknown_below: float  # familiarity
    doubtful_below: float
    slot_slope: float
    slot_offset: float
    rule: ConfidenceRule | None = None  # under the paper's rule, familiarity is the log-odds of the confidence

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Calibration":
        return cls(**{**record, "rule": record["rule"] and ConfidenceRule(**record["rule"])})

    def familiarity(
        self, heads: Heads, embeddings: NDArray[np.float32], logits: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        if self.rule is None:
            return heads.familiarity.score(embeddings, logits)
        scaled = logits.astype(np.float64) / self.temperature
        best = np.arange(len(scaled)), scaled[:, : len(heads.classifier.classes)].argmax(1)
        top, scaled[best] = scaled[best], -np.inf
        return top - np.logaddexp.reduce(scaled, axis=1)

    def novelty(
        self, heads: Heads, embeddings: NDArray[np.float32], logits: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        return self._novelty(self.familiarity(heads, embeddings, logits))

    @property
    def doubtful_above(self) -> float:
        """Whatever is unknown is doubtful too."""
        return min(float(self._novelty(np.array(self.doubtful_below))), UNKNOWN_ABOVE)

    def slot_confidence(self, probability: float) -> float:
        return 1 / (1 + math.exp(-self.slot_slope * log_odds(probability) - self.slot_offset))

    def _novelty(self, familiarity: NDArray[np.float64]) -> NDArray[np.float64]:
        # The arctangent flattens slowly, so very odd inputs can still be told apart.
        return UNKNOWN_ABOVE + np.arctan((self.unknown_below - familiarity) / _NOVELTY_SCALE) / np.pi


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))
