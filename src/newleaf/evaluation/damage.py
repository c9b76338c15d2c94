"""The gate's rules: which differences between two releases are real damage, and not noise."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from scipy.special import bdtrc

from newleaf.data import Example
from newleaf.evaluation.metrics import slot_f1, span_errors
from newleaf.model import Prediction

_CLASS_DROP = 1 / 3
_OVERALL_DROP = 0.02
_CHANCE = 0.05
_LEAST_NOISE = 0.05  # the share of a class's right answers that any refit may lose
_ENOUGH_TO_TELL = 8  # examples; with fewer, even a distinct class may be mistaken for its neighbour
_SAME_CLASS = 0.5  # mutual confusion: near 1 between two halves of one class, near 0 between distinct classes


@dataclass(frozen=True)
class Trial:
    """One example, answered by both releases."""

    example: Example
    before: Prediction
    after: Prediction


@dataclass(frozen=True)
class Damage:
    kind: Literal["recall", "duplicate", "vanished", "vanished slot", "class slots", "accuracy", "slots"]
    label: str | None  # the class that was hurt most, or the slot
    taken_by: str | None  # the class that took its inputs; None for unknown
    message: str


Check = Callable[[Example, Prediction], bool]


def label_is_right(example: Example, answer: Prediction) -> bool:
    return answer.label == example.label


def slots_are_right(example: Example, answer: Prediction) -> bool:
    return example.slots is not None and not span_errors(example, answer)


def by_class(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    classes = defaultdict(list)
    for trial in trials:
        classes[trial.example.label or ""].append(trial)
    return dict(sorted(classes.items()))


def lost(trials: Sequence[Trial], check: Check = label_is_right) -> list[Trial]:
    return [t for t in trials if check(t.example, t.before) and not check(t.example, t.after)]


def gained(trials: Sequence[Trial], check: Check = label_is_right) -> list[Trial]:
    return [t for t in trials if not check(t.example, t.before) and check(t.example, t.after)]


def class_damage(trials: Sequence[Trial]) -> Iterator[Damage]:
    for label, own, drop, right in _hurt_classes(trials, label_is_right):
        taker = _taker(own)
        yield Damage("recall", label, taker, f"{label!r} loses {drop} of {right} right answers, {_mostly(taker)}.")
    same_label = [trial for trial in trials if trial.before.best_guess == trial.after.best_guess]
    for label, _, drop, right in _hurt_classes(same_label, slots_are_right):
        yield Damage("class slots", label, None, f"{label!r} loses {drop} of {right} right sets of slots.")


def overall_damage(trials: Sequence[Trial]) -> Iterator[Damage]:
    worse, better = lost(trials), gained(trials)
    if len(worse) - len(better) >= _OVERALL_DROP * len(trials) and _one_sided(len(worse), len(better)):
        label, own = max(by_class(worse).items(), key=lambda item: len(item[1]))
        points, taker = 100 * (len(worse) - len(better)) / len(trials), _taker(own)
        message = f"Accuracy on old classes falls {points:.1f} points. {label!r} loses most, {_mostly(taker)}."
        yield Damage("accuracy", label, taker, message)
    marked = [trial for trial in trials if trial.example.slots is not None]
    before, after = slot_f1((t.example, t.before) for t in marked), slot_f1((t.example, t.after) for t in marked)
    changes = [(t, span_errors(t.example, t.after) - span_errors(t.example, t.before)) for t in marked]
    worse, better = [t for t, change in changes if change > 0], [t for t, change in changes if change < 0]
    drop = (before or 0) - (after or 0)
    if drop >= _OVERALL_DROP and _one_sided(len(worse), len(better)):
        label, _ = max(by_class(worse).items(), key=lambda item: len(item[1]))
        yield Damage("slots", label, None, f"Slot F1 on old classes falls {100 * drop:.1f} points, most in {label!r}.")


def duplicate_classes(trials: Sequence[Trial], newcomers: Sequence[tuple[Example, Prediction]]) -> Iterator[Damage]:
    """A new class that is really an old one. If it is the smaller, it hurts too little for the other rules."""
    old = by_class(trials)
    guesses = defaultdict(list)
    for example, answer in newcomers:
        guesses[example.label].append(answer.best_guess)
    for new, own in guesses.items():
        for label in sorted(set(own) & set(old), key=str):
            theirs = old[label or ""]
            taken = sum(trial.after.label == new for trial in lost(theirs))
            mixed = [(own.count(label), len(own)), (taken, len(theirs))]
            variance = sum((count + 1) * (total - count + 1) / (total + 2) ** 2 / total for count, total in mixed)
            confusion = sum(count / total for count, total in mixed) - 1.28 * math.sqrt(variance)
            if confusion >= _SAME_CLASS and (taken >= 2 or len(own) >= _ENOUGH_TO_TELL):
                message = (
                    f"{new!r} cannot be told from {label!r}: {own.count(label)} of its {len(own)} examples are taken "
                    f"for {label!r}, and it takes {taken} of that class's {len(theirs)}."
                )
                yield Damage("duplicate", label, new, message)


def vanished_class(label: str, answers: Sequence[Prediction]) -> Damage:
    """`answers` are the new release's, to the class's former examples."""
    taker = Counter(answer.label for answer in answers).most_common(1)[0][0] if answers else None
    fate = f", and its inputs go {_mostly(taker)}" if answers else ""
    return Damage("vanished", label, taker, f"{label!r} is no longer a class{fate}.")


def vanished_slot(name: str) -> Damage:
    return Damage("vanished slot", name, None, f"No example marks the slot {name!r} any more.")


def _hurt_classes(trials: Sequence[Trial], check: Check) -> Iterator[tuple[str, list[Trial], int, int]]:
    classes = by_class(trials)
    right = {label: sum(check(t.example, t.before) for t in own) for label, own in classes.items()}
    # Answers that turn right show how many turn wrong by chance.
    noise = min(0.5, max(_LEAST_NOISE, len(gained(trials, check)) / max(1, sum(right.values()))))
    for label, own in classes.items():
        drop = len(lost(own, check)) - len(gained(own, check))
        large = drop >= max(3, _CLASS_DROP * right[label] - 1e-9)
        if large and bdtrc(drop - 1, right[label], noise) < _CHANCE / len(classes):
            yield label, own, drop, right[label]


def _one_sided(worse: int, better: int) -> bool:
    """McNemar's exact test."""
    return worse > better and bdtrc(worse - 1, worse + better, 0.5) < _CHANCE


def _taker(trials: Sequence[Trial]) -> str | None:
    return Counter(trial.after.label for trial in lost(trials)).most_common(1)[0][0]


def _mostly(taker: str | None) -> str:
    return f"mostly to {'unknown' if taker is None else repr(taker)}"
