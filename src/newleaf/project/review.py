"""Discover, accept, dismiss and undo: the inbox's side of the loop."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from sqlite3 import Connection
from typing import Any

from newleaf.data import Example, FilePath, read_inputs
from newleaf.data.example import checked_text
from newleaf.data.language import foreign_share
from newleaf.data.text import is_blank, normalised
from newleaf.discovery.groups import MAX_CLUSTERED
from newleaf.errors import NewleafError
from newleaf.project import encoders
from newleaf.project.proposing import Candidate, survey
from newleaf.store import examples as example_store
from newleaf.store import inbox, releases
from newleaf.store.database import Database
from newleaf.store.examples import Entry

Traffic = FilePath | Iterable[str]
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


def discover(database: Database, traffic: Sequence[Traffic], accept_all: bool) -> Discovery:
    with database.writing():
        with database.transaction() as db:
            live = releases.find(db, None).release
            model, entries = releases.load_model(database, db, live), example_store.of_release(db, live)
            pending, earlier, counts = example_store.pending(db), inbox.candidates(db), inbox.counts(db)
            digests = inbox.file_digests(db)
        arrived, notes = _read_traffic(traffic, digests)
        settled = {entry.example.key for entry in entries + pending}
        settled.update(normalised(text) for members in _members(earlier, "accepted").values() for text in members)
        waiting = {text: count for text, count in (counts + arrived).items() if normalised(text) not in settled}
        found = survey(
            model,
            example_store.trained_on(entries),
            waiting,
            list(_members(earlier, "dismissed").values()),
            {entry.example.label for entry in pending if entry.example.label},
            database.cache,
        )
        numbered = _numbered(found.candidates, earlier)
        with database.transaction() as db:
            inbox.add(db, arrived, digests)
            inbox.replace_open(db, {number: candidate.to_dict() for number, candidate in numbered.items()})
            if accept_all:
                _accept(db, {number: (c, c.name) for number, c in numbered.items()}, reviewed=False)
    if arrived and model.encoder.spec.name == encoders.ENGLISH:
        notes += encoders.english_only_note(foreign_share(map(normalised, arrived)), "new inputs")
    if found.doubtful > MAX_CLUSTERED:
        notes.append(f"Of {found.doubtful:,} doubtful inputs, the {MAX_CLUSTERED:,} most novel seeded the candidates.")
    grouped = {text for candidate in found.candidates for text in candidate.members}
    repeated = [Repeated(text, n) for text, n in found.unknown.most_common() if n > 1 and text not in grouped]
    return Discovery(
        list(numbered.values()), accept_all, found.inputs, len(found.unknown), repeated[:_REPEATED_LISTED], notes
    )


def accept(database: Database, name: str, label: str | None) -> Candidate:
    with database.writing(), database.transaction() as db:
        number, candidate = _find(db, name, "open")
        _accept(db, {number: (candidate, label)}, reviewed=True)
        return candidate


def dismiss(database: Database, name: str) -> Candidate:
    with database.writing(), database.transaction() as db:
        number, candidate = _find(db, name, "open")
        inbox.set_state(db, number, "dismissed")
        return candidate


def undo(database: Database, name: str) -> Candidate:
    with database.writing(), database.transaction() as db:
        number, candidate = _find(db, name, "accepted", "dismissed")
        live = releases.find(db, None).release
        if any(entry.candidate == candidate.id for entry in example_store.of_release(db, live)):
            raise NewleafError(f"{candidate.id} is part of the live release, {live}. Roll that back first.")
        example_store.set_pending(db, [entry for entry in example_store.pending(db) if entry.candidate != candidate.id])
        inbox.set_state(db, number, "open")
        return candidate


def _read_traffic(sources: Sequence[Traffic], digests: set[str]) -> tuple[Counter[str], list[str]]:
    """Count the inputs, adding each file's digest to `digests`: the same log given twice is not twice the traffic."""
    counts, notes = Counter[str](), []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            texts = read_inputs(source)
            digest = hashlib.sha256(ascii(texts).encode()).hexdigest()
            if digest in digests and texts:
                notes.append(f"{source} is already in the inbox.")
                continue
            digests.add(digest)
        else:
            texts = list(map(checked_text, source))
        # Logs do hold emoji that were cut in half, and no database can store those.
        counts.update(text.encode(errors="ignore").decode() for text in texts if not is_blank(text))
    return counts, notes


def _members(stored: Mapping[int, tuple[inbox.State, dict[str, Any]]], state: inbox.State) -> dict[int, list[str]]:
    return {number: record["members"] for number, (own, record) in stored.items() if own == state}


def _numbered(
    candidates: Sequence[Candidate], stored: Mapping[int, tuple[inbox.State, dict[str, Any]]]
) -> dict[int, Candidate]:
    """A candidate that is mostly one that is still open keeps its id. No id is ever used for something else."""
    unclaimed = {number: set(members) for number, members in _members(stored, "open").items()}
    newest = max(stored, default=0)
    numbered = {}
    for candidate in candidates:
        same = (
            n for n, members in unclaimed.items() if 2 * len(members.intersection(candidate.members)) > len(members)
        )
        if (number := next(same, None)) is None:
            number = newest = newest + 1
        unclaimed.pop(number, None)
        numbered[number] = replace(candidate, id=f"c{number}")
    return numbered


def _accept(db: Connection, choices: Mapping[int, tuple[Candidate, str | None]], *, reviewed: bool) -> None:
    entries = example_store.pending(db)
    for number, (candidate, label) in choices.items():
        # Nobody has marked these texts' slots, so the tagger must not learn that they have none.
        entries += [Entry(Example(text, label, None, reviewed=reviewed), candidate.id) for text in candidate.members]
        inbox.set_state(db, number, "accepted")
    example_store.set_pending(db, entries)


def _find(db: Connection, name: str, *states: inbox.State) -> tuple[int, Candidate]:
    stored = inbox.candidates(db)
    for number, (state, record) in stored.items():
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
