"""What refused, unpromoted and rolled-back releases added is set aside, and can be taken back."""

from collections.abc import Collection, Sequence, Set
from dataclasses import replace
from sqlite3 import Connection

from newleaf.data import Example
from newleaf.errors import NewleafError
from newleaf.project.release.renames import steps_between, with_todays_labels
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database
from newleaf.store.examples import EDITED, TAUGHT, Entry
from newleaf.store.releases import Release, descent_of


def set_aside(db: Connection) -> list[Entry]:
    """What releases off the live one's line of descent added, and accepted examples that a forced train dropped.

    This is worked out and never stored, so promoting, rolling back and renaming cannot leave it out of date.
    """
    listed, live = releases.listed(db), releases.live(db)
    descent = descent_of(listed, live)
    in_descent = {release.release for release in descent}
    current = example_store.of_release(db, live) if live and _may_have_set_aside(listed, descent) else []
    classes = {entry.example.label for entry in current}

    def as_today(entries: Sequence[Entry], number: int | None) -> dict[str, Entry]:
        steps = steps_between(descent_of(listed, number), descent)
        return {entry.example.line: entry for entry in with_todays_labels(entries, steps, classes)}

    aside, dropped = dict[str, Entry](), dict[str, Entry]()
    for release in listed:
        is_kept = release.release in in_descent
        if aside or not is_kept:
            added = as_today(example_store.added_by(db, release), release.release)
            # A candidate that was undone and accepted again counts under its last label only.
            again = {entry.candidate for entry in added.values()} - {None, TAUGHT, EDITED}
            aside = {line: entry for line, entry in aside.items() if entry.candidate not in again and line not in added}
            aside |= {} if is_kept else added
        if is_kept and release.command == "train":
            accepted = [replace(e, edited=False) for e in example_store.dropped_by(db, release) if e.candidate]
            dropped |= as_today(accepted, release.parent)
    present, keys = {e.example.line for e in current}, {e.example.key for e in current}
    waiting = {entry.example.key for entry in example_store.pending(db)}  # a later label holds
    aside = {line: entry for line, entry in dropped.items() if entry.example.key not in keys} | aside
    return [aside[line] for line in sorted(aside.keys() - present) if aside[line].example.key not in waiting]


def _may_have_set_aside(listed: Sequence[Release], descent: Sequence[Release]) -> bool:
    """Whether any release was left behind or trained afresh. Most projects only grow, and need not be read."""
    return len(listed) > len(descent) or any(release.command == "train" for release in descent[1:])


def restore(database: Database, labels: Collection[str | None], candidates: Collection[str]) -> list[Example]:
    with database.deciding(), database.change() as db:
        aside = set_aside(db)
        aside += _of_removed_classes(db, set(candidates) - {entry.candidate for entry in aside})
        missing = [label for label in labels if all(entry.example.label != label for entry in aside)]
        missing += [name for name in candidates if all(entry.candidate != name for entry in aside)]
        if missing:
            raise NewleafError(f"Nothing of {missing[0]!r} is set aside. newleaf restore lists what is.")
        chosen = [entry for entry in aside if entry.example.label in labels or entry.candidate in candidates]
        example_store.add_pending(db, chosen)
        return [entry.example for entry in chosen]


def _of_removed_classes(db: Connection, candidates: Set[str]) -> list[Entry]:
    """What these candidates gave to classes that were then removed. It comes back only when it is named."""
    if not (candidates and (live := releases.live(db))):
        return []
    present = {entry.example.key for entry in example_store.of_release(db, live) + example_store.pending(db)}
    removals = [release for release in releases.descent(db, live) if release.command == "remove"]
    dropped = {entry.example.key: entry for release in removals for entry in example_store.dropped_by(db, release)}
    return [replace(e, edited=False) for key, e in dropped.items() if e.candidate in candidates and key not in present]
