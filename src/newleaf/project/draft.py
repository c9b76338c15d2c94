"""The next release, from the project's state to the transaction that records it."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from newleaf import progress
from newleaf.checking.notes import few_groups, label_slips, oddities
from newleaf.data import Example, Image, Term
from newleaf.data.inputs import check_kind
from newleaf.data.recordings import timestamp
from newleaf.data.text import excerpt, listing
from newleaf.errors import NewleafError
from newleaf.evaluation.gate import GateReport
from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.parallel import one_blas_thread
from newleaf.project import encoders, fitting, merging
from newleaf.project.judging import Contender, run_gate
from newleaf.project.tuning import TuningReport, tune_encoder
from newleaf.project.workbench import Workbench, check_one_kind
from newleaf.store import examples as example_store
from newleaf.store import inbox, releases
from newleaf.store.cache import keep_only
from newleaf.store.database import Database
from newleaf.store.examples import Entry
from newleaf.store.settings import RECORDING, Settings, read_settings, write_settings
from newleaf.training.extra import require_torch
from newleaf.training.fit import Lineage
from newleaf.training.folds import IN_NO_TWIN
from newleaf.tuning.options import Tuning


@dataclass(frozen=True)
class Request:
    """What the commands that make a release have in common."""

    allow: Collection[str]
    force: bool
    promote: bool
    examples: Sequence[Example] = ()
    terms: Sequence[Term] = ()
    tests: Sequence[Example] | None = None  # None keeps the remembered test set
    unknowns: dict[str, Any] = field(default_factory=dict)  # settings of what unknown means; None keeps one
    tuning: Tuning | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    """The release that was made. A grow with nothing to add makes none: it names the live one, with no gate."""

    release: int
    live: bool
    gate: GateReport | None
    examples: int
    classes: int
    changes: merging.Changes
    notes: list[str]
    tuning: TuningReport | None = None

    @property
    def refused(self) -> bool:
        return self.gate is not None and self.gate.verdict == "refused"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Draft:
    def __init__(self, database: Database, request: Request, **settings: Any) -> None:
        self.database, self.request, self.notes = database, request, list(request.notes)
        self.settings = read_settings(database.folder).changed(**request.unknowns, **settings)
        self.live: Contender | None = None
        self.live_unknowns = unknowns = Settings.meaning_of_unknown(self.settings.model_dump())
        self.renamed, self.removed, self.stale = dict[str, str](), list[str](), False
        with database.transaction() as db:
            self.number = releases.next_number(db)
            self.pending, self.remembered = example_store.pending(db), example_store.tests(db)
            self.descent = releases.descent(db, number := releases.live(db))
            self.tests_descent = releases.descent(db, example_store.tests_given_with(db) or None)
            if number is not None:
                self.live, self.stale = Contender.stored(database, db, number), releases.is_stale(db, number)
                self.live_unknowns = Settings.meaning_of_unknown(self.descent[-1].settings)
            first = self.live.model if self.live else releases.load_model(database, db, 1) if self.number > 1 else None
            if first is None and (held := inbox.any_input(db)):
                inputs = (example.input for example in request.examples)
                check_kind(inputs, takes_images=isinstance(held, Image), whose="This project, by its inbox,")
        check_one_kind([*request.examples, *(request.tests or ())], first)
        self.earlier = list(self.live.entries) if self.live else []
        self.terms = self.earlier_terms = list(self.live.model.lexicon.terms) if self.live else []
        new_tests = request.tests is not None and set(request.tests) != set(self._remembered_tests(self.earlier))
        self.has_new_conditions = new_tests or self.live_unknowns != unknowns or self.stale

    def set_entries(self, entries: Sequence[Entry], opponent: Contender | None) -> None:
        if opponent and opponent.entries:  # a class whose last example was erased has gone on purpose
            emptied = set(opponent.model.classes) - {entry.example.label for entry in self.earlier}
            opponent = replace(opponent, removed={*opponent.removed, *emptied})
        given, self.opponent = self.request.tests, opponent
        self.tests = self._remembered_tests(entries) if given is None else sorted(set(given), key=lambda e: e.line)
        self.entries = merging.place(entries, self.earlier, self.tests)
        self.trained_on = example_store.trained_on(self.entries)
        if withheld := len(self.entries) - len(self.trained_on):
            self.notes.append(
                f"{withheld:,} examples share an input or group with the test set, so are not trained on."
            )
        if all(example.label is None for example in self.trained_on):
            cause = "is in the test set" if withheld else "has a label"
            raise NewleafError(f"There is nothing to learn: {'every' if withheld else 'no'} example {cause}.")
        names = {*self.opponent.classes(), *self.opponent.slot_names} if self.opponent else set()
        if self.opponent and (strangers := [label for label in self.request.allow if label not in names]):
            raise NewleafError(f"--allow names {strangers[0]!r}, which is no class or slot of the old release.")
        self.notes += oddities(self.request.examples or [entry.example for entry in self.pending])
        self.notes += label_slips(self.trained_on, self.tests) + few_groups(self.trained_on)
        if self.live is None and any(example.slots for example in self.trained_on):
            require_torch()  # before minutes of encoding

    def warm_start(self, choice: encoders.Choice) -> Lineage | None:
        """What of the live release may be built on. No head may remember what will judge it, or what was erased."""
        live, in_tests = self.live, merging.Overlap(self.tests)
        if not live or self.stale or choice.encoder.spec != live.model.encoder.spec:
            return None
        if any(example in in_tests for example in live.trained_on):
            return None
        folds = {entry.example.key: entry.fold for entry in live.entries}
        moved = any(e.fold not in (folds.get(e.example.key, e.fold), IN_NO_TWIN) for e in self.entries)
        return Lineage(live.model.heads, {} if moved else live.twins, None if self.request.tuning else live.trained_on)

    def nothing_to_do(self, live: Contender) -> Outcome:
        changes = merging.compare(self.earlier, self.earlier)
        return Outcome(live.model.release, True, None, len(self.earlier), len(live.model.classes), changes, self.notes)

    def release(
        self,
        command: str,
        choice: encoders.Choice,
        parent: Lineage | None,
        pending: list[Entry],
        new: Contender | None = None,
    ) -> Outcome:
        """Fit the model, unless it is given, and judge and store it."""
        request, tuning = self.request, None
        if request.tuning and not choice.encoder.spec.is_neural:
            raise NewleafError("This project has no neural encoder to tune. Choose one with train --encoder auto.")
        if request.tuning:
            choice, tuning = tune_encoder(self.database, choice, self.entries, self.tests, request.tuning)
            keep_only(self.database.cache, [choice.encoder, *([self.live.model.encoder] if self.live else [])])
        bench, rule_for = Workbench(choice.encoder, self.database.cache, choice.settings), partial(self._rule, command)
        with one_blas_thread():
            new = new or fitting.fit(bench, self.entries, self.terms, self.number, parent=parent, rule_for=rule_for)
            gate = run_gate(self.opponent, new, self.tests, request.allow, request.force)
        if seen := len(self.tests) - len(new.new_to_encoder(self.tests)):
            self.notes.append(
                f"The encoder was tuned on {seen:,} of the test examples, so they do not judge the gate. "
                "train --tune makes an encoder that has not seen them."
            )
        if silenced := new.model.lexicon.silenced(new.model.heads.trust):
            named = listing([f"{excerpt(term.text)} ({term.slot})" for term in silenced])
            self.notes.append(f"The examples mostly leave these terms' matches unmarked, so they are off: {named}.")
        refused = gate.verdict == "refused"
        if refused and self.settings.reject_share > self.live_unknowns["reject_share"]:
            self.notes.append("A higher reject_share turns right answers into unknown. If you mean that, pass --force.")
        if self.opponent and gate.verdict == "no baseline":
            self.notes.append(
                "The gate had no reviewed example that both releases held out: the reviewed ones are too few, or in "
                "too few groups, or were regrouped. A regression set, given with --test, is always compared."
            )
        changes = self._changes()
        goes_live = request.promote and not refused
        counts = len(self.entries), len(new.model.classes)
        spec = choice.encoder.spec
        used = choice.settings.model_dump(exclude={"revisions", *RECORDING})
        used.update(encoder=spec.name, revision=spec.revision)
        used.update(tuned_from=spec.tuned_from, tuning=tuning and asdict(tuning))
        parent_number = self.live.model.release if self.live else None
        record = releases.Release(
            self.number,
            parent_number,
            timestamp(),
            command,
            bool(parent),
            *counts,
            asdict(changes),
            used,
            gate.to_dict(),
        )
        progress.report("Saving")
        releases.write_files(self.database, new.model, new.twins)
        if not refused:
            write_settings(self.database.folder, choice.settings)
        with self.database.change() as db:
            releases.add(db, record, choice.encoder)
            example_store.add_to_release(db, self.number, self.entries, parent_number, self.earlier)
            if request.tests is not None and not (refused and self.remembered):  # a wrong test file may be at fault
                example_store.set_tests(db, self.tests, self.number)
            example_store.set_pending(db, pending)
            if goes_live:
                releases.make_live(db, self.number)
        return Outcome(self.number, goes_live, gate, *counts, changes, [*choice.notes, *self.notes], tuning)

    def _changes(self) -> merging.Changes:
        changes = merging.compare(self.earlier, self.entries)
        return replace(
            changes,
            new_classes=[label for label in changes.new_classes if label not in self.renamed.values()],
            new_terms=len(set(self.terms) - set(self.earlier_terms)),
            renamed=self.renamed,
            removed=self.removed,
        )

    def _remembered_tests(self, entries: Sequence[Entry]) -> list[Example]:
        """They are stored as given, and follow renames and removals here, so that a rollback undoes that too."""
        undone = [own for own in self.tests_descent[::-1] if own not in self.descent and own.command == "rename"]
        steps = [({new: old for old, new in own.changes["renamed"].items()}, list[str]()) for own in undone]
        steps += [
            (own.changes["renamed"], own.changes["removed"]) for own in self.descent if own not in self.tests_descent
        ]
        return merging.follow(
            self.remembered, [*steps, (self.renamed, self.removed)], {e.example.label for e in entries}
        )

    def _rule(self, command: str, accuracy: float) -> ConfidenceRule:
        """Rounds count from the last train, and a round is a grow that adds a class."""
        if not (command != "train" and self.live and (before := self.live.model.calibration.rule)):
            return ConfidenceRule(accuracy, self.settings.increment)
        rule = replace(before, increment=self.settings.increment)
        return rule.next_round() if self._changes().new_classes else rule
