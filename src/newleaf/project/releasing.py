"""Train and grow: from examples to a stored release that has met the gate."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from newleaf import progress
from newleaf.data import Example, Image
from newleaf.data.checks import find_label_slips, find_oddities
from newleaf.data.inputs import check_kind, name_of
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError
from newleaf.evaluation.gate import GateReport
from newleaf.model import Model
from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.project import encoders, merging
from newleaf.project.judging import Contender, run_gate
from newleaf.project.tuning import TuningReport, tune_encoder
from newleaf.store import examples as example_store
from newleaf.store import inbox, releases
from newleaf.store.cache import cached_features, keep_only
from newleaf.store.database import Database
from newleaf.store.examples import Entry
from newleaf.store.settings import Settings, read_settings, write_settings
from newleaf.training.extra import require_torch
from newleaf.training.fit import Job, Lineage, fit_release
from newleaf.training.folds import IN_NO_TWIN
from newleaf.training.probes import Probes, probe_inputs
from newleaf.tuning.options import Tuning


@dataclass(frozen=True)
class Request:
    """What train and grow have in common."""

    examples: list[Example]
    tests: list[Example] | None  # None keeps the remembered test set
    unknowns: dict[str, Any]  # settings of what unknown means; None keeps one
    allow: Collection[str]
    force: bool
    promote: bool
    tuning: Tuning | None
    notes: list[str]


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


def train(
    database: Database, request: Request, encoder: str | None, seed: int | None, baseline: Model | None
) -> Outcome:
    with database.writing(create=True):
        named = encoder and encoders.setting_for(encoder, database.folder)
        draft = _Draft(database, request, encoder=named, seed=seed)
        if baseline and not draft.tests:
            raise NewleafError("A baseline is compared on a test set. Name one with --test.")
        if baseline and not any(test.reviewed and test.label in baseline.classes for test in draft.tests):
            raise NewleafError("No test example has a label that the baseline knows, so nothing can be compared.")
        in_files = {example.key for example in request.examples}
        dropped = [e for e in [*draft.earlier, *draft.pending] if e.candidate and e.example.key not in in_files]
        if dropped and not request.force:
            raise NewleafError(
                f"{len(dropped):,} examples that were accepted in this project are not in these files, such as "
                f"{excerpt(name_of(dropped[0].example.input))}. Write them out with newleaf convert --new and "
                "train on that file too, or pass --force to train without them."
            )
        draft.set_entries(merging.distinct(map(Entry, request.examples)), baseline)
        choice = encoders.choose_for_train(database, draft.settings, draft.trained_on)
        if draft.live and not (request.tuning or encoder):
            choice = encoders.keeping_tuned(choice, draft.live.model.encoder)
        if still_pending := [entry for entry in draft.pending if entry.example.key not in in_files]:
            draft.notes.append(f"{len(still_pending):,} accepted or restored examples still wait for the next grow.")
        return draft.release("train", choice, None, still_pending)


def grow(database: Database, request: Request) -> Outcome:
    with database.writing():
        draft = _Draft(database, request)
        if (live := draft.live) is None:
            raise NewleafError("No release is live, so there is nothing to grow. Run newleaf train first.")
        incoming = merging.merge(draft.pending, list(map(Entry, request.examples)))
        draft.set_entries(merging.merge(draft.earlier, incoming), None)
        if draft.entries == draft.earlier and not draft.has_new_terms and not request.tuning:
            with database.transaction() as db:
                example_store.set_pending(db, [])
            changes = merging.compare(draft.earlier, draft.entries)
            return Outcome(
                live.model.release, True, None, len(draft.entries), len(live.model.classes), changes, draft.notes
            )
        added = [entry.example for entry in incoming]
        choice = encoders.choose_for_grow(database, draft.settings, live.model.encoder, draft.trained_on, added)
        return draft.release("grow", choice, _warm_start(live, draft, choice), [])


def _check_one_kind(examples: Sequence[Example], model: Model | None) -> None:
    inputs = [example.input for example in examples]
    if model:
        check_kind(inputs, takes_images=model.takes_images, whose="This project")
    elif inputs:
        whose = f"A project has one kind of input. From {examples[0].source}, this one"
        check_kind(inputs, takes_images=isinstance(inputs[0], Image), whose=whose)


def _warm_start(live: Contender, draft: "_Draft", choice: encoders.Choice) -> Lineage | None:
    """What of the live release may be built on. No head may remember examples that will judge it."""
    in_tests = merging.Overlap(draft.tests)
    if choice.encoder.spec != live.model.encoder.spec or any(example in in_tests for example in live.trained_on):
        return None
    folds = {entry.example.key: entry.fold for entry in live.entries}
    moved = any(e.fold not in (folds.get(e.example.key, e.fold), IN_NO_TWIN) for e in draft.entries)
    return Lineage(live.model.heads, {} if moved else live.twins, None if draft.request.tuning else live.trained_on)


class _Draft:
    """The next release, from the project's state to the transaction that records it."""

    def __init__(self, database: Database, request: Request, **settings: Any) -> None:
        self.database, self.request, self.notes = database, request, list(request.notes)
        self.settings = read_settings(database.folder).changed(**request.unknowns, **settings)
        self.live: Contender | None = None
        self.live_unknowns = unknowns = Settings.meaning_of_unknown(self.settings.model_dump())
        with database.transaction() as db:
            self.number = releases.next_number(db)
            self.pending, self.remembered = example_store.pending(db), example_store.tests(db)
            if (number := releases.live(db)) is not None:
                model, twins = releases.load_model(database, db, number), releases.load_twins(database, number)
                self.live = Contender(model, twins, example_store.of_release(db, number), database.cache)
                self.live_unknowns = Settings.meaning_of_unknown(releases.find(db, number).settings)
            first = self.live.model if self.live else releases.load_model(database, db, 1) if self.number > 1 else None
        _check_one_kind([*request.examples, *(request.tests or ())], first)
        self.earlier = list(self.live.entries) if self.live else []
        self.tests = self.remembered if request.tests is None else sorted(set(request.tests), key=lambda e: e.line)
        self.has_new_terms = set(self.tests) != set(self.remembered) or self.live_unknowns != unknowns

    def set_entries(self, entries: Sequence[Entry], baseline: Model | None) -> None:
        self.opponent = Contender(baseline, {}, [], None) if baseline else self.live
        self.entries = merging.place(entries, self.earlier, self.tests)
        self.trained_on = example_store.trained_on(self.entries)
        if withheld := len(self.entries) - len(self.trained_on):
            self.notes.append(
                f"{withheld:,} examples share an input or group with the test set, so are not trained on."
            )
        if all(example.label is None for example in self.trained_on):
            cause = "is in the test set" if withheld else "has a label"
            raise NewleafError(f"There is nothing to learn: {'every' if withheld else 'no'} example {cause}.")
        names = {*self.opponent.model.classes, *self.opponent.slot_names} if self.opponent else set()
        if self.opponent and (strangers := [label for label in self.request.allow if label not in names]):
            raise NewleafError(f"--allow names {strangers[0]!r}, which is no class or slot of the old release.")
        self.notes += find_oddities(self.request.examples or [entry.example for entry in self.pending])
        self.notes += find_label_slips(self.trained_on, self.tests)
        if self.live is None and any(example.slots for example in self.trained_on):
            require_torch()  # before minutes of encoding

    def release(self, command: str, choice: encoders.Choice, parent: Lineage | None, pending: list[Entry]) -> Outcome:
        request, tuning = self.request, None
        if request.tuning:
            choice, tuning = tune_encoder(self.database, choice, self.entries, self.tests, request.tuning)
            keep_only(self.database.cache, [choice.encoder, *([self.live.model.encoder] if self.live else [])])
        new = self._fit(choice, parent, grown=command == "grow")
        if seen := len(self.tests) - len(new.new_to_encoder(self.tests)):
            self.notes.append(
                f"The encoder was tuned on {seen:,} of the test examples, so they do not judge the gate. "
                "train --tune makes an encoder that has not seen them."
            )
        gate = run_gate(self.opponent, new, self.tests, request.allow, request.force)
        refused = gate.verdict == "refused"
        if refused and self.settings.reject_share > self.live_unknowns["reject_share"]:
            self.notes.append("A higher reject_share turns right answers into unknown. If you mean that, pass --force.")
        if self.opponent and gate.verdict == "no baseline":
            self.notes.append(
                "The gate had no reviewed example that both releases held out: the examples are too few, or in too "
                "few groups, or were regrouped. A regression set, given with --test, is always compared."
            )
        changes = merging.compare(self.earlier, self.entries)
        goes_live = request.promote and not refused
        counts = len(self.entries), len(new.model.classes)
        spec = choice.encoder.spec
        used = {**choice.settings.model_dump(exclude={"revisions"}), "encoder": spec.name, "revision": spec.revision}
        used.update(tuned_from=spec.tuned_from, tuning=tuning and asdict(tuning))
        parent_number = self.live.model.release if self.live else None
        record = releases.Release(
            self.number, parent_number, inbox.now(), command, *counts, asdict(changes), used, gate.to_dict()
        )
        progress.report("Saving")
        releases.write_files(self.database, new.model, new.twins)
        if not refused:
            write_settings(self.database.folder, choice.settings)
        with self.database.transaction() as db:
            releases.add(db, record, choice.encoder)
            example_store.add_to_release(db, self.number, self.entries)
            if not (refused and self.remembered):  # the refusal may be the fault of a wrong test file
                example_store.set_tests(db, self.tests)
            example_store.set_pending(db, pending)
            if goes_live:
                releases.make_live(db, self.number)
        return Outcome(self.number, goes_live, gate, *counts, changes, [*choice.notes, *self.notes], tuning)

    def _fit(self, choice: encoders.Choice, parent: Lineage | None, *, grown: bool) -> Contender:
        cache, encoder, settings = self.database.cache, choice.encoder, choice.settings
        with_tokens = any(example.slots for example in self.trained_on)
        tuned_on = merging.TunedOn(encoder, self.entries)
        job = Job(
            self.trained_on,
            [entry.fold for entry in self.entries if not entry.withheld],
            {example for example in self.trained_on if example in tuned_on},
            cached_features(cache, encoder, [example.input for example in self.trained_on], with_tokens=with_tokens),
            Probes(cached_features(cache, encoder, probe_inputs(encoder), with_tokens=False)),
            settings.seed,
            settings.reject_share,
            partial(self._rule, grown) if settings.unknown_rule == "cct" else None,
        )
        model, twins = fit_release(job, encoder, parent, self.number)
        return Contender(model, twins, self.entries, cache)

    def _rule(self, grown: bool, accuracy: float) -> ConfidenceRule:
        """Rounds count from the last train, and a round is a grow that adds a class."""
        if not (grown and self.live and (before := self.live.model.calibration.rule)):
            return ConfidenceRule(accuracy, self.settings.increment)
        rule = replace(before, increment=self.settings.increment)
        return rule.next_round() if merging.compare(self.earlier, self.entries).new_classes else rule
