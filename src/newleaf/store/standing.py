"""The gate's standing reference: how each held-out example was answered when its class was last accepted."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from newleaf.data import Example, Slot
from newleaf.store.examples import parse_all


@dataclass(frozen=True, slots=True)
class StandingAnswer:
    example: Example  # as it was stored then; it may have been relabelled or dropped since
    label: str | None  # its label then, under that class's name today
    fold: int
    since: int  # the release whose held-out heads answered
    answer_right: bool
    guess_right: bool
    slots: tuple[Slot, ...]  # the slots that those heads found
    ceded: bool = False  # whether a class took it in the release that added that class


def of_release(db: Connection, release: int) -> list[StandingAnswer]:
    rows = db.execute(
        "SELECT line, path, label, fold, since, answer_right, guess_right, slots, ceded "
        "FROM standing JOIN examples ON id = example WHERE release = ? ORDER BY line",
        [release],
    ).fetchall()
    examples = parse_all(db, rows, "")
    return [
        StandingAnswer(example, label, fold, since, bool(answer), bool(guess), _slots(slots), bool(ceded))
        for example, (_, _, label, fold, since, answer, guess, slots, ceded) in zip(examples, rows, strict=True)
    ]


def add(db: Connection, release: int, answers: Sequence[StandingAnswer]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO standing SELECT ?, id, ?, ?, ?, ?, ?, ?, ? FROM examples WHERE line = ?",
        [
            (release, a.label, a.fold, a.since, a.answer_right, a.guess_right, _json(a.slots), a.ceded, a.example.line)
            for a in answers
        ],
    )


def delete(db: Connection, release: int) -> None:
    db.execute("DELETE FROM standing WHERE release = ?", [release])


def _json(slots: tuple[Slot, ...]) -> str | None:
    return json.dumps([slot.record for slot in slots]) if slots else None


def _slots(stored: str | None) -> tuple[Slot, ...]:
    return tuple(Slot(**slot) for slot in json.loads(stored)) if stored else ()
