"""The inbox of traffic: each distinct input once, with how often and when it was seen."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import Any, NamedTuple

from newleaf.data import Input
from newleaf.data.inputs import chunks, key_of, record_of
from newleaf.data.recordings import MAX_RECORDED_BYTES, Sighting, timestamp
from newleaf.store import candidates, inputs

_ROOM_LEFT = 0.9  # of each limit after an eviction, so that a full inbox is not sorted for every arrival


@dataclass(frozen=True)
class Size:
    inputs: int  # that have not been accepted
    unsurveyed: int  # that came after the last discover


def counts(db: Connection) -> Counter[Input]:
    return Counter(_by_input(db, "SELECT line, path, count FROM inbox"))


def _by_input(db: Connection, query: str, *values: object) -> dict[Input, Any]:
    """Run a query of a line, its path and one more column, and give that column by input."""
    results = db.execute(query, values).fetchall()
    return {given: row[2] for given, row in zip(inputs.inputs_from(db, results), results, strict=True)}


class Row(NamedTuple):
    """An input of the inbox, in a form that is quick to read and to search."""

    line: str
    path: str | None
    text: str | None
    image: str | None
    frequency: int

    @classmethod
    def unseen(cls, given: Input) -> "Row":
        """A row for an input that never came as traffic."""
        record = record_of(given)
        return cls(*inputs.stored_form(given), record.get("text"), record.get("image"), 0)

    @property
    def key(self) -> str:
        return self.image or key_of(self.text or "")


def rows(db: Connection) -> list[Row]:
    """The inputs that came as traffic: the commonest first, and then the newest."""
    query = "SELECT line, path, json_extract(line, '$.text'), json_extract(line, '$.image'), count FROM inbox"
    return list(map(Row._make, db.execute(f"{query} WHERE count > 0 ORDER BY count DESC, id DESC")))


def by_id(db: Connection, ids: Set[str]) -> dict[str, Input]:
    identified = ((inputs.id_of_line(line), line, path) for line, path in db.execute("SELECT line, path FROM inbox"))
    return {input_id: inputs.input_from(db, line, path) for input_id, line, path in identified if input_id in ids}


def frequency(db: Connection, given: Input) -> int:
    """How often an input was seen, which is 0 if the inbox does not hold it."""
    row = db.execute("SELECT count FROM inbox WHERE line = ?", inputs.stored_form(given)[:1]).fetchone()
    return row[0] if row else 0


def any_input(db: Connection) -> Input | None:
    row = db.execute("SELECT line, path FROM inbox LIMIT 1").fetchone()
    return row and inputs.input_from(db, *row)


def size(db: Connection) -> Size:
    query = f"SELECT count(*), total(NOT surveyed) FROM inbox WHERE line NOT IN ({candidates.ACCEPTED_LINES})"
    return Size(*map(int, db.execute(query).fetchone()))


def commonest_ungrouped(db: Connection, most: int) -> list[Input]:
    """The commonest inputs that a discover has seen, and that are in no candidate."""
    query = "SELECT line, path FROM inbox WHERE surveyed AND line NOT IN (SELECT line FROM candidate_members)"
    rows = db.execute(f"{query} ORDER BY count DESC, {inputs.SCATTERED} LIMIT ?", [most])
    return [inputs.input_from(db, line, path) for line, path in rows]


def sample(db: Connection, most: int, most_chunks: int) -> dict[Input, int]:
    """Inputs that came as traffic, with their frequencies, in a scattered order that stays as the inbox grows.

    They fill at most `most_chunks` chunks, each of about 60,000 characters or 100 images.
    """
    query = f"SELECT line, path, count FROM inbox WHERE count > 0 ORDER BY {inputs.SCATTERED}, id LIMIT ?"
    frequencies = _by_input(db, query, most)
    return {given: frequencies[given] for given in next(chunks(frequencies, most_chunks), [])}


def keys(db: Connection) -> set[str]:
    return set(map(key_of, counts(db)))


def add(db: Connection, sightings: Sequence[Sighting], *, recorded: bool) -> None:
    """Add sightings to the inbox's counts.

    An input that was only ever `recorded` by a server can expire. One that someone gave in a file stays, and has a
    `recorded_bytes` of 0.
    """
    inputs.keep(db, (sighting.input for sighting in sightings))
    db.executemany(
        "INSERT INTO inbox VALUES (NULL, ?, ?, ?, ?, ?, ?, FALSE, NULL) ON CONFLICT DO UPDATE SET "
        "path = coalesce(excluded.path, path), count = count + excluded.count, "
        "first_seen = min(first_seen, excluded.first_seen), last_seen = max(last_seen, excluded.last_seen), "
        "recorded_bytes = min(recorded_bytes, excluded.recorded_bytes)",
        [
            (*inputs.stored_form(s.input), s.count, s.seen, s.seen, inputs.size(db, s.input) if recorded else 0)
            for s in sightings
        ],
    )
    # A period is a day of recording, or one discover's files.
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    db.executemany(
        "INSERT INTO sightings SELECT id, ?, ? FROM inbox WHERE line = ? "
        "ON CONFLICT DO UPDATE SET count = sightings.count + excluded.count",
        [(s.seen[:10] if recorded else now, s.count, inputs.stored_form(s.input)[0]) for s in sightings if s.count],
    )


def add_unseen(db: Connection, unseen: Iterable[Input], *, recorded: bool) -> None:
    """Give these inputs a row if they have none, without counting them as traffic."""
    add(db, [Sighting(given, 0, timestamp()) for given in unseen], recorded=recorded)


def by_period(db: Connection) -> defaultdict[int | None, dict[str, int]]:
    """How often each open candidate's members were seen in each period. Under None, all the inbox."""
    periods = defaultdict[int | None, dict[str, int]](dict)
    for number, period, count in db.execute(
        "SELECT NULL, period, sum(count) FROM sightings GROUP BY period UNION ALL "
        "SELECT number, period, sum(sightings.count) FROM candidates JOIN candidate_members ON candidate = number "
        "JOIN inbox USING (line) JOIN sightings ON input = id WHERE state = 'open' GROUP BY number, period"
    ):
        periods[number][period] = count
    return periods


def mark_surveyed(db: Connection, surveyed: Iterable[Input]) -> None:
    db.executemany(
        "UPDATE inbox SET surveyed = TRUE WHERE line = ? AND NOT surveyed",
        [inputs.stored_form(given)[:1] for given in surveyed],
    )


def looked_at(db: Connection, basis: str) -> dict[Input, bool]:
    """Whether each input was answered unknown when discover last looked through the whole inbox.

    It is empty if that look had another `basis`, which is a checksum of all else that the look depended on.
    """
    query = "SELECT line, path, was_unknown FROM inbox, last_look WHERE basis = ? AND was_unknown NOT NULL"
    return {given: bool(unknown) for given, unknown in _by_input(db, query, basis).items()}


def set_looked_at(db: Connection, basis: str, unknown: Mapping[Input, bool]) -> None:
    db.execute("DELETE FROM last_look")
    db.execute("INSERT INTO last_look VALUES (?)", [basis])
    rows = [(was_unknown, inputs.stored_form(given)[0]) for given, was_unknown in unknown.items()]
    db.executemany("UPDATE inbox SET was_unknown = ?1 WHERE line = ?2 AND was_unknown IS NOT ?1", rows)


def is_overfull(db: Connection, limit: int, times: int = 1) -> bool:
    """Whether the recorded inputs are over `times` their limit, in number or in bytes."""
    query = "SELECT count(*), total(recorded_bytes) FROM inbox WHERE recorded_bytes > 0"
    count, stored = db.execute(query).fetchone()
    return count > times * limit or stored > times * MAX_RECORDED_BYTES


def surplus(db: Connection, limit: int, oldest: str) -> dict[str, Input]:
    """The recorded inputs to delete, by line: the expired, and those seen longest ago if there are too many."""
    rows = db.execute("SELECT line, path FROM inbox WHERE recorded_bytes > 0 AND last_seen < ?", [oldest]).fetchall()
    if is_overfull(db, limit):
        rows += db.execute(
            "SELECT line, path FROM ("
            "  SELECT line, path, count(*) OVER kept AS place, sum(recorded_bytes) OVER kept AS stored"
            "  FROM inbox WHERE recorded_bytes > 0 WINDOW kept AS ("
            f"   ORDER BY line IN ({candidates.OPEN_LINES}) DESC, last_seen DESC, count DESC, rowid DESC"
            "  )"
            ") WHERE place > ? OR stored > ?",
            [max(1, _ROOM_LEFT * limit), _ROOM_LEFT * MAX_RECORDED_BYTES],
        )
    return {line: inputs.input_from(db, line, path) for line, path in rows}


def delete(db: Connection, lines: Iterable[str]) -> None:
    db.executemany("DELETE FROM inbox WHERE line = ?", [(line,) for line in lines])


def delete_unseen(db: Connection) -> None:
    """Delete the inputs that never came as traffic, and were typed for a candidate that is gone."""
    db.execute("DELETE FROM inbox WHERE count = 0 AND line NOT IN (SELECT line FROM candidate_members)")


def sources_read(db: Connection) -> dict[str, int]:
    """How many lines of each recording have been counted, and the digests of other files that have."""
    return dict(db.execute("SELECT source, lines FROM traffic_sources"))


def set_sources_read(db: Connection, sources: Mapping[str, int]) -> None:
    db.executemany("INSERT OR REPLACE INTO traffic_sources VALUES (?, ?)", sources.items())
