"""The standing reference, against which small losses add up. Each release carries it on from the one before."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from newleaf.data import Slot
from newleaf.evaluation.gate import UNKNOWN
from newleaf.evaluation.gate_report import GateReport
from newleaf.evaluation.metrics import KeptAnswer
from newleaf.evaluation.trials import Trial, gained, lost
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.plan import Plan
from newleaf.store.standing import StandingAnswer

Judged = list[tuple[StandingAnswer, Trial]]
# A class sets itself a new reference when it holds out this many times as many examples with no net loss,
_MORE_EXAMPLES = 1.5
# or when its net gain is at least this share of the answers in its reference, and at least this many.
_BETTER, _FEWEST_GAINED = 0.1, 3


def standing_of(release: FittedRelease) -> list[StandingAnswer]:
    """A reference that starts at this release."""
    return [
        StandingAnswer(
            example,
            example.label,
            fold,
            release.model.release,
            answer.label == example.label,
            answer.best_guess == example.label,
            tuple(Slot(slot.name, slot.start, slot.end, None, slot.role, slot.group) for slot in answer.slots),
        )
        for fold, pairs in release.held_out_by_fold.items()
        for example, answer in pairs
    ]


def judged_again(plan: Plan, new: FittedRelease) -> Judged:
    """Each answer of the live release's reference, under today's class names, beside the new held-out heads' answer."""
    live, changes = plan.state.live, plan.changes
    if live is None or plan.request.baseline:
        return []
    by_fold, classes = defaultdict(list), {*new.model.classes, None}
    for kept in plan.state.standing or standing_of(live.by_examples):  # format 1 kept none
        label = kept.label and changes.renamed.get(kept.label, kept.label)
        if label in classes:
            by_fold[kept.fold].append(kept if label == kept.label else replace(kept, label=label))
    judged = []
    for fold in by_fold.keys() & new.held_out_heads.keys():
        pairs = new.unseen_answers([kept.example for kept in by_fold[fold]], fold)
        for kept in by_fold[fold]:
            if pair := pairs.get(kept.example.input):
                example, answer = pair
                was_taken = kept.answer_right and answer.label in changes.new_classes and kept.label is not None
                example = example if example.label == kept.label else replace(example, label=kept.label)
                judged.append(
                    (replace(kept, ceded=True) if was_taken else kept, Trial(example, _as_answer(kept), answer))
                )
    return judged


def next_standing(plan: Plan, new: FittedRelease, judged: Judged, gate: GateReport) -> list[StandingAnswer]:
    """The reference that the next release will be judged against.

    A class's reference starts again when damage to it is accepted, or when it has grown or improved with no loss.
    """
    fresh = standing_of(new)
    if gate.verdict != "passed" or (UNKNOWN in plan.request.allow and plan.changes_unknown):
        return fresh  # such a release goes live only if a person accepts it as it is
    merged = plan.changes.renamed.values() if plan.command == "merge" else ()
    accepted = {*plan.request.allow, *merged, *([None] if UNKNOWN in plan.request.allow else [])}
    unchanged = _unchanged(judged, Counter(answer.label for answer in fresh), accepted)
    return [kept for kept, _ in judged if kept.label in unchanged] + [a for a in fresh if a.label not in unchanged]


def _unchanged(judged: Judged, sizes: Mapping[str | None, int], accepted: Collection[str | None]) -> set[str | None]:
    """The classes that keep their reference."""
    trials, keeping = defaultdict(list), set()
    for kept, trial in judged:
        trials[kept.label].append(trial)
    for label, of_class in trials.items():
        gain = len(gained(of_class)) - len(lost(of_class))
        has_grown = gain >= 0 and sizes[label] >= _MORE_EXAMPLES * len(of_class)
        if not (label in accepted or has_grown or gain >= max(_FEWEST_GAINED, _BETTER * len(of_class))):
            keeping.add(label)
    return keeping


def _as_answer(kept: StandingAnswer) -> KeptAnswer:
    """A reference's answer as a trial takes it. A wrong label is not stored, so the empty name stands in for it."""
    return KeptAnswer(kept.label if kept.answer_right else "", kept.label if kept.guess_right else "", kept.slots)
