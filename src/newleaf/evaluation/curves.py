"""How far confidences can be believed, and what a stricter or looser unknown threshold would do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from newleaf.data import Example
from newleaf.model import Prediction

Pair = tuple[Example, Prediction]
_BINS = 10
_REJECTED = 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3  # shares of in-scope input


@dataclass(frozen=True)
class Bin:
    confidence: float
    accuracy: float
    examples: int


@dataclass(frozen=True)
class Threshold:
    in_scope_rejected: float
    mistakes_caught: float | None
    out_of_scope_caught: float | None


def calibration(labelled: Sequence[Pair]) -> list[Bin]:
    """The accuracy of the best guesses in each tenth of the range of confidence."""
    confidences = np.array([answer.confidence for _, answer in labelled])
    right = np.array([answer.best_guess == example.label for example, answer in labelled])
    places = np.minimum(confidences * _BINS, _BINS - 1).astype(int)
    bins = (places == place for place in np.unique(places))
    return [Bin(float(confidences[part].mean()), float(right[part].mean()), int(part.sum())) for part in bins]


def trade(pairs: Sequence[Pair]) -> list[Threshold]:
    """What thresholds that reject more and more in-scope input would catch."""
    inside = np.array([answer.novelty for example, answer in pairs if example.label is not None])
    outside = np.array([answer.novelty for example, answer in pairs if example.label is None])
    wrong = np.array([a.novelty for e, a in pairs if e.label is not None and a.best_guess != e.label])
    cuts = np.unique(np.quantile(inside, 1 - np.array(_REJECTED), method="higher"))[::-1] if len(inside) else ()
    return [
        Threshold(
            float((inside > cut).mean()),
            *(float((part > cut).mean()) if len(part) else None for part in (wrong, outside)),
        )
        for cut in cuts
    ]
