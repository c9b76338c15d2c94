"""Compare a built release with the one that it would replace, on examples that neither trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from newleaf import progress
from newleaf.data import Example
from newleaf.evaluation.damage import Trial, vanished_class, vanished_slot
from newleaf.evaluation.gate import FEWEST_TO_JUDGE, Evidence, GateReport, judge
from newleaf.model import Prediction
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.plan import Plan


def compare(plan: Plan, new: FittedRelease) -> GateReport:
    progress.report("Checking the gate")
    old, tests = plan.baseline, plan.tests
    if old and old.model.encoder.spec == new.model.encoder.spec:
        old = replace(old, source=new.source)
    old_classes = sorted(old.classes()) if old else []
    former = [*(old.trained_on if old else []), *tests]
    vanished = [
        vanished_class(label, new.answers([example for example in former if example.label == label]))
        for label in old_classes
        if label not in new.model.classes
    ]
    vanished += map(vanished_slot, sorted(old.slot_names - new.slot_names) if old else [])
    return judge(
        [_held_out(old, new), _test_set(old, new, tests)],
        old_classes=set(old_classes),
        classes=new.model.classes,
        vanished=vanished,
        allow=plan.request.allow,
        force=plan.request.force,
    )


def _held_out(old: FittedRelease | None, new: FittedRelease) -> Evidence:
    trials, answers = [], []
    keys = {example.key for example in new.trained_on}
    for fold in new.held_out_heads:
        examples = new.held_out(fold)
        pairs = new.answered(examples, fold)
        answers += pairs
        if old and fold in old.held_out_heads:
            # What the new release no longer learns from still judges it, or a forgotten file would do no damage.
            seen, classes = new.seen_by(fold), new.classes()
            gone = [e for e in old.held_out(fold) if e.key not in keys and e.label in classes and e not in seen]
            gone = new.new_to_encoder(gone)
            pairs += new.answered(gone, fold)
            trials += _trials(old, pairs, fold)
    if old:
        # Gains on added examples could hide damage to the others, so they judge only a class that has no others.
        known = {entry.example.key for entry in old.entries}
        kept = Counter(trial.example.label for trial in trials if trial.example.key in known)
        trials = [t for t in trials if t.example.key in known or kept[t.example.label] < FEWEST_TO_JUDGE]
    return Evidence("held out", trials, answers)


def _test_set(old: FittedRelease | None, new: FittedRelease, tests: Sequence[Example]) -> Evidence:
    examples = new.new_to_encoder([example for example in tests if example.label is not None and example.reviewed])
    answers = new.answered(examples)
    return Evidence("test", _trials(old, answers, None) if old and answers else [], answers)


def _trials(old: FittedRelease, pairs: Sequence[tuple[Example, Prediction]], fold: int | None) -> list[Trial]:
    """The old side answers too, where it knows the class and did not train on the example."""
    seen, classes = old.seen_by(fold), old.classes(fold)
    fair = set(old.new_to_encoder([e for e, _ in pairs if e.label in classes and e not in seen]))
    pairs = [(example, answer) for example, answer in pairs if example in fair]
    before = old.answers([example for example, _ in pairs], fold)
    return [Trial(example, earlier, answer) for (example, answer), earlier in zip(pairs, before, strict=True)]
