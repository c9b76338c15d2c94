"""The inbox of traffic, and the candidates that were proposed from it."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import Any, Literal

State = Literal["open", "accepted", "dismissed", "withdrawn"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def counts(db: Connection) -> Counter[str]:
    return Counter(dict(db.execute("SELECT text, count FROM inbox")))


def add(db: Connection, traffic: Mapping[str, int], digests: Iterable[str]) -> None:
    seen = now()
    db.executemany(
        "INSERT INTO inbox VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET count = count + excluded.count, last_seen = excluded.last_seen",
        [(text, count, seen, seen) for text, count in traffic.items()],
    )
    db.executemany("INSERT OR IGNORE INTO traffic_files VALUES (?)", [(digest,) for digest in digests])


def file_digests(db: Connection) -> set[str]:
    return {digest for (digest,) in db.execute("SELECT digest FROM traffic_files")}


def candidates(db: Connection) -> dict[int, tuple[State, dict[str, Any]]]:
    rows = db.execute("SELECT number, state, record FROM candidates ORDER BY number")
    return {number: (state, json.loads(record)) for number, state, record in rows}


def replace_open(db: Connection, records: Mapping[int, dict[str, Any]]) -> None:
    db.execute("UPDATE candidates SET state = 'withdrawn' WHERE state = 'open'")
    rows = [(number, json.dumps(record)) for number, record in records.items()]
    db.executemany("INSERT OR REPLACE INTO candidates VALUES (?, 'open', ?)", rows)


def set_state(db: Connection, number: int, state: State) -> None:
    db.execute("UPDATE candidates SET state = ? WHERE number = ?", [state, number])
