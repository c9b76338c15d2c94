"""The few numbers that turn the heads' raw scores into confidences and the unknown answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from newleaf.model.classifier import softmax
from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.model.heads import Heads
from newleaf.model.traffic_curve import Shares, TrafficCurve, bounded_log_odds
from newleaf.vectors import Rows

UNKNOWN_ABOVE = 0.5
_NOVELTY_SCALE = 2.0  # logits from the threshold at which novelty is 0.25 or 0.75
_TINY = 1e-12


class Scores(NamedTuple):
    """What answers are made from, with a row for each input. The first three have a column for each class."""

    logits: NDArray[np.float32]
    in_scope: NDArray[np.floating]  # the confidences, for input that is like the examples
    confidences: NDArray[np.floating]  # for this project's traffic, once some of that is labelled
    familiarity: NDArray[np.float64]
    outside: Shares | None  # the chance of fitting no class, if traffic is labelled
    novelties: NDArray[np.float64]

    def put(self, rows: Rows, others: "Scores", chosen: NDArray[np.bool_]) -> None:
        """Replace these rows with the chosen ones of the others."""
        for column, other in zip(self, others, strict=True):
            if column is not None and other is not None:
                column[rows] = other[chosen]

    def call_unknown(self, rows: Rows, novelty: float) -> None:
        """Raise the novelty of these rows to at least `novelty`."""
        self.novelties[rows] = np.maximum(self.novelties[rows], novelty)


@dataclass(frozen=True)
class Calibration:
    temperature: float
    unknown_below: float  # the familiarity below which the answer is unknown
    doubtful_below: float  # a higher bar, below which discovery takes an input for doubtful
    slot_slope: float  # these two are the Platt scaling of a slot's probability
    slot_offset: float
    rule: ConfidenceRule | None = None  # under the paper's rule, familiarity is the log-odds of the confidence
    traffic: TrafficCurve | None = None
    least_confidence: float = 0.0  # any less confident answer is unknown
    # A pair for lone words and one for longer texts. Each is a familiarity, and the share of the guess's logit that
    # must come from n-grams if an input is less familiar than that.
    wording_needed: Sequence[Sequence[float]] = ()

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Calibration":
        rule, curve = record["rule"], record["traffic"]
        parts: dict[str, Any] = {"rule": rule and ConfidenceRule(**rule), "traffic": curve and TrafficCurve(**curve)}
        return cls(**record | parts)

    def by_examples(self) -> "Calibration":
        """This calibration without what labelled traffic and a required confidence add to it."""
        return replace(self, traffic=None, least_confidence=0.0)

    def scores(self, heads: Heads, embeddings: NDArray[np.float32], logits: NDArray[np.float32]) -> Scores:
        """Turn the class head's `logits` into confidences and novelties."""
        count = len(heads.classifier.classes)
        in_scope = confidences = softmax(logits.astype(np.float64) / self.temperature)[:, :count]
        outside = None
        if curve := self.traffic:
            signals, top = heads.familiarity.signals(embeddings, logits), in_scope.max(1)
            familiarity, (outside, right) = signals.score, curve.chances(signals, top)
            confidences = _with_top(in_scope, right, 1 - outside)
            margins = familiarity - (self.unknown_below if curve.floor is None else curve.floor)
            if curve.floor is not None:  # answer wherever that is likelier to be right than unknown is
                margins = np.minimum(margins, np.log(np.maximum(right, _TINY) / np.maximum(outside, _TINY)))
        else:
            familiarity = self.familiarity(heads, embeddings, logits)
            margins = familiarity - self.unknown_below
        if self.least_confidence:
            margins = np.minimum(margins, bounded_log_odds(confidences.max(1)) - log_odds(self.least_confidence))
        return Scores(logits[:, :count], in_scope, confidences, familiarity, outside, _novelty(margins))

    def familiarity(
        self, heads: Heads, embeddings: NDArray[np.float32], logits: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        if self.rule is None:
            return heads.familiarity.score(embeddings, logits)
        scaled = logits.astype(np.float64) / self.temperature
        best = np.arange(len(scaled)), scaled[:, : len(heads.classifier.classes)].argmax(1)
        top, scaled[best] = scaled[best], -np.inf
        return top - np.logaddexp.reduce(scaled, axis=1)

    @property
    def doubtful_above(self) -> float:
        """The novelty above which an input is doubtful. Whatever is unknown is doubtful too."""
        return min(float(_novelty(np.array(self.doubtful_below - self.unknown_below))), UNKNOWN_ABOVE)

    def slot_confidence(self, probability: float) -> float:
        return 1 / (1 + math.exp(-self.slot_slope * log_odds(probability) - self.slot_offset))


def _novelty(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """The novelty, from 0 to 1, of inputs that are these `margins` on the familiar side of the threshold."""
    # The arctangent flattens slowly, so very odd inputs can still be told apart.
    return UNKNOWN_ABOVE - np.arctan(margins / _NOVELTY_SCALE) / np.pi


def _with_top(shares: NDArray[np.floating], top: Shares, total: Shares) -> NDArray[np.floating]:
    """Set each row's highest value to `top`, and scale the others to make up about `total` without passing it."""
    best = np.arange(len(shares)), shares.argmax(1)
    scaled = np.minimum(shares * ((total - top) / np.maximum(1 - shares[best], _TINY))[:, None], top[:, None])
    scaled[best] = top
    return scaled


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))
