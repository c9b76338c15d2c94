"""Compare a built release with the one that it would replace: gather the answers that the gate judges by."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from newleaf import progress
from newleaf.data import Example, Input
from newleaf.data.inputs import text_of
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.damage import Damage, vanished_class, vanished_slot
from newleaf.evaluation.evidence import Evidence, ExampleSet, Replayed, Standing, Strays
from newleaf.evaluation.gate import FEWEST_TO_JUDGE, judge
from newleaf.evaluation.gate_report import GateReport
from newleaf.evaluation.relabelling import Relabelled
from newleaf.evaluation.replay import shown_inputs
from newleaf.evaluation.trials import Trial, lost, slots_are_right
from newleaf.model import Prediction
from newleaf.parallel import one_blas_thread
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.plan import Plan
from newleaf.project.release.standing import Judged, judged_again, next_standing
from newleaf.store.examples import Entry, machine_made
from newleaf.store.standing import StandingAnswer


@dataclass(frozen=True)
class Compared:
    gate: GateReport
    standing: Sequence[StandingAnswer]  # for the next release to be judged against
    moved: Sequence[Sequence[Input]]  # the inputs that the report shows for each move of the traffic


@one_blas_thread()
def compare(plan: Plan, new: FittedRelease) -> Compared:
    progress.report("Checking the gate")
    old = plan.baseline
    if old and old.model.encoder.spec == new.model.encoder.spec:
        old = replace(old, source=new.source.read_by(old.model.preparer, old.trained_on))
    # The threshold from traffic may reject much that is like the examples, so the heads are judged without it.
    old_heads, new_heads = old and old.by_examples, new.by_examples
    sets = [_held_out(old, new), _test_set(old, new, plan.tests)]
    if old_heads is not old or new_heads is not new:
        by_examples = _held_out(old_heads, new_heads), _test_set(old_heads, new_heads, plan.tests)
        sets = [replace(shown, judging=other.trials) for shown, other in zip(sets, by_examples, strict=True)]
    judged, sizes = judged_again(plan, new_heads), Counter(example.label for example in (old.trained_on if old else ()))
    evidence = Evidence(
        old_classes=old.classes() if old else set(),
        classes=new.model.classes,
        sets=sets,
        standing=_standing(judged),
        vanished=_vanished(old, new, plan.tests) if old else [],
        relabelled=_relabelled(old, new) if old else [],
        sizes=sizes,
        dropped=set(sizes - Counter(example.label for example in new.trained_on)),
        taught={example.label for example in new.trained_on if example.traffic and example.reviewed},
        arrivals=_arrivals(old, new),
        embeddings=dict(zip(new.model.classes, new.model.heads.familiarity.by_class(), strict=True)),
        strays=_strays(plan, old, new),
        traffic=_replay(plan.state.traffic, plan.baseline, new) if plan.baseline else [],
        on_traffic=new.on_traffic(plan.state.traffic),
        is_self_trained=bool(new.self_labelled),
        changes_unknown=plan.changes_unknown,
    )
    gate = judge(evidence, plan.request.allow, plan.request.force)
    return Compared(gate, next_standing(plan, new_heads, judged, gate), shown_inputs(evidence.traffic))


def _held_out(old: FittedRelease | None, new: FittedRelease) -> ExampleSet:
    """Both releases' answers to the held-out examples.

    The old release's held-out examples judge under their old labels, also those that were relabelled or dropped.
    """
    if old is None:
        return ExampleSet("held out", [], [], new.held_out_answers(), [])
    folds = sorted(old.held_out_heads.keys() & new.held_out_heads.keys())
    trials, classes = [], {*new.model.classes, None}
    for fold in folds:
        earlier = [pair for pair in old.held_out_by_fold[fold] if pair[0].label in classes]
        later = new.unseen_answers([example for example, _ in earlier], fold)
        trials += [_trial(e, before, *later[e.input]) for e, before in earlier if e.input in later]
    # Gains on added examples could hide damage to the others, so they judge only a class that has no others.
    known, trial_counts = {entry.example.key for entry in old.entries}, Counter(trial.example.label for trial in trials)
    for fold in folds:
        pairs = [(e, a) for e, a in new.held_out_by_fold[fold] if e.label and trial_counts[e.label] < FEWEST_TO_JUDGE]
        trials += _trials(old, [(e, a) for e, a in pairs if e.key not in known], fold)
    return ExampleSet("held out", trials, trials, new.held_out_answers(), _served(old, new, trials))


def _trial(old: Example, before: Prediction, new: Example, after: Prediction) -> Trial:
    """Pair two answers to an example that may have been relabelled.

    A new label counts only if the old heads, which never saw the example, gave that label too.
    """
    return Trial(new if new.label in (old.label, before.label) else replace(new, label=old.label), before, after)


def _served(old: FittedRelease, new: FittedRelease, trials: Sequence[Trial]) -> list[Trial]:
    """The examples that held-out heads lost, as the served models answer them."""
    examples = list(dict.fromkeys(trial.example for trial in [*lost(trials), *lost(trials, slots_are_right)]))
    return list(map(Trial, examples, old.answers(examples), new.answers(examples)))


def _test_set(old: FittedRelease | None, new: FittedRelease, tests: Sequence[Example]) -> ExampleSet:
    answers = new.answered(new.new_to_encoder([example for example in tests if example.reviewed]))
    trials = _trials(old, answers, None) if old and answers else []
    return ExampleSet("test", trials, trials, answers, trials)


def _trials(old: FittedRelease, pairs: Sequence[Pair], fold: int | None) -> list[Trial]:
    """Add the old release's answer to each pair whose class it knows, and whose example it did not train on."""
    if not pairs:
        return []
    seen, classes = old.seen_by(fold), {*old.classes(fold), None}
    fair = set(old.new_to_encoder([e for e, _ in pairs if e.label in classes and e not in seen]))
    pairs = [(example, answer) for example, answer in pairs if example in fair]
    before = old.answers([example for example, _ in pairs], fold)
    return [Trial(example, earlier, answer) for (example, answer), earlier in zip(pairs, before, strict=True)]


def _standing(judged: Judged) -> Standing:
    since = {kept.label: kept.since for kept, _ in judged}
    return Standing([trial for _, trial in judged], [trial for kept, trial in judged if not kept.ceded], since)


def _vanished(old: FittedRelease, new: FittedRelease, tests: Sequence[Example]) -> list[Damage]:
    """The damage of each class and slot that is gone. A class that only the machine made may go, as in a merge."""
    former, of_machine = [*old.trained_on, *tests], machine_made([*old.entries, *map(Entry, tests)])
    classes = [
        vanished_class(label, new.labelled([example.input for example in former if example.label == label]))
        for label in sorted(old.classes() - set(new.model.classes) - of_machine)
    ]
    return classes + list(map(vanished_slot, sorted(old.slot_names - new.slot_names)))


def _relabelled(old: FittedRelease, new: FittedRelease) -> list[Relabelled]:
    """The reviewed examples whose label has changed. A label that the machine gave may be changed freely."""
    labelled = {(example.key, example.label) for example in new.trained_on}
    today = {example.key: example.label for example in new.trained_on}
    moved = [e for e in old.trained_on if e.reviewed and e.key in today and (e.key, e.label) not in labelled]
    guesses = {example.key: answer.best_guess for example, answer in old.held_out_answers()} if moved else {}
    return [Relabelled(example.label, today[example.key], guesses.get(example.key)) for example in moved]


def _arrivals(old: FittedRelease | None, new: FittedRelease) -> list[Pair]:
    """The examples that the old release did not have, with what it answers to them."""
    if not old or not old.entries:
        return []
    known = {entry.example.key for entry in old.entries}
    added = [example for example in new.trained_on if example.key not in known]
    return list(zip(added, old.labelled([example.input for example in added]), strict=True))


def _strays(plan: Plan, old: FittedRelease | None, new: FittedRelease) -> Strays:
    inputs, descent = new.model.encoder.strays(), plan.state.descent
    earlier = descent[-1].gate["strays"] if descent and not plan.request.baseline else None
    return Strays(old.labelled(inputs) if old else None, new.labelled(inputs), earlier and earlier["standing"])


def _replay(traffic: Collection[Input], old: FittedRelease, new: FittedRelease) -> list[Replayed]:
    """Both served models answer the traffic that neither has as an example."""
    inputs = new.unlearnt(old.unlearnt(traffic))
    reread = (new.model.preparer.rereads(text_of(given), old.model.preparer) for given in inputs)
    return list(map(Replayed, inputs, old.labelled(inputs), new.labelled(inputs), reread))
