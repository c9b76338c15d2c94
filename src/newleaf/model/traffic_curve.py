"""What labelled traffic says of an input: how likely it is to fit no class, and its guess to be right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from newleaf.model.novelty import Signals

Shares = NDArray[np.float64]
_NO_NULL_LEAD = -8.0  # logits; what heads with no null example are taken to give
_SURE = 1e-4  # the nearest that a share may come to 0 or 1


@dataclass(frozen=True)
class TrafficCurve:
    """Two logistic regressions on an input's scores. Choosing what to label by those scores does not bias them."""

    outside: list[float]  # weights of `outside_terms`
    right: list[float]  # weights of `right_terms`
    floor: float | None  # the familiarity below which all is unknown; None if the curve does not decide what is

    def chances(self, signals: Signals, confidence: Shares) -> tuple[Shares, Shares]:
        """The chances that an input fits no class, and that its guess is right, given its in-scope `confidence`."""
        outside = sigmoid(outside_terms(signals) @ self.outside)
        return outside, (1 - outside) * sigmoid(right_terms(signals, confidence) @ self.right)


def outside_terms(signals: Signals) -> NDArray[np.float64]:
    ones, weight = np.ones(len(signals.score)), signals.similarity_weight
    lead = _NO_NULL_LEAD * ones if signals.null_lead is None else np.maximum(signals.null_lead, _NO_NULL_LEAD)
    to_null = 0 * ones if signals.to_null is None else signals.to_null
    return np.column_stack([ones, signals.score, lead, weight * to_null, weight * signals.to_class])


def right_terms(signals: Signals, confidence: Shares) -> NDArray[np.float64]:
    return np.column_stack([np.ones(len(confidence)), bounded_log_odds(confidence), signals.score])


def bounded_log_odds(shares: Shares) -> NDArray[np.float64]:
    bounded = np.clip(shares, _SURE, 1 - _SURE)
    return np.log(bounded / (1 - bounded))


def sigmoid(log_odds: NDArray[np.float64]) -> Shares:
    """The logistic function. Importing SciPy's would slow every cold start."""
    return np.exp(-np.logaddexp(0, -log_odds))
