"""Commit a built release: write its files aside, and then record it in one transaction."""

from dataclasses import asdict, dataclass
from typing import Any

from newleaf import progress
from newleaf.data.recordings import timestamp
from newleaf.evaluation.gate import GateReport
from newleaf.project.release.build import Built
from newleaf.project.release.changes import Changes
from newleaf.project.release.plan import Plan
from newleaf.project.release.tune import TuningReport
from newleaf.settings import RECORDING, write_settings
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database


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

    @property
    def refused(self) -> bool:
        return self.gate is not None and self.gate.verdict == "refused"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def commit(database: Database, plan: Plan, built: Built, gate: GateReport) -> Outcome:
    state, record, refused = plan.state, _record(plan, built, gate), gate.verdict == "refused"
    number, goes_live = record.release, plan.request.promote and not refused
    progress.report("Saving")
    releases.write_files(database, built.release.model, built.release.held_out_heads)
    if not refused:
        write_settings(database.folder, built.choice.settings)
    with database.change() as db:
        releases.add(db, record, built.choice.encoder)
        example_store.add_to_release(db, number, plan.entries, record.parent, state.entries)
        if plan.request.tests is not None and not (refused and state.tests):  # a wrong test file may be at fault
            example_store.set_tests(db, plan.tests, number)
        example_store.set_pending(db, plan.pending)
        if goes_live:
            releases.make_live(db, number)
    notes = [*built.choice.notes, *plan.notes, *built.notes, *_notes(plan, gate)]
    return Outcome(number, goes_live, gate, record.examples, record.classes, plan.changes, notes, built.tuning)


def _record(plan: Plan, built: Built, gate: GateReport) -> releases.Release:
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
    )


def _notes(plan: Plan, gate: GateReport) -> list[str]:
    descent = plan.state.descent
    if gate.verdict == "refused" and descent and plan.settings.reject_share > descent[-1].settings["reject_share"]:
        return ["A higher reject_share turns right answers into unknown. If you mean that, pass --force."]
    if plan.baseline and gate.verdict == "no baseline":
        return [
            "The gate had no reviewed example that both releases held out: the reviewed ones are too few, or in "
            "too few groups, or were regrouped. A regression set, given with --test, is always compared."
        ]
    return []
