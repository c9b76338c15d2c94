"""Which inputs of the inbox each release labelled for itself. They stay in the inbox alone, and are never examples."""

import json
from collections.abc import Iterable
from sqlite3 import Connection

from newleaf.data import Input
from newleaf.store import inputs


def add(db: Connection, release: int, learnt: Iterable[Input]) -> None:
    rows = [(release, inputs.stored_form(given)[0]) for given in learnt]
    db.executemany("INSERT OR IGNORE INTO self_labelled SELECT id, ? FROM inbox WHERE line = ?", rows)


def of_release(db: Connection, release: int) -> list[Input]:
    rows = db.execute("SELECT line, path FROM self_labelled JOIN inbox ON id = input WHERE release = ?", [release])
    return [inputs.input_from(db, line, path) for line, path in rows]


def count(db: Connection, release: int) -> int:
    """How many of the inputs that a release labelled for itself are still in the inbox."""
    return db.execute("SELECT count(*) FROM self_labelled WHERE release = ?", [release]).fetchone()[0]


def releases_of(db: Connection, lines: Iterable[str]) -> set[int]:
    """The releases that self-trained on any of these rows of the inbox."""
    query = "SELECT release FROM self_labelled JOIN inbox ON id = input WHERE line IN (SELECT value FROM json_each(?))"
    return {number for (number,) in db.execute(query, [json.dumps(list(lines))])}
