"""Set the confidences and the unknown threshold from examples that the scored heads never saw."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from newleaf.data import Example
from newleaf.errors import NewleafError
from newleaf.model.calibration import Calibration, log_odds
from newleaf.model.classifier import softmax
from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.model.features import Features
from newleaf.model.heads import Heads
from newleaf.training.logistic import fit_logistic

DOUBTFUL_SHARE = 0.3  # of held-out examples; discovery needs a wider net than the unknown answer
_SLOT_SAMPLE = 1000  # the most examples that slot confidences are fitted on


@dataclass(frozen=True)
class HeldOut:
    """One fold's heads, with examples that they never saw."""

    heads: Heads
    examples: Sequence[Example]  # each of a class that the heads know, unless it is traffic
    features: Features

    def logits(self) -> NDArray[np.float32]:
        return np.vstack([self.heads.classifier.logits(part) for _, part in self.features.parts()])


def familiarity_above_nonsense(served: Heads, references: Features) -> float:
    """A familiarity that few of the reference inputs reach: 2.5 standard deviations above their mean."""
    unrelated = served.familiarity.score(references.embeddings, served.classifier.logits(references))
    return float(unrelated.mean() + 2.5 * unrelated.std())


def calibrate(
    parts: Sequence[HeldOut], sizes: Counter[str | None], above_nonsense: float, reject_share: float
) -> Calibration:
    """Fit the temperature, the thresholds and the slots' confidences.

    Each class counts by its `sizes`, whatever share of it the parts hold.
    """
    logits = [part.logits() for part in parts]
    if not parts:
        return Calibration(1.0, above_nonsense, above_nonsense, 1.0, 0.0)
    scores = np.concatenate(
        [part.heads.familiarity.score(part.features.embeddings, z) for part, z in zip(parts, logits, strict=True)]
    )
    weights = _class_weights([example.label for part in parts for example in part.examples], sizes)
    # Few examples leave the threshold uncertain. Within that uncertainty, choose one that turns nonsense away.
    error = math.sqrt(reject_share * (1 - reject_share) / len(scores))
    shares = reject_share, reject_share + 2 * error, max(DOUBTFUL_SHARE, reject_share + 2 * error)
    least, most, doubtful = thresholds_for(shares, scores, weights)
    threshold = min(max(above_nonsense, least), most)
    return Calibration(_temperature(parts, logits), threshold, doubtful, *_slot_curve(parts, logits))


def under_rule(
    calibration: Calibration, parts: Sequence[HeldOut], classes: int, rule_for: Callable[[float], ConfidenceRule]
) -> Calibration:
    """The calibration with the paper's threshold in place of its own. `rule_for` takes the held-out accuracy."""
    parts = [part for part in parts if len(part.heads.classifier.classes) > 1]
    if not parts:
        raise NewleafError("The cct rule for unknowns needs at least two classes, with a few examples each.")
    logits, right = [part.logits() for part in parts], []
    for part, scores in zip(parts, logits, strict=True):
        right += [guess == e.label for guess, e in zip(_guesses(part.heads, scores), part.examples, strict=True)]
    rule = rule_for(max(sum(right), 1) / len(right))
    ruled = replace(calibration, rule=rule, unknown_below=log_odds(rule.least_confidence(classes)))
    odds = [ruled.familiarity(part.heads, part.features.embeddings, z) for part, z in zip(parts, logits, strict=True)]
    doubtful = float(np.quantile(np.concatenate(odds), DOUBTFUL_SHARE))
    return replace(ruled, doubtful_below=max(doubtful, ruled.unknown_below))


def _guesses(heads: Heads, logits: NDArray[np.float32]) -> list[str]:
    classes = heads.classifier.classes
    return [classes[column] for column in logits[:, : len(classes)].argmax(1)]


def _class_weights(labels: list[str | None], sizes: Counter[str | None]) -> NDArray[np.float64]:
    """A weight for each example, so that each class counts by its size.

    No class counts for more than two typical ones, or one huge class would get all the others rejected.
    """
    cap, scored = 2 * statistics.median(sizes.values()), Counter(labels)
    return np.array([min(sizes[label], cap) / scored[label] for label in labels])


def thresholds_for(shares: Sequence[float], scores: NDArray[np.float64], weights: NDArray[np.float64]) -> list[float]:
    """The values that these shares of fresh scores will fall below. For the k-th lowest of n, that is k / (n + 1)."""
    order = np.argsort(scores)
    reached = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
    lowest = scores.min() - max(scores.std(), 1.0)
    return np.interp(shares, np.append(0, reached), np.append(lowest, scores[order])).tolist()


def _temperature(parts: Sequence[HeldOut], logits: list[NDArray[np.float32]]) -> float:
    """The softmax temperature with the least log loss on the held-out examples, found by bisection."""
    # Smoothing by one imagined mistake keeps a small, flawless sample from promising certainty.
    doubt = 1 / (sum(map(len, logits)) + 2)
    targets = []
    for part, scores in zip(parts, logits, strict=True):
        column_of = {label: column for column, label in enumerate(part.heads.classifier.labels)}
        true = scores[np.arange(len(scores)), [column_of[example.label] for example in part.examples]]
        targets.append(float(((1 - doubt) * true + doubt * scores.mean(1)).sum()))

    def slope(temperature: float) -> float:
        return sum(float((softmax(scores / temperature) * scores).sum()) for scores in logits) - sum(targets)

    # The loss is convex in 1 / temperature, so its slope changes sign once.
    low, high = 0.05, 5.0
    for _ in range(12):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if slope(middle) > 0 else (low, middle)
    return math.sqrt(low * high)


def _slot_curve(parts: Sequence[HeldOut], logits: list[NDArray[np.float32]]) -> tuple[float, float]:
    """Platt scaling of the CRF's span probabilities, drawn gently towards leaving them as they are."""
    odds, right = [], []
    for part, scores in zip(parts, logits, strict=True):
        rows = [row for row, example in enumerate(part.examples) if example.slots is not None]
        rows = rows[:: 1 + len(rows) * len(parts) // _SLOT_SAMPLE]
        if part.heads.slots is None or not rows:
            continue
        guesses = _guesses(part.heads, scores[rows])
        for row, tagging in zip(rows, part.heads.slots.tag(part.features.take(rows), guesses), strict=True):
            text = part.features.texts[row]
            marked = {(slot.name, *text.from_given(slot.start, slot.end)) for slot in part.examples[row].slots or ()}
            odds += [log_odds(slot.probability) for slot in tagging.slots]
            right += [(slot.type.name, slot.start, slot.end) in marked for slot in tagging.slots]
    terms = np.array([odds, [1] * len(odds)], np.float32).T
    slope, offset = fit_logistic(terms, np.array(right, bool), belief=[1, 0], stiffness=[2, 2], steps=50).tolist()
    return slope, offset
