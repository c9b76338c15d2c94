"""The gate: compare a new release with the one it would replace, and give a verdict."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from newleaf.evaluation import damage
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.damage import Damage, Trial
from newleaf.evaluation.metrics import mean, slot_f1

FEWEST_TO_JUDGE = 5
_FLIPS_LISTED = 50

Verdict = Literal["passed", "refused", "forced", "no baseline"]


@dataclass(frozen=True)
class Evidence:
    """Answers to one set of examples that neither side trained on."""

    name: Literal["held out", "test"]
    trials: Sequence[Trial]  # of old classes
    answers: Sequence[Pair]  # the new release's, for every class


@dataclass(frozen=True)
class Change:
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Flip:
    """An example that was right and is now wrong."""

    input: str
    label: str | None
    now: str | None
    wrong: Literal["label", "slots"]


@dataclass(frozen=True)
class Comparison:
    """Unknown counts as wrong. `overall_` figures and `new_classes` describe the new release alone."""

    name: str
    examples: int
    overall_accuracy: float | None
    overall_slot_f1: float | None
    new_classes: dict[str, float | None]
    compared: int
    accuracy: Change
    slot_f1: Change
    recall: dict[str, Change]
    negative_flips: int
    positive_flips: int
    flips: list[Flip]


@dataclass(frozen=True)
class GateReport:
    verdict: Verdict
    damage: list[Damage]
    excused: list[Damage]
    untested: list[str]  # classes too small to judge
    comparisons: list[Comparison]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def judge(
    evidence: Sequence[Evidence],
    *,
    old_classes: Collection[str],
    classes: Collection[str],
    vanished: Sequence[Damage],
    allow: Collection[str],
    force: bool,
) -> GateReport:
    found = list(vanished)
    overall: list[Damage] = []
    judged: set[str] = set()
    for part in evidence:
        newcomers = [pair for pair in part.answers if pair[0].label not in old_classes]
        hurt = list(damage.class_damage(part.trials))
        named = {(item.label, item.taken_by) for item in hurt}
        hurt += [d for d in damage.duplicate_classes(part.trials, newcomers) if (d.label, d.taken_by) not in named]
        found += _attributed(hurt, part)
        overall += _attributed(damage.overall_damage([t for t in part.trials if t.example.label not in allow]), part)
        sizes = Counter([trial.example.label for trial in part.trials] + [example.label for example, _ in newcomers])
        judged |= {label for label in classes if sizes[label] >= FEWEST_TO_JUDGE}
    counted = [item for item in found if item.label not in allow] + overall
    verdict: Verdict = "passed" if found or any(part.trials for part in evidence) else "no baseline"
    if counted:
        verdict = "forced" if force else "refused"
    return GateReport(
        verdict,
        counted,
        [item for item in found if item.label in allow],
        sorted(set(classes) - judged - {item.label for item in found}),
        [_compare(part, old_classes) for part in evidence if part.answers],
    )


def _attributed(found: Iterable[Damage], evidence: Evidence) -> list[Damage]:
    prefix = "Test set: " if evidence.name == "test" else ""
    return [replace(item, message=prefix + item.message) for item in found]


def _compare(evidence: Evidence, old_classes: Collection[str]) -> Comparison:
    trials = evidence.trials
    marked = [trial for trial in trials if trial.example.slots is not None]
    flips = [Flip(t.after.input, t.example.label, t.after.label, "label") for t in damage.lost(trials)]
    negative_flips = len(flips)
    flips += [
        Flip(t.after.input, t.example.label, t.after.label, "slots")
        for t in damage.lost(marked, damage.slots_are_right)
        if t.before.label == t.after.label == t.example.label
    ]
    new_classes: dict[str, list[bool]] = {}
    for example, answer in evidence.answers:
        if example.label is not None and example.label not in old_classes:
            new_classes.setdefault(example.label, []).append(answer.label == example.label)
    return Comparison(
        name=evidence.name,
        examples=len(evidence.answers),
        overall_accuracy=mean(damage.label_is_right(*pair) for pair in evidence.answers),
        overall_slot_f1=slot_f1(pair for pair in evidence.answers if pair[0].slots is not None),
        new_classes={label: mean(right) for label, right in sorted(new_classes.items())},
        compared=len(trials),
        accuracy=_accuracy(trials),
        slot_f1=Change(slot_f1((t.example, t.before) for t in marked), slot_f1((t.example, t.after) for t in marked)),
        recall={label: _accuracy(own) for label, own in damage.by_class(trials).items()},
        negative_flips=negative_flips,
        positive_flips=len(damage.gained(trials)),
        flips=flips[:_FLIPS_LISTED],
    )


def _accuracy(trials: Sequence[Trial]) -> Change:
    return Change(
        mean(damage.label_is_right(trial.example, trial.before) for trial in trials),
        mean(damage.label_is_right(trial.example, trial.after) for trial in trials),
    )
