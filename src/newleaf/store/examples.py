"""Examples in the database: those of each release, those waiting for the next, and the team's test set."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from newleaf.data import Example


@dataclass(frozen=True)
class Entry:
    """An example with its place in the project."""

    example: Example
    candidate: str | None = None  # set if it was accepted here, and is in none of the team's files
    fold: int = 0
    withheld: bool = False  # kept, but not trained on, because the test set holds it


def of_release(db: Connection, release: int) -> list[Entry]:
    rows = db.execute(
        "SELECT line, candidate, fold, withheld FROM members JOIN examples ON id = example WHERE release = ?", [release]
    )
    source = f"release {release}"
    return [Entry(_parse(line, source), candidate, fold, bool(held)) for line, candidate, fold, held in sorted(rows)]


def add_to_release(db: Connection, release: int, entries: Sequence[Entry]) -> None:
    _keep(db, (entry.example for entry in entries))
    db.executemany(
        "INSERT INTO members SELECT ?, id, ?, ?, ? FROM examples WHERE line = ?",
        [(release, entry.candidate, entry.fold, entry.withheld, entry.example.line) for entry in entries],
    )


def pending(db: Connection) -> list[Entry]:
    rows = db.execute("SELECT line, candidate FROM pending JOIN examples ON id = example ORDER BY line")
    return [Entry(_parse(line, candidate or "restored"), candidate) for line, candidate in rows]


def set_pending(db: Connection, entries: Sequence[Entry]) -> None:
    _keep(db, (entry.example for entry in entries))
    db.execute("DELETE FROM pending")
    db.executemany(
        "INSERT OR REPLACE INTO pending SELECT id, ? FROM examples WHERE line = ?",
        [(entry.candidate, entry.example.line) for entry in entries],
    )


def tests(db: Connection) -> list[Example]:
    rows = db.execute("SELECT line FROM tests JOIN examples ON id = example ORDER BY line")
    return [_parse(line, "the test set") for (line,) in rows]


def set_tests(db: Connection, examples: Sequence[Example]) -> None:
    _keep(db, examples)
    db.execute("DELETE FROM tests")
    db.executemany("INSERT OR IGNORE INTO tests SELECT id FROM examples WHERE line = ?", [(e.line,) for e in examples])


def set_aside(db: Connection, live: int | None) -> list[Entry]:
    """What releases off the live one's line of descent added, and accepted examples that a forced train dropped.

    This is worked out and never stored, so promoting or rolling back cannot leave it out of date.
    """
    rows = db.execute(
        """
        WITH RECURSIVE descent(number) AS (
            SELECT :live UNION SELECT parent FROM releases JOIN descent USING (number) WHERE parent IS NOT NULL
        ), inherited AS (SELECT DISTINCT example FROM members WHERE release IN descent)
        SELECT line, max(candidate), example IN inherited FROM members JOIN examples ON id = example
        WHERE (example NOT IN inherited OR candidate IS NOT NULL)
            AND example NOT IN (SELECT example FROM pending UNION SELECT example FROM members WHERE release = :live)
        GROUP BY example ORDER BY line
        """,
        {"live": live or 0},
    ).fetchall()
    superseded = {e.example.key for e in of_release(db, live)} if live and any(row[2] for row in rows) else set()
    entries = [(Entry(_parse(line, "set aside"), candidate), inherited) for line, candidate, inherited in rows]
    return [entry for entry, inherited in entries if not (inherited and entry.example.key in superseded)]


def _keep(db: Connection, examples: Iterable[Example]) -> None:
    db.executemany("INSERT OR IGNORE INTO examples (line) VALUES (?)", [(example.line,) for example in examples])


def _parse(line: str, source: str) -> Example:
    return Example.from_record(json.loads(line), source)
