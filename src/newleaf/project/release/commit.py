"""Commit a built release: write its files aside, and then record it in one transaction."""

from dataclasses import asdict, dataclass
from typing import Any

from newleaf import progress
from newleaf.data.notebook import displayed
from newleaf.data.recordings import timestamp
from newleaf.evaluation.gate import UNKNOWN
from newleaf.evaluation.gate_report import GateReport
from newleaf.project.inbox.refresh import answered_anew, refresh
from newleaf.project.release.build import Built
from newleaf.project.release.changes import Changes
from newleaf.project.release.compare import Compared
from newleaf.project.release.plan import Plan
from newleaf.project.release.renames import Step, with_todays_labels
from newleaf.project.release.tune import TuningReport
from newleaf.project.release.unattended import reopen_returned
from newleaf.settings import RECORDING, write_settings
from newleaf.store import candidates, releases, self_labelled, standing
from newleaf.store import examples as example_store
from newleaf.store.database import Database

_FEW_ANSWERED = 0.1  # if a smaller share of the traffic gets a class, a note says so


@displayed(
    "release live gate.verdict examples classes",
    "changes.new_classes",
    "gate.damage: message",
    "gate.comparisons: name examples overall_accuracy accuracy.before accuracy.after",
    "notes",
)
@dataclass(frozen=True)
class Outcome:
    """The release that was made. A grow with nothing to add makes none: it names the live one, with no gate."""

    release: int
    live: bool
    gate: GateReport | None
    examples: int
    classes: int
    changes: Changes
    notes: list[str]
    tuning: TuningReport | None = None
    self_labelled: int = 0  # how many inputs of the inbox it learnt from under its own labels

    @property
    def refused(self) -> bool:
        return self.gate is not None and self.gate.verdict == "refused"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def commit(database: Database, plan: Plan, built: Built, compared: Compared) -> Outcome:
    state, gate = plan.state, compared.gate
    refused = gate.verdict == "refused"
    goes_live = plan.request.promote and not refused
    number, record = state.next_number, _record(plan, built, gate, goes_live)
    progress.report("Saving")
    taught = plan.arriving or plan.request.examples if goes_live else ()
    now_answered = answered_anew(database, built.release, {example.label for example in taught})
    # Only a warm start may patch: any other must hold nothing of heads that learnt from what was erased.
    grown_from = (state.live.model.heads, state.live.held_out_heads) if state.live and built.warm_start else None
    releases.write_files(database, built.release.model, built.release.held_out_heads, record.parent, grown_from)
    with database.change() as db:
        releases.add(db, record, built.choice.encoder)
        releases.add_moved(db, number, compared.moved)
        example_store.add_to_release(db, number, plan.entries, record.parent, state.entries)
        self_labelled.add(db, number, built.release.self_labelled)
        standing.add(db, number, compared.standing)
        if plan.request.tests is not None and not (refused and state.tests):  # a wrong test file may be at fault
            example_store.set_tests(db, plan.tests, number)
        example_store.replace_pending(db, state.pending, plan.pending)
        reopen_returned(db, plan)
        if goes_live:
            if renamed := plan.changes.renamed:  # someone may have used an old name meanwhile
                pending = example_store.pending(db)
                example_store.replace_pending(db, pending, with_todays_labels(pending, [Step(renamed)], set()))
            releases.make_live(db, number)
            for pair in now_answered.items():
                candidates.put(db, *pair)
            refresh(db, renamed, taught, live_changed=True)
            write_settings(database.folder, built.choice.settings)  # last, so that a fault before it changes none
    notes = [*built.choice.notes, *plan.notes, *built.notes, *_notes(plan, gate)]
    counts = record.examples, record.classes
    return Outcome(number, goes_live, gate, *counts, plan.changes, notes, built.tuning, record.self_labelled)


def _record(plan: Plan, built: Built, gate: GateReport, goes_live: bool) -> releases.Release:
    spec, live = built.choice.encoder.spec, plan.state.live
    settings = built.choice.settings.model_dump(exclude={"revisions", *RECORDING})
    settings.update(encoder=spec.name, revision=spec.revision)
    settings.update(tuned_from=spec.tuned_from, tuning=built.tuning and asdict(built.tuning))
    return releases.Release(
        release=plan.state.next_number,
        parent=live.model.release if live else None,
        created=timestamp(),
        command=plan.command,
        warm_start=built.warm_start,
        examples=len(plan.entries),
        classes=len(built.release.model.classes),
        changes=asdict(plan.changes),
        settings=settings,
        gate=gate.to_dict(),
        self_labelled=len(built.release.self_labelled),
        unsaved_settings={} if goes_live else built.choice.settings.differences(plan.state.settings),
    )


def _notes(plan: Plan, gate: GateReport) -> list[str]:
    if gate.verdict == "refused" and plan.changes_unknown:
        return [_trade(gate)]
    if gate.on_traffic and gate.on_traffic.answered < _FEW_ANSWERED:
        return [f"Only {gate.on_traffic.answered:.0%} of the traffic gets a class. Ask for less, or label more of it."]
    if plan.baseline and gate.verdict == "no baseline":
        return [
            "The gate had no reviewed example that both releases held out: the reviewed ones are too few, or in "
            "too few groups, or were regrouped. A regression set, given with --test, is always compared."
        ]
    return []


def _trade(gate: GateReport) -> str:
    """What another unknown threshold costs and gains, and how to accept that."""
    effects = [f"catches {gate.strays.after:.1%} of the built-in strays, against {gate.strays.before or 0:.1%}"]
    if rejected := next((c.in_scope_rejected for c in gate.comparisons if c.compared), None):
        effects.insert(0, f"calls {rejected.after:.1%} of in-scope examples unknown, against {rejected.before:.1%}")
    option = f"--allow {UNKNOWN}" if gate.remedy == [UNKNOWN] else "--force"
    return f"The new threshold {', and '.join(effects)}. To accept that trade, repeat the command with {option}."
