"""Candidates in the database. A number is never used twice, so a withdrawn candidate keeps its row."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from typing import Literal

from newleaf.data import Input, Slot
from newleaf.formats import known_fields
from newleaf.store import inputs

State = Literal["open", "accepted", "dismissed", "withdrawn"]
Origin = Literal["discovery", "review", "feedback"]  # a discover replaces only those of "discovery"
FOR_A_PERSON = 0.5  # the score of a candidate that was turned down before: too low to be accepted unattended
_LINES = "SELECT line FROM candidate_members JOIN candidates ON number = candidate WHERE "
OPEN_LINES, ACCEPTED_LINES = _LINES + "state = 'open'", _LINES + "state = 'accepted' AND taken"
_CORRECTIONS = "SELECT number FROM candidates WHERE state = 'open' AND origin = 'feedback'"


@dataclass(frozen=True)
class Member:
    input: Input
    unknown: bool = False  # whether the live release answered unknown when it was proposed
    slots: tuple[Slot, ...] | None = None  # as a person marked them
    taken: bool = True  # False if it was left out when its candidate was accepted
    shown: bool = True  # False for a correction that came after the last discover
    frequency: int = 0  # read from the inbox
    first_seen: str | None = None  # read from the inbox

    @property
    def id(self) -> str:
        return inputs.id_of(self.input)


@dataclass(frozen=True)
class StoredCandidate:
    members: list[Member]
    name: str
    is_new: bool
    nearest_label: str | None = None
    keywords: list[str] = field(default_factory=list)
    score: float | None = None  # how likely discovery thought it a real class, or truly of its class
    trend: str | None = None
    asked: str | None = None  # the label that feedback gave
    label: str | None = None  # the label that it was accepted as
    reviewed: bool = True
    origin: Origin = "discovery"
    state: State = "open"
    mends: float = 1.0  # the share of its traffic that would get a better answer
    merges: str | None = None  # for a proposed merge, the machine-made class whose examples are the members

    @classmethod
    def of_corrections(cls, members: list[Member], label: str | None) -> "StoredCandidate":
        return cls(members, label or "out of scope", False, asked=label, origin="feedback")

    @property
    def worth(self) -> float:
        """How much traffic it is likely to get a better answer for. Candidates are ranked by this."""
        return (self.score or 1) * self.mends * sum(member.frequency for member in self.members)

    @property
    def inputs(self) -> list[Input]:
        return [member.input for member in self.members if member.taken]


def number_of(name: str | None) -> int:
    """The number in a candidate's id, such as 7 for c7. Any other name gives 0, which no candidate has."""
    return int(name[1:]) if name and re.fullmatch("c[0-9]{1,15}", name) else 0


def listed(db: Connection, state: State | None = None) -> dict[int, StoredCandidate]:
    """The candidates in this state, or all but the withdrawn, by number."""
    return _where(db, "state = ?", state) if state else _where(db, "state != 'withdrawn'")


def _where(db: Connection, where: str, *values: object) -> dict[int, StoredCandidate]:
    """The candidates that meet an SQL condition, with their members, by number."""
    members = defaultdict(list)
    member_rows = db.execute(
        "SELECT line, coalesce(inbox.path, member.path), candidate, unknown, slots, taken, shown, coalesce(count, 0), "
        "first_seen "
        "FROM candidate_members AS member LEFT JOIN inbox USING (line) "
        f"WHERE candidate IN (SELECT number FROM candidates WHERE {where}) ORDER BY candidate, position",
        values,
    ).fetchall()
    for given, row in zip(inputs.inputs_from(db, member_rows), member_rows, strict=True):
        number, unknown, slots, taken, shown, count, first = row[2:]
        marked = slots and tuple(Slot(**slot) for slot in json.loads(slots))
        members[number].append(Member(given, bool(unknown), marked, bool(taken), bool(shown), count, first))
    rows = db.execute(f"SELECT number, state, origin, record FROM candidates WHERE {where} ORDER BY number", values)
    return {
        number: StoredCandidate(
            members[number], state=state, origin=origin, **known_fields(StoredCandidate, json.loads(record))
        )
        for number, state, origin, record in rows
    }


def find(db: Connection, number: int) -> StoredCandidate | None:
    return _where(db, "number = ?", number).get(number)


def count_corrections(db: Connection) -> int:
    return db.execute(f"SELECT count(*) FROM candidate_members WHERE candidate IN ({_CORRECTIONS})").fetchone()[0]


def drop_correction(db: Connection, given: Input) -> int:
    """Delete any correction that waits for this input, and return how many there were."""
    query = f"DELETE FROM candidate_members WHERE line = ? AND +candidate IN ({_CORRECTIONS})"
    if dropped := db.execute(query, inputs.stored_form(given)[:1]).rowcount:
        _withdraw_empty(db)
    return dropped


def add_correction(db: Connection, member: Member, label: str | None) -> None:
    """Add a member to the open candidate of corrections that ask for this label, or start one."""
    member = replace(member, shown=False)
    if existing := db.execute(f"{_CORRECTIONS} AND json_extract(record, '$.asked') IS ?", [label]).fetchone():
        (last,) = db.execute("SELECT max(position) FROM candidate_members WHERE candidate = ?", existing).fetchone()
        _insert(db, existing[0], [member], last + 1)
    else:
        put(db, next_number(db), StoredCandidate.of_corrections([member], label))


def set_trend(db: Connection, number: int, trend: str | None) -> None:
    db.execute("UPDATE candidates SET record = json_set(record, '$.trend', ?) WHERE number = ?", [trend, number])


def mark_shown(db: Connection) -> None:
    db.execute("UPDATE candidate_members SET shown = TRUE WHERE NOT shown")


def outline(db: Connection) -> list[tuple[int, State, int, str]]:
    """Each candidate's number, state, size and record, without its members, so it is cheap to ask for often."""
    size = "SELECT count(*) FROM candidate_members WHERE candidate = number"
    return db.execute(f"SELECT number, state, ({size}), record FROM candidates WHERE state != 'withdrawn'").fetchall()


def holding(db: Connection, wanted: Iterable[Input]) -> dict[int, StoredCandidate]:
    """The candidates that have any of these inputs."""
    lines = json.dumps([inputs.stored_form(given)[0] for given in wanted])
    query = "SELECT candidate FROM candidate_members WHERE taken AND line IN (SELECT value FROM json_each(?))"
    return _where(db, f"number IN ({query})", lines)


def take_from_open(db: Connection, decided: Collection[Input]) -> None:
    """Take inputs that someone has decided on out of the open candidates. A client's correction goes on waiting."""
    for number, candidate in holding(db, decided).items():
        if candidate.state == "open" and candidate.origin != "feedback":
            put(db, number, without(candidate, decided))


def next_number(db: Connection) -> int:
    return db.execute("SELECT coalesce(max(number), 0) + 1 FROM candidates").fetchone()[0]


def put(db: Connection, number: int, candidate: StoredCandidate) -> None:
    """Store a candidate in place of any with this number. One with no members is stored as withdrawn."""
    if not candidate.members:
        candidate = StoredCandidate([], f"c{number}", False, state="withdrawn")
    record = {key: value for key, value in vars(candidate).items() if key not in ("members", "state", "origin")}
    row = number, candidate.state, candidate.origin, json.dumps(record)
    db.execute("INSERT OR REPLACE INTO candidates VALUES (?, ?, ?, ?)", row)
    db.execute("DELETE FROM candidate_members WHERE candidate = ?", [number])
    _insert(db, number, candidate.members, 0)


def withdraw(db: Connection, numbers: Iterable[int]) -> None:
    for number in numbers:
        put(db, number, StoredCandidate([], "", False))


def mark_merged(db: Connection, numbers: Iterable[int], into: int) -> None:
    """Note which candidate these were joined into, for a person who still has one of them on the page."""
    query = "UPDATE candidates SET record = json_set(record, '$.merged_into', ?) WHERE number = ?"
    db.executemany(query, [(into, number) for number in numbers])


def merged_into(db: Connection, number: int) -> int | None:
    query = "SELECT json_extract(record, '$.merged_into') FROM candidates WHERE number = ?"
    return db.execute(query, [number]).fetchone()[0]


def drop_orphans(db: Connection) -> None:
    """Delete the members whose inputs have left the inbox, except those that were accepted as examples."""
    orphans = (
        "FROM candidate_members WHERE line NOT IN (SELECT line FROM inbox) "
        "AND NOT (taken AND candidate IN (SELECT number FROM candidates WHERE state = 'accepted'))"
    )
    affected = db.execute(f"SELECT DISTINCT candidate {orphans}").fetchall()
    db.execute(f"DELETE {orphans}")
    for (number,) in affected:
        put(db, number, unnamed(_where(db, "number = ?", number)[number], number))


def unnamed(candidate: StoredCandidate, number: int) -> StoredCandidate:
    """The candidate without its suggested name and keywords, which may quote a member that is gone."""
    return replace(candidate, name=f"c{number}" if candidate.is_new else candidate.name, keywords=[])


def without(candidate: StoredCandidate, leaving: Collection[Input]) -> StoredCandidate:
    return replace(candidate, members=[member for member in candidate.members if member.input not in leaving])


def _withdraw_empty(db: Connection) -> None:
    withdraw(db, _where(db, "state = 'open' AND NOT EXISTS (SELECT 1 FROM candidate_members WHERE candidate = number)"))


def _insert(db: Connection, number: int, members: Iterable[Member], first: int) -> None:
    for position, member in enumerate(members, first):
        slots = None if member.slots is None else json.dumps([slot.record for slot in member.slots])
        row = number, position, *inputs.stored_form(member.input), member.unknown, slots, member.taken, member.shown
        db.execute("INSERT INTO candidate_members VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
