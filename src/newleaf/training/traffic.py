"""Fit the traffic curve to the held-out answers to labelled traffic, and find the confidence that a precision needs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from newleaf.model.calibration import Calibration
from newleaf.model.traffic_curve import Shares, TrafficCurve, outside_terms, right_terms, sigmoid
from newleaf.training.calibrate import HeldOut
from newleaf.training.folds import FEWEST_OF_TRAFFIC
from newleaf.training.logistic import fit_logistic

# With no label, a less familiar input is likelier to fit no class, and a confidence is taken at its word. Each weight
# is drawn to that belief with a stiffness, which more labels overcome. The terms are those of model/traffic_curve.py.
_OUTSIDE_BELIEF, _OUTSIDE_STIFFNESS = [0, -0.7, 0, 0, 0], [0.1, 2, 3, 10, 10]
_RIGHT_BELIEF, _RIGHT_STIFFNESS = [0, 1, 0], [0.5, 3, 5]
_MOST_BELOW_FLOOR = 0.03  # the share of in-scope traffic that the floor may still call unknown
_STEPS = 100


def fit_curve(
    parts: Sequence[HeldOut], calibration: Calibration, above_nonsense: float, *, decides: bool
) -> TrafficCurve | None:
    """Fit the curve to `parts` of labelled traffic. None if there is too little, or none of it has a class.

    If the curve `decides` what is unknown, it takes the threshold's place.
    """
    examples = [example for part in parts for example in part.examples]
    is_outside = np.array([example.label is None for example in examples], bool)
    if len(examples) < FEWEST_OF_TRAFFIC or is_outside.all():
        return None
    for_outside, for_right, guesses = [], [], []
    for part in parts:
        logits, classes = part.logits(), part.heads.classifier.classes
        signals = part.heads.familiarity.signals(part.features.embeddings, logits)
        in_scope = calibration.scores(part.heads, part.features.embeddings, logits).in_scope
        for_outside.append(outside_terms(signals))
        for_right.append(right_terms(signals, in_scope.max(1)))
        guesses += [classes[column] for column in in_scope.argmax(1)]
    outside, right = np.vstack(for_outside), np.vstack(for_right)[~is_outside]
    is_right = np.array([guess == example.label for guess, example in zip(guesses, examples, strict=True)])[~is_outside]
    centre, middle = outside.mean(0), midway(calibration)
    centre[1] = middle
    lowest = max(above_nonsense, float(np.quantile(outside[~is_outside, 1], _MOST_BELOW_FLOOR)))
    return TrafficCurve(
        _logistic(outside, is_outside, centre, _OUTSIDE_BELIEF, _OUTSIDE_STIFFNESS),
        _logistic(right, is_right, np.array([0, 0, middle]), _RIGHT_BELIEF, _RIGHT_STIFFNESS),
        min(calibration.unknown_below, lowest) if decides else None,
    )


def midway(calibration: Calibration) -> float:
    """The familiarity at which, with no label to go by, traffic is as likely as not to fit no class."""
    return (calibration.unknown_below + calibration.doubtful_below) / 2


def believed_outside(calibration: Calibration, familiarity: NDArray[np.float64]) -> Shares:
    """The chance of fitting no class, before any traffic is labelled."""
    return sigmoid(_OUTSIDE_BELIEF[1] * (familiarity - midway(calibration)))


def least_confidence_for(precision: float, confidences: Shares, counts: Shares, labels: int) -> float:
    """The lowest confidence to require so that a share `precision` of the answers is right.

    `confidences` and `counts` are those of the answered inputs. It aims higher by the standard error that comes from
    having only this many `labels`.
    """
    order = np.argsort(-confidences, kind="stable")
    reached = np.cumsum((confidences * counts)[order]) / np.cumsum(counts[order])
    aim = precision + np.sqrt(precision * (1 - precision) / max(labels, 1))
    kept = int((reached >= min(aim, (1 + precision) / 2)).sum())
    if not kept:
        return precision
    return 0.0 if kept == len(order) else float(confidences[order[kept - 1]])


def _logistic(
    terms: NDArray[np.float64],
    truth: NDArray[np.bool_],
    centre: NDArray[np.float64],
    belief: Sequence[float],
    stiffness: Sequence[float],
) -> list[float]:
    """The weights of the terms, of which the first is a constant. The belief is about terms less their `centre`."""
    centre = np.append(0, centre[1:])
    weights = fit_logistic((terms - centre).astype(np.float32), truth, belief, stiffness, _STEPS).astype(np.float64)
    return [float(weights[0] - weights @ centre), *weights[1:].tolist()]
