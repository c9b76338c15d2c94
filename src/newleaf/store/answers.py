"""How often a recording server gave each answer on each day. No input is kept here."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from sqlite3 import Connection

_UNKNOWN = ""  # stands for None, which a key cannot hold


def add(db: Connection, day: str, counts: Mapping[str | None, int], oldest_kept: str) -> None:
    """Add to one day's count of each answer, and delete the days before `oldest_kept`."""
    db.executemany(
        "INSERT INTO answers VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
        [(day, label or _UNKNOWN, count) for label, count in counts.items()],
    )
    db.execute("DELETE FROM answers WHERE day < ?", [oldest_kept])


def by_day(db: Connection, first: str) -> dict[str, Counter[str | None]]:
    days = defaultdict[str, Counter[str | None]](Counter)
    for day, label, count in db.execute("SELECT day, label, count FROM answers WHERE day >= ? ORDER BY day", [first]):
        days[day][label or None] = count
    return days
