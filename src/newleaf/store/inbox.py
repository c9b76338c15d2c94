"""The inbox of traffic, and the candidates that were proposed from it."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import Any, Literal

from newleaf.data import Input
from newleaf.store import inputs

State = Literal["open", "accepted", "dismissed", "withdrawn"]


@dataclass(frozen=True)
class Stored:
    state: State
    record: dict[str, Any]
    inputs: list[Input]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def counts(db: Connection) -> Counter[Input]:
    rows = db.execute("SELECT line, path, count FROM inbox")
    return Counter({inputs.input_from(db, line, path): count for line, path, count in rows})


def add(db: Connection, traffic: Mapping[Input, int], digests: Iterable[str]) -> None:
    seen = now()
    inputs.keep(db, traffic)
    db.executemany(
        "INSERT INTO inbox VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
        "SET path = coalesce(excluded.path, path), count = count + excluded.count, last_seen = excluded.last_seen",
        [(*inputs.stored_form(given), count, seen, seen) for given, count in traffic.items()],
    )
    db.executemany("INSERT OR IGNORE INTO traffic_files VALUES (?)", [(digest,) for digest in digests])


def file_digests(db: Connection) -> set[str]:
    return {digest for (digest,) in db.execute("SELECT digest FROM traffic_files")}


def candidates(db: Connection) -> dict[int, Stored]:
    rows = db.execute("SELECT number, state, record, inputs FROM candidates ORDER BY number")
    return {
        number: Stored(state, json.loads(record), [inputs.input_from(db, *form) for form in json.loads(forms)])
        for number, state, record, forms in rows
    }


def replace_open(db: Connection, proposed: Mapping[int, tuple[dict[str, Any], Sequence[Input]]]) -> None:
    db.execute("UPDATE candidates SET state = 'withdrawn' WHERE state = 'open'")
    for number, (record, members) in proposed.items():
        put(db, number, Stored("open", record, list(members)))


def put(db: Connection, number: int, candidate: Stored) -> None:
    forms = json.dumps(list(map(inputs.stored_form, candidate.inputs)))
    db.execute(
        "INSERT OR REPLACE INTO candidates VALUES (?, ?, ?, ?)",
        [number, candidate.state, json.dumps(candidate.record), forms],
    )


def set_state(db: Connection, number: int, state: State) -> None:
    db.execute("UPDATE candidates SET state = ? WHERE number = ?", [state, number])
