"""Discover: add traffic to the inbox, and replace the candidates that were proposed from it."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath
from sqlite3 import Connection
from typing import Any

from newleaf.data import Example, FilePath, Image, Input, read_inputs
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.image import identify
from newleaf.data.inputs import (
    Given,
    check_kind,
    checked_input,
    for_model,
    is_empty,
    key_of,
    name_of,
    path_of,
    record_of,
    storable,
)
from newleaf.data.language import foreign_share
from newleaf.data.masking import Masker
from newleaf.data.read import inputs_of
from newleaf.data.recordings import Sighting, read_recording, recordings_at, timestamp
from newleaf.data.text import excerpt
from newleaf.discovery.groups import FEWEST_MEMBERS, MAX_CLUSTERED
from newleaf.discovery.trend import trend
from newleaf.errors import NewleafError
from newleaf.files import draft_folder
from newleaf.model import Model
from newleaf.parallel import one_blas_thread
from newleaf.project import encoders, recording, review
from newleaf.project.filling import fill_slots
from newleaf.project.proposing import Method, survey
from newleaf.project.review import Candidate
from newleaf.project.workbench import Workbench
from newleaf.store import candidates, inbox, releases
from newleaf.store import examples as example_store
from newleaf.store.candidates import Stored
from newleaf.store.database import Database
from newleaf.store.settings import read_settings, write_settings

Traffic = FilePath | Iterable[Given]
_REPEATED_LISTED, _SIGNATURES_LISTED = 10, 3


@dataclass(frozen=True)
class Repeated:
    input: str
    frequency: int


@dataclass(frozen=True)
class Discovery:
    candidates: list[Candidate]
    corrections: list[Candidate]  # from the feedback endpoint; only a person accepts them
    accepted: bool
    inbox: int  # distinct inputs that are not yet examples
    unknown: int
    repeated: list[Repeated]  # unknown inputs that came more than once and are in no candidate
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class Arrivals:
    """Traffic that has been read, and is not yet stored."""

    sources: dict[str, int]  # all that were ever read: the same file given twice is not twice the traffic
    images: bool | None = None  # None until a project with no release has seen an input
    given: Counter[Input] = field(default_factory=Counter)  # 0 if counted before, so that a new path is still learnt
    recorded: list[Sighting] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def inputs(self) -> list[Input]:
        return [*self.given, *(sighting.input for sighting in self.recorded)]

    def read(self, source: Traffic, options: ReadOptions) -> None:
        is_path = isinstance(source, str | os.PathLike)
        if is_path and (files := recordings_at(Path(source))):  # type: ignore[arg-type]
            sightings = [sighting for file in files for sighting in read_recording(file, self.sources)]
            check_kind(
                (sighting.input for sighting in sightings),
                takes_images=self._kind(s.input for s in sightings),
                whose="This project",
            )
            self.recorded += [sighting for sighting in sightings if not is_empty(sighting.input)]
            fresh = [bool(sightings)]
        else:
            listed = list((read_inputs if is_path else inputs_of)(source, self.notes, options))  # type: ignore[arg-type]
            images = self._kind(listed)
            inputs = [for_model(given, takes_images=images) for given in listed]
            identify(inputs)
            fresh = self._freshness(inputs) if is_path and inputs else [True] * len(inputs)
            for given, count in zip(inputs, fresh, strict=True):
                if not is_empty(given):
                    self.given[storable(given)] += count
        if fresh and not any(fresh):
            self.notes.append(f"{source} is already in the inbox.")

    def store(self, db: Connection, masker: Masker, redact: bool) -> None:
        now = timestamp()
        given = [Sighting(own, count, now) for own, count in self.given.items()]
        masked = [sighting.masked(masker) for sighting in given] if redact else given
        bare = {own.input for own, hidden in zip(given, masked, strict=True) if own.input != hidden.input}
        if bare and (held := len(bare & inbox.counts(db).keys())):
            self.notes.append(f"{held:,} of these inputs were stored unmasked before. newleaf erase takes them out.")
        inbox.add(db, masked, recorded=False)
        if left_out := recording.take_in(db, [sighting.masked(masker) for sighting in self.recorded]):
            self.notes.append(f"{left_out:,} corrections lost their label. {recording.TOO_MANY_CORRECTIONS}")
        inbox.set_sources_read(db, self.sources)

    def _kind(self, given: Iterable[Given]) -> bool:
        if self.images is None:
            self.images = next((isinstance(checked_input(own), Image) for own in given), None)
        return bool(self.images)

    def _freshness(self, inputs: Sequence[Input]) -> list[bool]:
        if path_of(inputs[0]):  # a folder grows and moves, so each of its files counts by itself
            return [self._is_fresh(PurePath(name_of(given)).name, record_of(given)) for given in inputs]
        return [self._is_fresh(inputs)] * len(inputs)

    def _is_fresh(self, *content: object) -> bool:
        known = len(self.sources)
        self.sources[hashlib.sha256(ascii(content).encode()).hexdigest()] = 0
        return len(self.sources) > known


def discover(
    database: Database,
    traffic: Sequence[Traffic],
    accept_all: bool,
    redact: bool,
    encoder: str | None,
    method: Method,
    options: ReadOptions,
) -> Discovery:
    with database.writing(create=bool(traffic)):
        with database.transaction() as db:
            live, arrivals = releases.live(db), Arrivals(inbox.sources_read(db))
            model = releases.load_model(database, db, live) if live else None
            entries, held = example_store.of_release(db, live) if live else [], inbox.any_input(db)
        arrivals.images = model.takes_images if model else isinstance(held, Image) if held else None
        for source in traffic:
            arrivals.read(source, options)
        bench = _workbench(database, model, encoder, [*arrivals.inputs, *filter(None, [held])], arrivals.notes)
        with database.change() as db:
            arrivals.store(db, Masker(bench.settings.redact), redact)
        recording.prune(database, bench.settings)
        with database.transaction() as db:
            pending, earlier, counts = example_store.pending(db), candidates.listed(db), inbox.counts(db)
        settled = {entry.example.key for entry in entries + pending}
        settled.update(key_of(given) for own in earlier.values() if own.state == "accepted" for given in own.inputs)
        waiting = {given: count for given, count in counts.items() if key_of(given) not in settled}
        taken = {own.name for own in earlier.values() if own.state == "open" and own.origin != "discovery"}
        taken.update(entry.example.label or "" for entry in pending)
        with one_blas_thread():
            found = survey(bench, model, example_store.trained_on(entries), waiting, earlier, taken, method)
        with database.change() as db:
            inbox.mark_surveyed(db, counts)
            stored = _replace_proposals(db, found.proposals, earlier)
            shown = {number: own for number, own in stored.items() if own.origin != "feedback"}
            if accept_all:
                shown |= review.accept_unreviewed(db, shown, found.signed, min(FEWEST_MEMBERS))
        if accept_all:
            fill_slots(database, shown)
        if bench.encoder.spec.takes_images:
            _draw_contact_sheets(database, stored)
    notes = arrivals.notes
    if arrivals.given and model and model.encoder.spec.name == encoders.ENGLISH:
        notes += encoders.english_only_note(foreign_share(map(key_of, arrivals.given)), "new inputs")
    if found.doubtful > MAX_CLUSTERED:
        notes.append(f"Of {found.doubtful:,} doubtful inputs, at most {MAX_CLUSTERED:,} seeded the candidates.")
    notes += [
        f"{count:,} inputs end in {excerpt(signature)}. A model would learn that as a sign of their class, so "
        "--accept-all leaves them out. Cut it from your traffic."
        for signature, count in found.signatures.most_common(_SIGNATURES_LISTED)
    ]
    grouped = {given for own in stored.values() for given in own.inputs}
    repeated = [Repeated(name_of(i), n) for i, n in found.unknown.most_common() if n > 1 and i not in grouped]
    return Discovery(
        [Candidate.of(database, number, own) for number, own in shown.items()],
        [Candidate.of(database, number, own) for number, own in stored.items() if own.origin == "feedback"],
        accept_all,
        found.inputs,
        len(found.unknown),
        repeated[:_REPEATED_LISTED],
        notes,
    )


def _workbench(
    database: Database, model: Model | None, encoder: str | None, inputs: Sequence[Input], notes: list[str]
) -> Workbench:
    """With no release, the encoder is the one that train would choose for this traffic."""
    settings = read_settings(database.folder)
    if model and encoder:
        raise NewleafError("This project has a release, whose encoder discover uses. train --encoder changes it.")
    if model:
        return Workbench(model.encoder, database.cache, settings)
    if not inputs:
        raise NewleafError("There is no release and no traffic, so there is nothing to look through.")
    with database.transaction() as db:
        examples = [Example(given, None) for given in {*inputs, *inbox.counts(db)}]
    settings = settings.changed(encoder=encoder and encoders.setting_for(encoder, database.folder))
    choice = encoders.choose_for_train(database, settings, sorted(examples, key=lambda example: example.line))
    write_settings(database.folder, choice.settings)
    notes += choice.notes
    notes.append(f"{database.folder} has no release, so any group is a new class. Accept and grow to make one.")
    return Workbench(choice.encoder, database.cache, choice.settings)


def _replace_proposals(
    db: Connection, proposals: Sequence[tuple[int | None, Stored]], earlier: Mapping[int, Stored]
) -> dict[int, Stored]:
    """Returns all the open candidates, the worthiest first."""
    proposed = {number for number, own in earlier.items() if (own.state, own.origin) == ("open", "discovery")}
    candidates.withdraw(db, proposed - {number for number, _ in proposals})
    for number, proposal in proposals:
        candidates.put(db, number or candidates.next_number(db), proposal)
    candidates.mark_shown(db)
    periods = inbox.by_period(db)
    for number in filter(None, periods):
        candidates.set_trend(db, number, trend(periods[number], periods[None]))
    return dict(sorted(candidates.listed(db, "state = 'open'").items(), key=lambda item: -item[1].worth))


def _draw_contact_sheets(database: Database, stored: Mapping[int, Stored]) -> None:
    """The sheets replace those of the last discover."""
    from newleaf.discovery.sheet import contact_sheet

    with draft_folder(database.sheets) as draft:
        for number, candidate in stored.items():
            images = [given for given in candidate.inputs if isinstance(given, Image)]
            (draft / review.sheet_name(number)).write_bytes(contact_sheet(images))
