"""Candidates in the database. A number is never used twice, so a withdrawn candidate keeps its row."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from typing import Literal

from newleaf.data import Input, Slot
from newleaf.store import inputs

State = Literal["open", "accepted", "dismissed", "withdrawn"]
Origin = Literal["discovery", "review", "feedback"]  # discover replaces only its own
_LINES = "SELECT line FROM candidate_members JOIN candidates ON number = candidate WHERE "
OPEN_LINES, ACCEPTED_LINES = _LINES + "state = 'open'", _LINES + "state = 'accepted' AND taken"


@dataclass(frozen=True)
class Member:
    input: Input
    unknown: bool = False  # to the release that was live when it was proposed
    slots: tuple[Slot, ...] | None = None  # as a person marked them
    taken: bool = True  # False if it was left out when its candidate was accepted
    frequency: int = 0  # read from the inbox

    @property
    def id(self) -> str:
        return hashlib.sha256(inputs.stored_form(self.input)[0].encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Stored:
    members: list[Member]
    name: str
    is_new: bool
    nearest_label: str | None = None
    keywords: list[str] = field(default_factory=list)
    label: str | None = None  # that it was accepted as, or that feedback asks for
    origin: Origin = "discovery"
    state: State = "open"

    @property
    def inputs(self) -> list[Input]:
        return [member.input for member in self.members if member.taken]


def listed(db: Connection, where: str = "state != 'withdrawn'", *values: object) -> dict[int, Stored]:
    members = defaultdict(list)
    for number, line, path, unknown, slots, taken, count in db.execute(
        "SELECT candidate, line, coalesce(inbox.path, member.path), unknown, slots, taken, coalesce(count, 0) "
        "FROM candidate_members AS member LEFT JOIN inbox USING (line) "
        f"WHERE candidate IN (SELECT number FROM candidates WHERE {where}) ORDER BY candidate, position",
        values,
    ):
        marked = slots and tuple(Slot(**slot) for slot in json.loads(slots))
        members[number].append(Member(inputs.input_from(db, line, path), bool(unknown), marked, bool(taken), count))
    rows = db.execute(f"SELECT number, state, origin, record FROM candidates WHERE {where} ORDER BY number", values)
    return {
        number: Stored(members[number], state=state, origin=origin, **json.loads(record))
        for number, state, origin, record in rows
    }


def find(db: Connection, number: int) -> Stored | None:
    return listed(db, "number = ?", number).get(number)


def of_feedback(db: Connection) -> dict[int, Stored]:
    return listed(db, "state = 'open' AND origin = 'feedback'")


def outline(db: Connection) -> list[tuple[int, State, int]]:
    """Each one's number, state and size, which is cheap enough to ask for often."""
    query = "SELECT number, state, count(*) FROM candidates JOIN candidate_members ON candidate = number GROUP BY 1"
    return db.execute(query).fetchall()


def next_number(db: Connection) -> int:
    return db.execute("SELECT coalesce(max(number), 0) + 1 FROM candidates").fetchone()[0]


def put(db: Connection, number: int, candidate: Stored) -> None:
    if not candidate.members:
        candidate = Stored([], f"c{number}", False, state="withdrawn")
    record = {key: value for key, value in vars(candidate).items() if key not in ("members", "state", "origin")}
    row = number, candidate.state, candidate.origin, json.dumps(record)
    db.execute("INSERT OR REPLACE INTO candidates VALUES (?, ?, ?, ?)", row)
    db.execute("DELETE FROM candidate_members WHERE candidate = ?", [number])
    db.executemany(
        "INSERT INTO candidate_members VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (number, position, *inputs.stored_form(member.input), member.unknown, _slots(member), member.taken)
            for position, member in enumerate(candidate.members)
        ],
    )


def withdraw(db: Connection, numbers: Iterable[int]) -> None:
    for number in numbers:
        put(db, number, Stored([], "", False))


def drop_orphans(db: Connection) -> None:
    """A member leaves with its row of the inbox, unless it has become an example."""
    orphan = "line NOT IN (SELECT line FROM inbox) AND NOT (taken AND candidate IN ({}))"
    accepted = "SELECT number FROM candidates WHERE state = 'accepted'"
    db.execute(f"DELETE FROM candidate_members WHERE {orphan.format(accepted)}")
    withdraw(db, listed(db, "state != 'withdrawn' AND number NOT IN (SELECT candidate FROM candidate_members)"))


def without(candidate: Stored, inputs: Collection[Input]) -> Stored:
    return replace(candidate, members=[member for member in candidate.members if member.input not in inputs])


def _slots(member: Member) -> str | None:
    return None if member.slots is None else json.dumps([slot.record for slot in member.slots])
