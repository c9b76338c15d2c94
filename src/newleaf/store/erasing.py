"""Take inputs and the names of classes out of every table, so that the database's file holds no trace of them."""

import json
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from typing import Any

from newleaf.data import Input
from newleaf.data.inputs import key_of, name_of
from newleaf.store import candidates, inbox, inputs, releases, self_labelled

# In a release's record: the tables whose keys are labels, and the fields whose values never are.
_BY_LABEL = "renamed", "new_classes", "unknown", "recall"
_NOT_LABELS = "kind", "verdict", "name", "wrong", "input", "inputs", "new_slots"


@dataclass
class Traces:
    """The rows that an erase deletes, and the inputs of all the other rows."""

    examples: dict[int, Input] = field(default_factory=dict)  # by id
    traffic: dict[str, Input] = field(default_factory=dict)  # by line
    spared: list[Input] = field(default_factory=list)

    @property
    def inputs(self) -> list[Input]:
        return [*self.examples.values(), *self.traffic.values()]


def stored_inputs(db: Connection) -> Iterator[Input]:
    """Every input of the examples, the inbox and the candidates, under each path that it has."""
    for table in ("examples", "inbox", "candidate_members"):
        yield from (inputs.input_from(db, *row) for row in db.execute(f"SELECT line, path FROM {table}").fetchall())


def find(db: Connection, keys: Set[str]) -> Traces:
    """The rows of the examples and of the inbox whose inputs have these keys."""
    traces = Traces()
    for query, matches in [
        ("id, line, path FROM examples", traces.examples),
        ("line, line, path FROM inbox", traces.traffic),
    ]:
        for row_key, line, path in db.execute(f"SELECT {query}"):
            if key_of(given := inputs.input_from(db, line, path)) in keys:
                matches[row_key] = given  # type: ignore[index]
            else:
                traces.spared.append(given)
    return traces


def releases_trained_on(db: Connection, traces: Traces) -> list[int]:
    query = "SELECT DISTINCT release FROM members WHERE NOT withheld AND example IN (SELECT value FROM json_each(?))"
    numbers = {number for (number,) in db.execute(query, [json.dumps(list(traces.examples))])}
    return sorted(numbers | self_labelled.releases_of(db, traces.traffic))


def erase(db: Connection, traces: Traces, stale: list[int], is_erased: Callable[[Input], bool]) -> None:
    """Delete the rows, mark the `stale` releases, and take the inputs out of candidates and the gates' reports."""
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


def unname_candidates(db: Connection, is_erased: Callable[[str], bool]) -> None:
    """Clear the suggested names and keywords that may quote what was erased.

    Every candidate is checked, since they may come from members that have moved to another.
    """
    for number, candidate in candidates.listed(db).items():
        if any(map(is_erased, [*[candidate.name] * candidate.is_new, *candidate.keywords])):
            candidates.put(db, number, candidates.unnamed(candidate, number))


def class_names(db: Connection) -> set[str]:
    """Every name of a class that the project has had or been asked for, and still records."""
    query = "SELECT json_extract(line, '$.label') FROM examples UNION SELECT label FROM standing"
    query += " UNION SELECT label FROM answers"
    for key in ("label", "asked", "nearest_label", "merges"):
        query += f" UNION SELECT json_extract(record, '$.{key}') FROM candidates"
    names = {name for (name,) in db.execute(query) if name}
    for release in releases.listed(db):
        names.update(release.changes["new_classes"], *release.changes["renamed"].items())
    return names


def rename_classes(db: Connection, names: Mapping[str, str]) -> None:
    """Rename classes in the whole history, as if they never had their old names. The new ones must not be in use."""
    if not names:
        return
    for old, new in names.items():
        for table in ("standing", "answers"):
            db.execute(f"UPDATE {table} SET label = ? WHERE label = ?", [new, old])
        query = "SELECT id, line FROM examples WHERE json_extract(line, '$.label') = ?"
        for row, line in db.execute(query, [old]).fetchall():
            line = json.dumps(json.loads(line) | {"label": new}, ensure_ascii=False)
            db.execute("UPDATE examples SET line = ? WHERE id = ?", [line, row])
    for number, candidate in candidates.listed(db).items():
        labels = {key: getattr(candidate, key) for key in ("name", "label", "asked", "nearest_label", "merges")}
        if changes := {key: names[label] for key, label in labels.items() if label in names}:
            candidates.put(db, number, replace(candidate, **changes))  # type: ignore[arg-type]
    for release in releases.listed(db):
        releases.update(
            db, release.release, changes=_renamed(release.changes, names), gate=_renamed(release.gate, names)
        )


def _renamed(value: Any, names: Mapping[str, str], key: str = "") -> Any:
    """A part of a release's record with the classes' new names. `key` is the key that it is stored under."""
    if isinstance(value, dict) and key in _BY_LABEL:
        return {names.get(label, label): _renamed(item, names) for label, item in value.items()}
    if isinstance(value, dict):
        return {name: item if name in _NOT_LABELS else _renamed(item, names, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, names) for item in value]
    if key == "message":
        for old, new in names.items():
            value = value.replace(repr(old), repr(new))
    return names.get(value, value)
