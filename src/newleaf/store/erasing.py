"""Take inputs out of every table, so that the database's file holds no trace of them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from sqlite3 import Connection

from newleaf.data import Input
from newleaf.data.inputs import name_of
from newleaf.store import candidates, inbox, inputs, releases


@dataclass
class Traces:
    examples: dict[int, Input] = field(default_factory=dict)  # by id
    traffic: dict[str, Input] = field(default_factory=dict)  # by line
    spared: list[Input] = field(default_factory=list)

    @property
    def inputs(self) -> list[Input]:
        return [*self.examples.values(), *self.traffic.values()]


def find(db: Connection, is_erased: Callable[[Input], bool]) -> Traces:
    traces = Traces()
    for query, found in [
        ("id, line, path FROM examples", traces.examples),
        ("line, line, path FROM inbox", traces.traffic),
    ]:
        for key, line, path in db.execute(f"SELECT {query}"):
            if is_erased(given := inputs.input_from(db, line, path)):
                found[key] = given  # type: ignore[index]
            else:
                traces.spared.append(given)
    return traces


def releases_trained_on(db: Connection, traces: Traces) -> list[int]:
    query = "SELECT DISTINCT release FROM members WHERE NOT withheld AND example IN (SELECT value FROM json_each(?))"
    return sorted(number for (number,) in db.execute(query, [json.dumps(list(traces.examples))]))


def erase(db: Connection, traces: Traces, stale: list[int], is_erased: Callable[[Input], bool]) -> None:
    for table in ("members", "pending", "tests", "standing", "examples"):
        column = "id" if table == "examples" else "example"
        db.execute(
            f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))",
            [json.dumps(list(traces.examples))],
        )
    inbox.delete(db, traces.traffic)
    db.executemany("INSERT OR IGNORE INTO stale VALUES (?)", [(number,) for number in stale])
    names = set(map(name_of, traces.inputs))
    for number, candidate in candidates.listed(db).items():
        if erased := {member.input for member in candidate.members if is_erased(member.input)}:
            if (candidate.state, candidate.origin) == ("open", "discovery"):
                candidates.withdraw(db, [number])
            else:
                candidates.put(db, number, candidates.unnamed(candidates.without(candidate, erased), number))
    for release in releases.listed(db):
        for comparison in release.gate["comparisons"]:
            flips = comparison["flips"]
            comparison["flips"] = [flip for flip in flips if not (flip["input"] in names or is_erased(flip["input"]))]
        (count,) = db.execute("SELECT count(*) FROM members WHERE release = ?", [release.release]).fetchone()
        releases.update(db, release.release, examples=count, gate=release.gate)
