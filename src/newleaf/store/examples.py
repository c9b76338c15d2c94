"""Examples in the database: those of each release, those waiting for the next, and the team's test set."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any, NamedTuple

from newleaf.data import Example, Input
from newleaf.data.inputs import path_of
from newleaf.store import inputs, releases

# These stand in for a candidate's id, in an entry that came from no candidate.
TAUGHT = "teach"  # it was labelled one input at a time
EDITED = "edit"  # it was given another label or other slots on the review page


@dataclass(frozen=True, slots=True)
class Entry:
    """An example with its place in the project."""

    example: Example
    candidate: str | None = None  # set if it was accepted here, and is in none of the team's files
    fold: int = 0
    withheld: bool = False  # kept, but not trained on, because the test set holds it
    edited: bool = False  # its label was changed here


def trained_on(entries: Iterable[Entry]) -> list[Example]:
    return [entry.example for entry in entries if not entry.withheld]


def machine_made(entries: Sequence[Entry]) -> set[str]:
    """The classes of which no person has labelled an example, or chosen the name."""
    labels = {entry.example.label for entry in entries if entry.example.label}
    return labels - {entry.example.label for entry in entries if entry.example.reviewed or entry.edited}


def with_pending(learnt: Iterable[Entry], pending: Sequence[Entry]) -> list[Entry]:
    """A release's entries and the pending ones. A label that waits for a grow replaces the one that was learnt."""
    waiting = {entry.example.key for entry in pending}
    return [*(entry for entry in learnt if entry.example.key not in waiting), *pending]


def of_live(db: Connection) -> list[Entry]:
    """The live release's entries, or none if no release is live."""
    return of_release(db, live) if (live := releases.live(db)) else []


def of_release(db: Connection, release: int) -> list[Entry]:
    rows = db.execute(
        "SELECT line, path, candidate, fold, withheld, edited FROM members JOIN examples ON id = example "
        "WHERE release = ? ORDER BY line",
        [release],
    ).fetchall()
    examples = parse_all(db, rows, f"release {release}")
    return [
        Entry(example, name, fold, bool(withheld), bool(edited))
        for example, (_, _, name, fold, withheld, edited) in zip(examples, rows, strict=True)
    ]


def added_by(db: Connection, release: releases.Release) -> list[Entry]:
    """The entries that a release has and its parent does not, except those that a command like rename relabelled."""
    return [e for e in _only_in(db, release.release, release.parent) if not e.edited or e.candidate == EDITED]


def dropped_by(db: Connection, release: releases.Release) -> list[Entry]:
    """The entries that a release's parent has, and the release does not."""
    return _only_in(db, release.parent, release.release)


def _only_in(db: Connection, release: int | None, other: int | None) -> list[Entry]:
    rows = db.execute(
        "SELECT line, path, candidate, edited FROM members JOIN examples ON id = example "
        "WHERE release = ? AND example NOT IN (SELECT example FROM members WHERE release = ?)",
        [release, other],
    )
    return [Entry(parse(db, line, path, "set aside"), name, edited=bool(edited)) for line, path, name, edited in rows]


def inputs_by_label(db: Connection, release: int, most: int) -> dict[str | None, list[Input]]:
    """Up to `most` inputs of each label, in a scattered order, which is much quicker than reading them all."""
    by_label = defaultdict(list)
    for label, line, path in db.execute(
        "SELECT label, line, path FROM ("
        "  SELECT json_extract(line, '$.label') AS label, line, path,"
        f"    row_number() OVER (PARTITION BY json_extract(line, '$.label') ORDER BY {inputs.SCATTERED}) AS place"
        "  FROM members JOIN examples ON id = example WHERE release = ? AND NOT withheld"
        ") WHERE place <= ?",
        [release, most],
    ):
        by_label[label].append(inputs.input_from(db, line, path))
    return dict(by_label)


def inputs_of_label(db: Connection, release: int, label: str | None) -> list[Input]:
    rows = db.execute(
        "SELECT line, path FROM members JOIN examples ON id = example "
        "WHERE release = ? AND NOT withheld AND json_extract(line, '$.label') IS ? ORDER BY line",
        [release, label],
    )
    return [inputs.input_from(db, line, path) for line, path in rows]


def candidates_in(db: Connection, release: int | None) -> set[str]:
    """The candidates that gave examples to this release, or with None to any release."""
    query = "SELECT DISTINCT candidate FROM members WHERE candidate NOT NULL"
    rows = db.execute(query) if release is None else db.execute(f"{query} AND release = ?", [release])
    return {candidate for (candidate,) in rows}


class Batch(NamedTuple):
    """The examples that one candidate gave to one class."""

    candidate: str | None
    label: str | None
    size: int


def pending_batches(db: Connection) -> list[Batch]:
    query = "SELECT candidate, json_extract(line, '$.label'), count(*) FROM pending JOIN examples ON id = example"
    return [Batch(*row) for row in db.execute(f"{query} GROUP BY 1, 2")]


def pending_traffic(db: Connection) -> int:
    """How many labels of traffic, given one input at a time, wait for a grow."""
    query = "SELECT count(*) FROM pending JOIN examples ON id = example WHERE candidate = ?"
    return db.execute(f"{query} AND json_extract(line, '$.traffic')", [TAUGHT]).fetchone()[0]


def labels_in_use(db: Connection) -> set[str]:
    """The live release's classes, and those that wait for a grow."""
    rows = db.execute(
        "SELECT DISTINCT json_extract(line, '$.label') FROM examples WHERE id IN "
        "(SELECT example FROM members WHERE release = ? UNION ALL SELECT example FROM pending)",
        [releases.live(db)],
    )
    return {label for (label,) in rows if label}


def accepted_batches(db: Connection, release: int) -> list[Batch]:
    query = "SELECT candidate, json_extract(line, '$.label'), count(*) FROM members JOIN examples ON id = example"
    rows = db.execute(f"{query} WHERE release = ? AND candidate NOT NULL GROUP BY 1, 2", [release])
    return [Batch(*row) for row in rows]


def pending_checksum(db: Connection) -> int:
    """A number that changes whenever a pending example does."""
    (lines,) = db.execute("SELECT group_concat(line) FROM pending JOIN examples ON id = example").fetchone()
    return zlib.crc32((lines or "").encode())


def add_to_release(
    db: Connection, release: int, entries: Sequence[Entry], parent: int | None, earlier: Sequence[Entry]
) -> None:
    """Store a new release's entries.

    `earlier` are the parent's entries, as they were read. Most are the very same objects in `entries`, and their rows
    are copied in one statement.
    """
    kept = {id(entry) for entry in entries} & {id(entry) for entry in earlier}
    db.execute(
        "INSERT INTO members SELECT ?, example, candidate, fold, withheld, edited FROM members WHERE release = ?",
        [release, parent],
    )
    db.executemany(
        "DELETE FROM members WHERE release = ? AND example = (SELECT id FROM examples WHERE line = ?)",
        [(release, entry.example.line) for entry in earlier if id(entry) not in kept],
    )
    fresh = [entry for entry in entries if id(entry) not in kept]
    _keep(db, [entry.example for entry in fresh])
    db.executemany(
        "INSERT INTO members SELECT ?, id, ?, ?, ?, ? FROM examples WHERE line = ?",
        [(release, e.candidate, e.fold, e.withheld, e.edited, e.example.line) for e in fresh],
    )


def pending(db: Connection, *, claimed: bool = False) -> list[Entry]:
    """The entries that wait for a grow. With `claimed`, only those that the last grow set out to learn."""
    tables = "pending JOIN claimed USING (example)" if claimed else "pending"
    rows = db.execute(f"SELECT line, path, candidate FROM {tables} JOIN examples ON id = example ORDER BY line")
    return [Entry(parse(db, line, path, name or "restored"), name, edited=name == EDITED) for line, path, name in rows]


def pending_ids(db: Connection) -> list[str]:
    return [inputs.id_of_line(line) for (line,) in db.execute("SELECT line FROM pending JOIN examples ON id = example")]


def claim_pending(db: Connection, ids: Set[str] | None) -> list[Entry]:
    """Mark and return the pending entries that a grow will learn: those with these `pending_ids`, or with None all."""
    rows = db.execute("SELECT example, line FROM pending JOIN examples ON id = example").fetchall()
    chosen = [(example,) for example, line in rows if ids is None or inputs.id_of_line(line) in ids]
    db.execute("DELETE FROM claimed")
    db.executemany("INSERT INTO claimed VALUES (?)", chosen)
    return pending(db, claimed=True)


def add_pending(db: Connection, entries: Sequence[Entry]) -> None:
    _keep(db, [entry.example for entry in entries])
    db.executemany(
        "INSERT OR REPLACE INTO pending SELECT id, ? FROM examples WHERE line = ?",
        [(entry.candidate, entry.example.line) for entry in entries],
    )


def drop_pending(db: Connection, entries: Iterable[Entry]) -> None:
    db.executemany(
        "DELETE FROM pending WHERE example = (SELECT id FROM examples WHERE line = ?)",
        [(entry.example.line,) for entry in entries],
    )


def replace_pending(db: Connection, old: Collection[Entry], new: Collection[Entry]) -> None:
    """Replace the `old` pending entries with the `new`, and leave alone whatever was queued since `old` was read."""
    before, after = set(old), set(new)
    drop_pending(db, [entry for entry in pending(db) if entry in before and entry not in after])
    add_pending(db, [entry for entry in new if entry not in before])


def drop_unused(db: Connection) -> None:
    used = " UNION ".join(f"SELECT example FROM {table}" for table in ("members", "pending", "tests"))
    db.execute(f"DELETE FROM examples WHERE id NOT IN ({used})")


def every(db: Connection) -> Iterator[Example]:
    return (parse(db, line, path, "") for line, path in db.execute("SELECT line, path FROM examples"))


def tests(db: Connection) -> list[Example]:
    rows = db.execute("SELECT line, path FROM tests JOIN examples ON id = example ORDER BY line")
    return [parse(db, line, path, "the test set") for line, path in rows]


def tests_given_with(db: Connection) -> int:
    """The release that the test set was given with, whose class names it has. 0 if there is no test set."""
    return db.execute("SELECT coalesce(max(release), 0) FROM tests").fetchone()[0]


def set_tests(db: Connection, examples: Sequence[Example], release: int) -> None:
    _keep(db, examples)
    db.execute("DELETE FROM tests")
    rows = [(release, example.line) for example in examples]
    db.executemany("INSERT OR IGNORE INTO tests SELECT id, ? FROM examples WHERE line = ?", rows)


def _keep(db: Connection, examples: Sequence[Example]) -> None:
    """Store the examples that are new. One that is known takes the path under which it was last given."""
    inputs.keep(db, (example.input for example in examples))
    db.executemany(
        "INSERT INTO examples (line, path) VALUES (?, ?) "
        "ON CONFLICT DO UPDATE SET path = excluded.path WHERE path IS NOT excluded.path AND excluded.path NOT NULL",
        [(example.line, path_of(example.input)) for example in examples],
    )


def parse_all(db: Connection, rows: Sequence[Sequence[Any]], source: str) -> list[Example]:
    """The examples of rows that each begin with a line and its path."""
    records = inputs.records_from(db, rows)
    return [Example.from_stored(record, row[0], source) for record, row in zip(records, rows, strict=True)]


def parse(db: Connection, line: str, path: str | None, source: str) -> Example:
    return Example.from_stored(inputs.record_from(db, line, path), line, source)
