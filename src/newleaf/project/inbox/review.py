"""What a person does with candidates: accept, dismiss, undo, split and join them, or make one."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from sqlite3 import Connection
from typing import Any

from newleaf.data import Example, Slot
from newleaf.data.inputs import key_of, name_of
from newleaf.data.recordings import Sighting, timestamp
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError
from newleaf.project.inbox.suggest import fill_slots
from newleaf.store import candidates, inbox, releases
from newleaf.store import examples as example_store
from newleaf.store.candidates import Member, Origin, State, StoredCandidate
from newleaf.store.database import Database
from newleaf.store.examples import Entry

Marks = Mapping[str, Sequence[Slot]]


@dataclass(frozen=True)
class Candidate:
    id: str
    name: str
    size: int
    frequency: int  # how many times its members were seen in all
    unknown: int  # how many members the live release called unknown
    members: list[str]
    keywords: list[str]
    nearest_label: str | None
    is_new: bool
    score: float | None  # from 0 to 1; None unless discovery proposed it
    first_seen: str | None
    trend: str | None
    origin: Origin
    state: State
    label: str | None  # that it was accepted as, or that feedback asks for
    contact_sheet: str | None  # the path of a picture of its members, if they are images
    merges: str | None  # the class that the machine made twice, if its examples are the members

    @classmethod
    def of(cls, database: Database, number: int, stored: StoredCandidate) -> "Candidate":
        members, sheet = [member for member in stored.members if member.taken], database.sheets / sheet_name(number)
        return cls(
            f"c{number}",
            stored.name,
            len(members),
            sum(member.frequency for member in members),
            sum(member.unknown for member in members),
            [name_of(member.input) for member in members],
            stored.keywords,
            stored.nearest_label,
            stored.is_new,
            stored.score,
            min(filter(None, (member.first_seen for member in members)), default=None),
            stored.trend,
            stored.origin,
            stored.state,
            stored.label if stored.state == "accepted" else stored.asked,
            str(sheet) if sheet.is_file() else None,
            stored.merges,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def sheet_name(number: int) -> str:
    return f"c{number}.png"


def accept(
    database: Database,
    name: str,
    label: str | None,
    members: Collection[str] | None,
    slots: Marks,
    shown: Collection[str] | None = None,
) -> Candidate:
    with database.writing():
        with database.change() as db:
            number, candidate = _as_shown(db, name, shown)
            kept = {member.input for member in (candidate.members if members is None else _chosen(candidate, members))}
            marked = _chosen(candidate, slots) if slots else []
            marks = {m.input: tuple(slots[key]) for m in marked for key in (name_of(m.input), m.id) if key in slots}
            edited = [replace(m, taken=m.input in kept, slots=marks.get(m.input, m.slots)) for m in candidate.members]
            candidate = replace(candidate, members=edited, label=label, state="accepted", reviewed=True)
            _queue(db, {number: candidate})
        fill_slots(database, [number])
    return Candidate.of(database, number, candidate)


def accept_unreviewed(db: Connection, shown: Mapping[int, StoredCandidate]) -> dict[int, StoredCandidate]:
    accepted = {
        number: replace(
            c, members=[replace(m, taken=True) for m in c.members], label=c.name, state="accepted", reviewed=False
        )
        for number, c in shown.items()
    }
    _queue(db, accepted)
    return accepted


def add_examples(database: Database, examples: Sequence[Example]) -> Candidate:
    """Examples of one label, as a candidate that is already accepted, so that they can be undone like any other."""
    label, members = (
        examples[0].label,
        {example.input: Member(example.input, slots=example.slots) for example in examples},
    )
    candidate = replace(StoredCandidate.of_corrections([*members.values()], label), label=label, state="accepted")
    with database.writing():
        with database.change() as db:
            inbox.add(db, [Sighting(given, 0, timestamp()) for given in members], recorded=False)
            _queue(db, {(number := candidates.next_number(db)): candidate})
        fill_slots(database, [number])
    return Candidate.of(database, number, candidate)


def dismiss(database: Database, name: str, shown: Collection[str] | None = None) -> Candidate:
    with database.writing(), database.change() as db:
        number, candidate = _as_shown(db, name, shown)
        return _saved(database, db, number, replace(candidate, state="dismissed"))


def undo(database: Database, name: str) -> Candidate:
    with database.writing(), database.change() as db:
        number, candidate = find(db, name, "accepted", "dismissed")
        live, name = releases.live(db), f"c{number}"
        if live and name in example_store.candidates_in(db, live):
            raise NewleafError(f"{name} is part of the live release, {live}. Roll that back first.")
        waiting = [entry for entry in example_store.pending(db) if entry.candidate != name]
        example_store.set_pending(db, waiting + _displaced(db, number, candidate, waiting))
        example_store.drop_unused(db)
        # Their rows may have expired while they were examples.
        inbox.add(db, [Sighting(given, 0, timestamp()) for given in candidate.inputs], recorded=True)
        members = [replace(member, taken=True, shown=True) for member in candidate.members]
        return _saved(database, db, number, replace(candidate, members=members, state="open"))


def withdraw(database: Database, name: str) -> Candidate:
    """Undo `add_examples`."""
    undone = undo(database, name)
    with database.writing(), database.change() as db:
        candidates.withdraw(db, [find(db, name, "open")[0]])
        inbox.delete_unseen(db)
    return undone


def split(
    database: Database, name: str, members: Collection[str], former: Mapping[str, Any] | None = None
) -> Candidate:
    """Move these members into a new candidate, which is returned. To undo a join, it takes its `former` details."""
    with database.writing(), database.change() as db:
        number, candidate = find(db, name, "open")
        moved = _chosen(candidate, members)
        if not (rest := candidates.without(candidate, {member.input for member in moved})).members:
            raise NewleafError(f"That is every member of c{number}. A split leaves some behind.")
        candidates.put(db, number, _by_hand(rest))
        words, new = " ".join(key_of(member.input) for member in moved), candidates.next_number(db)
        keywords = [keyword for keyword in candidate.keywords if keyword in words]
        name = f"{candidate.name}_{new}" if candidate.is_new else candidate.name
        part = (
            StoredCandidate(moved, **former)
            if former
            else replace(candidate, name=name, keywords=keywords, members=moved)
        )
        return _saved(database, db, new, _by_hand(part))


def join(database: Database, names: Sequence[str]) -> Candidate:
    """The first takes the members of the others."""
    with database.writing(), database.change() as db:
        found = dict(find(db, name, "open") for name in names)
        if len(found) < 2:
            raise NewleafError("It takes two candidates or more to join them.")
        (number, first), *others = found.items()
        members = {member.input: member for candidate in found.values() for member in candidate.members}
        candidates.withdraw(db, dict(others))
        return _saved(database, db, number, _by_hand(replace(first, members=[*members.values()])))


def find(db: Connection, name: str, *states: State) -> tuple[int, StoredCandidate]:
    """By its id or, if it is open and new, by its suggested name."""
    found = int(name[1:]) if re.fullmatch("c[0-9]{1,15}", name) else 0
    if (candidate := candidates.find(db, found)) is None:
        still_open = candidates.listed(db, "open")
        found = next((number for number, c in still_open.items() if c.is_new and c.name == name), 0)
        if (candidate := still_open.get(found)) is None:
            ids = ", ".join(f"c{number}" for number in still_open)
            advice = f"Open: {ids}." if ids else "Run newleaf discover."
            raise NewleafError(f"There is no candidate {excerpt(name)}. {advice}")
    if candidate.state not in states:
        raise NewleafError(
            {
                "open": f"{name} has been neither accepted nor dismissed.",
                "withdrawn": f"{name} is no longer proposed. Run newleaf discover for today's candidates.",
            }.get(candidate.state, f"{name} is already {candidate.state}. To reopen it, run newleaf undo.")
        )
    return found, candidate


def _as_shown(db: Connection, name: str, shown: Collection[str] | None) -> tuple[int, StoredCandidate]:
    """Corrections arrive at any time. Those that the person has not seen go on waiting, in a new candidate.

    `shown` has the ids of those that a page showed. Without it, they are those that the last discover listed.
    """
    number, candidate = find(db, name, "open")
    seen = None if shown is None else set(shown)
    late = [member for member in candidate.members if not (member.shown if seen is None else member.id in seen)]
    if not late or candidate.origin != "feedback":
        return number, candidate
    if len(late) == len(candidate.members):
        raise NewleafError(f"The corrections in {name} are new. Look at them first: newleaf discover lists them.")
    candidates.put(db, candidates.next_number(db), replace(candidate, members=late))
    return number, candidates.without(candidate, {member.input for member in late})


def _chosen(candidate: StoredCandidate, names: Collection[str]) -> list[Member]:
    """A member goes by its text or path, or by its id."""
    wanted = {names} if isinstance(names, str) else set(names)
    aliases = [{name_of(member.input), member.id} for member in candidate.members]
    if strangers := wanted.difference(*aliases):
        raise NewleafError(f"{excerpt(min(strangers))} is not a member. The candidate may have changed: look again.")
    if not wanted:
        raise NewleafError("Choose at least one member.")
    return [member for member, known_as in zip(candidate.members, aliases, strict=True) if known_as & wanted]


def _by_hand(candidate: StoredCandidate) -> StoredCandidate:
    return replace(candidate, origin="review") if candidate.origin == "discovery" else candidate


def _saved(database: Database, db: Connection, number: int, candidate: StoredCandidate) -> Candidate:
    candidates.put(db, number, candidate)
    return Candidate.of(database, number, candidate)


def _entries(accepted: Mapping[int, StoredCandidate]) -> list[Entry]:
    return [
        Entry(Example(member.input, candidate.label, member.slots, reviewed=candidate.reviewed), f"c{number}")
        for number, candidate in accepted.items()
        for member in candidate.members
        if member.taken
    ]


def _displaced(db: Connection, number: int, undone: StoredCandidate, waiting: Sequence[Entry]) -> list[Entry]:
    """The earlier decisions about its members, which hold again."""
    freed = set(map(key_of, undone.inputs)) - {entry.example.key for entry in waiting}
    grown = example_store.candidates_in(db, None)
    others = {other: candidate for other, candidate in candidates.listed(db, "accepted").items() if other != number}
    entries = _entries({other: candidate for other, candidate in others.items() if f"c{other}" not in grown})
    return [*{entry.example.key: entry for entry in entries if entry.example.key in freed}.values()]


def _queue(db: Connection, accepted: Mapping[int, StoredCandidate]) -> None:
    """Where an input already waits under another label, the later decision holds."""
    arriving = _entries(accepted)
    labels = {entry.example.key: entry.example.label for entry in arriving}
    waiting = [e for e in example_store.pending(db) if labels.get(e.example.key, e.example.label) == e.example.label]
    example_store.set_pending(db, waiting + arriving)
    for number, candidate in accepted.items():
        candidates.put(db, number, candidate)
