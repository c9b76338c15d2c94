"""Discover, accept, dismiss and undo: the inbox's side of the loop."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import PurePath
from sqlite3 import Connection
from typing import Any

from newleaf.data import Example, FilePath, Image, Input, read_inputs
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.image import identify
from newleaf.data.inputs import Given, for_model, is_empty, key_of, name_of, path_of, record_of
from newleaf.data.language import foreign_share
from newleaf.discovery.groups import MAX_CLUSTERED
from newleaf.errors import NewleafError
from newleaf.files import draft_folder
from newleaf.project import encoders
from newleaf.project.proposing import Candidate, Method, Proposal, survey
from newleaf.store import examples as example_store
from newleaf.store import inbox, releases
from newleaf.store.database import Database
from newleaf.store.examples import Entry

Traffic = FilePath | Iterable[Given]
_REPEATED_LISTED = 10


@dataclass(frozen=True)
class Repeated:
    input: str
    frequency: int


@dataclass(frozen=True)
class Discovery:
    candidates: list[Candidate]
    accepted: bool
    inbox: int  # distinct inputs that are not yet examples
    unknown: int
    repeated: list[Repeated]  # unknown inputs that came more than once and are in no candidate
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def discover(
    database: Database, traffic: Sequence[Traffic], accept_all: bool, method: Method, options: ReadOptions
) -> Discovery:
    with database.writing():
        with database.transaction() as db:
            live = releases.find(db, None).release
            model, entries = releases.load_model(database, db, live), example_store.of_release(db, live)
            pending, earlier, counts = example_store.pending(db), inbox.candidates(db), inbox.counts(db)
            digests = inbox.file_digests(db)
        arrived, notes = _read_traffic(traffic, digests, model.takes_images, options)
        settled = {entry.example.key for entry in entries + pending}
        settled.update(key_of(given) for members in _members(earlier, "accepted").values() for given in members)
        # What has just arrived comes first, so that it goes by its newest path.
        waiting = {
            given: arrived[given] + counts[given] for given in {**arrived, **counts} if key_of(given) not in settled
        }
        found = survey(
            model,
            example_store.trained_on(entries),
            waiting,
            list(_members(earlier, "dismissed").values()),
            {entry.example.label for entry in pending if entry.example.label},
            method,
            database.cache,
        )
        numbered = _numbered(found.proposals, earlier)
        candidates = [candidate for candidate, _ in numbered.values()]
        if model.takes_images:
            candidates = _with_contact_sheets(database, numbered.values())
        with database.transaction() as db:
            inbox.add(db, arrived, digests)
            inbox.replace_open(db, {number: (c.to_dict(), members) for number, (c, members) in numbered.items()})
            if accept_all:
                _accept(db, {number: (members, c.name) for number, (c, members) in numbered.items()}, reviewed=False)
    if arrived and model.encoder.spec.name == encoders.ENGLISH:
        notes += encoders.english_only_note(foreign_share(map(key_of, arrived)), "new inputs")
    if found.doubtful > MAX_CLUSTERED:
        notes.append(f"Of {found.doubtful:,} doubtful inputs, the {MAX_CLUSTERED:,} most novel seeded the candidates.")
    grouped = {given for _, members in found.proposals for given in members}
    repeated = [Repeated(name_of(i), n) for i, n in found.unknown.most_common() if n > 1 and i not in grouped]
    return Discovery(candidates, accept_all, found.inputs, len(found.unknown), repeated[:_REPEATED_LISTED], notes)


def accept(database: Database, name: str, label: str | None) -> Candidate:
    with database.writing(), database.transaction() as db:
        stored = inbox.candidates(db)
        number, candidate = _find(stored, name, "open")
        _accept(db, {number: (stored[number].inputs, label)}, reviewed=True)
        return candidate


def dismiss(database: Database, name: str) -> Candidate:
    with database.writing(), database.transaction() as db:
        number, candidate = _find(inbox.candidates(db), name, "open")
        inbox.set_state(db, number, "dismissed")
        return candidate


def undo(database: Database, name: str) -> Candidate:
    with database.writing(), database.transaction() as db:
        number, candidate = _find(inbox.candidates(db), name, "accepted", "dismissed")
        live = releases.find(db, None).release
        if any(entry.candidate == candidate.id for entry in example_store.of_release(db, live)):
            raise NewleafError(f"{candidate.id} is part of the live release, {live}. Roll that back first.")
        example_store.set_pending(db, [entry for entry in example_store.pending(db) if entry.candidate != candidate.id])
        inbox.set_state(db, number, "open")
        return candidate


def _read_traffic(
    sources: Sequence[Traffic], digests: set[str], images: bool, options: ReadOptions
) -> tuple[Counter[Input], list[str]]:
    """Count the inputs, adding each file's digest to `digests`: the same file given twice is not twice the traffic.

    An input that was counted before has a count of 0, so that its newest path is still learnt.
    """
    counts, notes = Counter[Input](), list[str]()

    def is_fresh(*content: object) -> bool:
        known = len(digests)
        digests.add(hashlib.sha256(ascii(content).encode()).hexdigest())
        return len(digests) > known

    for source in sources:
        listed = read_inputs(source, notes, options) if isinstance(source, str | os.PathLike) else source
        inputs = [for_model(given, takes_images=images) for given in listed]
        identify(inputs)
        if listed is source or not inputs:
            fresh = [True] * len(inputs)
        elif path_of(inputs[0]):  # a folder grows and moves, so each of its files counts by itself
            fresh = [is_fresh(PurePath(name_of(given)).name, record_of(given)) for given in inputs]
        else:
            fresh = [is_fresh(inputs)] * len(inputs)
        if inputs and not any(fresh):
            notes.append(f"{source} is already in the inbox.")
        for given, count in zip(inputs, fresh, strict=True):
            if not is_empty(given):
                # Logs do hold emoji that were cut in half, and no database can store those.
                counts[given.encode(errors="ignore").decode() if type(given) is str else given] += count
    return counts, notes


def _with_contact_sheets(database: Database, proposals: Iterable[Proposal]) -> list[Candidate]:
    """The sheets replace those of the last discover."""
    from newleaf.discovery.sheet import contact_sheet

    candidates = []
    with draft_folder(database.sheets) as draft:
        for candidate, members in proposals:
            file = f"{candidate.id}.png"
            (draft / file).write_bytes(contact_sheet([given for given in members if isinstance(given, Image)]))
            candidates.append(replace(candidate, contact_sheet=str(database.sheets / file)))
    return candidates


def _members(stored: Mapping[int, inbox.Stored], state: inbox.State) -> dict[int, list[Input]]:
    return {number: candidate.inputs for number, candidate in stored.items() if candidate.state == state}


def _numbered(proposals: Sequence[Proposal], stored: Mapping[int, inbox.Stored]) -> dict[int, Proposal]:
    """A candidate that is mostly one that is still open keeps its id. No id is ever used for something else."""
    unclaimed = {number: set(members) for number, members in _members(stored, "open").items()}
    newest = max(stored, default=0)
    numbered = {}
    for candidate, inputs in proposals:
        same = (n for n, members in unclaimed.items() if 2 * len(members.intersection(inputs)) > len(members))
        if (number := next(same, None)) is None:
            number = newest = newest + 1
        unclaimed.pop(number, None)
        numbered[number] = replace(candidate, id=f"c{number}"), inputs
    return numbered


def _accept(db: Connection, choices: Mapping[int, tuple[list[Input], str | None]], *, reviewed: bool) -> None:
    entries = example_store.pending(db)
    for number, (inputs, label) in choices.items():
        # Nobody has marked their slots, so the tagger must not learn that they have none.
        entries += [Entry(Example(given, label, None, reviewed=reviewed), f"c{number}") for given in inputs]
        inbox.set_state(db, number, "accepted")
    example_store.set_pending(db, entries)


def _find(stored: Mapping[int, inbox.Stored], name: str, *states: inbox.State) -> tuple[int, Candidate]:
    for number, candidate in stored.items():
        state, record = candidate.state, candidate.record
        if record["id"] == name or (state == "open" and record["is_new"] and record["name"] == name):
            if state in states:
                return number, Candidate(**record)
            raise NewleafError(
                {
                    "open": f"{name} has been neither accepted nor dismissed.",
                    "withdrawn": f"{name} is no longer proposed. Run newleaf discover for today's candidates.",
                }.get(state, f"{name} is already {state}. To reopen it, run newleaf undo.")
            )
    listed = ", ".join(f"c{number}" for number in _members(stored, "open"))
    raise NewleafError(
        f"There is no candidate {name!r}. " + (f"Open: {listed}." if listed else "Run newleaf discover.")
    )
