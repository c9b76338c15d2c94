"""The gate's rules: which differences between two releases are real damage, and not noise."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Literal

from newleaf.evaluation.curves import Pair
from newleaf.evaluation.metrics import slot_f1, span_errors
from newleaf.evaluation.trials import (
    CHANCE,
    Check,
    Trial,
    at_least,
    beyond_chance,
    by_class,
    gained,
    has_slots,
    label_is_right,
    lost,
    slots_are_right,
)
from newleaf.model import Prediction

CLASS_DROP = 1 / 3  # the share of its right answers that a class must lose to be damaged
# The same for a contested class. Held-out heads see only part of the wrong labels, and so show less than their harm.
_CONTESTED_DROP = 1 / 5
FEWEST_LOST = 3  # right answers; a smaller loss is no damage to a class
_FEWEST_TO_TAUGHT = 6  # the same, where they go to a class that has labelled traffic
_OVERALL_DROP = 0.02  # in accuracy or slot F1
_LEAST_NOISE = 0.05  # the share of a class's right answers that any refit may lose
_ENOUGH_TO_TELL = 8  # examples; with fewer, even a distinct class may be mistaken for its neighbour
_Z_90 = 1.28  # standard deviations to a one-sided 90% bound
_SAME_CLASS = 0.5  # mutual confusion: near 1 between two halves of one class, near 0 between distinct classes

Kind = Literal[
    "recall",
    "duplicate",
    "relabelled",
    "vanished",
    "vanished slot",
    "class slots",
    "accuracy",
    "slots",
    "unknown",
    "capture",
]


@dataclass(frozen=True)
class Damage:
    kind: Kind
    label: str | None  # the class that was hurt most, or the slot; None for the unknown answer
    taken_by: str | None  # the class that took its inputs; None for unknown
    message: str


@dataclass(frozen=True)
class Suspicion:
    """What the change itself says of where damage may be."""

    touched: Set[str | None] = frozenset()  # classes that lost examples, or that new examples of others were taken for
    # Pairs of a class and another old label, which was given examples that the class had or that look like its own.
    contested: Set[tuple[str | None, str | None]] = frozenset()
    taught: Set[str | None] = frozenset()  # classes with labelled traffic, which outweighs a few examples


def class_damage(trials: Sequence[Trial], suspicion: Suspicion) -> Iterator[Damage]:
    """The classes that lose too many right answers, or too many right sets of slots."""
    for label, hurt, drop, right in _hurt_classes(trials, label_is_right, suspicion):
        if (taker := _taker(hurt)) not in suspicion.taught or drop >= _FEWEST_TO_TAUGHT:
            yield Damage("recall", label, taker, f"{label!r} loses {drop} of {right} right answers, {mostly(taker)}.")
    same_label = [trial for trial in trials if trial.before.best_guess == trial.after.best_guess]
    same_label = same_label if any(map(has_slots, trials)) else []
    for label, _, drop, right in _hurt_classes(same_label, slots_are_right, Suspicion()):
        yield Damage("class slots", label, None, f"{label!r} loses {drop} of {right} right sets of slots.")


def overall_damage(trials: Sequence[Trial], chance: float = CHANCE) -> Iterator[Damage]:
    """A fall in accuracy or in slot F1 over all the trials."""
    worse, better = lost(trials), gained(trials)
    if len(worse) - len(better) >= _OVERALL_DROP * len(trials) and beyond_chance(len(worse), len(better), chance):
        label, hurt = max(by_class(worse).items(), key=lambda item: len(item[1]))
        points, taker = 100 * (len(worse) - len(better)) / len(trials), _taker(hurt)
        message = f"Accuracy on old classes falls {points:.1f} points. {label!r} loses most, {mostly(taker)}."
        yield Damage("accuracy", label, taker, message)
    marked = [trial for trial in trials if trial.example.slots is not None and has_slots(trial)]
    before, after = slot_f1((t.example, t.before) for t in marked), slot_f1((t.example, t.after) for t in marked)
    changes = [(t, span_errors(t.example, t.after) - span_errors(t.example, t.before)) for t in marked]
    worse, better = [t for t, change in changes if change > 0], [t for t, change in changes if change < 0]
    drop = (before or 0) - (after or 0)
    if drop >= _OVERALL_DROP and beyond_chance(len(worse), len(better), chance):
        label, _ = max(by_class(worse).items(), key=lambda item: len(item[1]))
        yield Damage("slots", label, None, f"Slot F1 on old classes falls {100 * drop:.1f} points, most in {label!r}.")


def duplicate_classes(trials: Sequence[Trial], newcomers: Sequence[Pair]) -> Iterator[Damage]:
    """New classes that are really old ones. Where the new one is the smaller, it hurts too little for other rules."""
    old = by_class(trials)
    guesses = defaultdict(list)
    for example, answer in newcomers:
        guesses[example.label].append(answer.best_guess)
    for new, guessed in guesses.items():
        for label in sorted(set(guessed) & set(old), key=str):
            old_trials = old[label or ""]
            taken = sum(trial.after.label == new for trial in lost(old_trials))
            mixed = [(guessed.count(label), len(guessed)), (taken, len(old_trials))]
            variance = sum((count + 1) * (total - count + 1) / (total + 2) ** 2 / total for count, total in mixed)
            confusion = sum(count / total for count, total in mixed) - _Z_90 * math.sqrt(variance)
            if confusion >= _SAME_CLASS and (taken >= 2 or len(guessed) >= _ENOUGH_TO_TELL):
                message = (
                    f"{new!r} cannot be told from {label!r}: {guessed.count(label)} of its {len(guessed)} examples "
                    f"are taken for {label!r}, and it takes {taken} of that class's {len(old_trials)}."
                )
                yield Damage("duplicate", label, new, message)


def vanished_class(label: str, answers: Sequence[Prediction]) -> Damage:
    """The damage of a class that is gone. `answers` are the new release's, to the class's former examples."""
    taker = Counter(answer.label for answer in answers).most_common(1)[0][0] if answers else None
    fate = f", and its inputs go {mostly(taker)}" if answers else ""
    return Damage("vanished", label, taker, f"{label!r} is no longer a class{fate}.")


def vanished_slot(name: str) -> Damage:
    return Damage("vanished slot", name, None, f"No example marks the slot {name!r} any more.")


def _hurt_classes(
    trials: Sequence[Trial], check: Check, suspicion: Suspicion
) -> Iterator[tuple[str, list[Trial], int, int]]:
    """The classes whose loss is large and beyond chance, each with its trials, net loss and former right answers."""
    classes = by_class(trials)
    right = {label: sum(check(t.example, t.before) for t in of_class) for label, of_class in classes.items()}
    # Answers that turn right show how many turn wrong by chance.
    noise = min(0.5, max(_LEAST_NOISE, len(gained(trials, check)) / max(1, sum(right.values()))))
    suspects = classes.keys() & suspicion.touched
    for label, of_class in classes.items():
        drop = len(lost(of_class, check)) - len(gained(of_class, check))
        is_contested = drop > 0 and (label, _taker(of_class, check)) in suspicion.contested
        large = drop >= max(FEWEST_LOST, (_CONTESTED_DROP if is_contested else CLASS_DROP) * right[label] - 1e-9)
        # The more classes could have been hurt, the likelier it is that one looks so by chance.
        if large and at_least(drop, right[label], noise) < CHANCE / len(suspects if label in suspects else classes):
            yield label, of_class, drop, right[label]


def _taker(trials: Sequence[Trial], check: Check = label_is_right) -> str | None:
    """The label that most of the lost trials are answered with."""
    return Counter(trial.after.label for trial in lost(trials, check)).most_common(1)[0][0]


def mostly(taker: str | None) -> str:
    return f"mostly to {'unknown' if taker is None else repr(taker)}"
