"""Put what a server recorded into the inbox, and keep that within its cap and its retention time."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from sqlite3 import Connection

from newleaf import progress
from newleaf.data import Example, Input
from newleaf.data.recordings import Sighting, timestamp
from newleaf.errors import BusyError
from newleaf.settings import Settings
from newleaf.store import answers, cache, candidates, erasing, inbox, inputs, releases
from newleaf.store.candidates import Member
from newleaf.store.database import Database

MAX_CORRECTIONS = 10_000
TOO_MANY_CORRECTIONS = f"At most {MAX_CORRECTIONS:,} corrections can wait for review. Accept or dismiss some."


def record(database: Database, sightings: Sequence[Sighting], settings: Settings) -> None:
    """Add a server's sightings to the inbox. This needs no writer's lock, so it goes on during a grow."""
    with database.transaction() as db:
        bursting = inbox.is_overfull(db, settings.inbox_limit, times=2)
    if bursting:  # a long command has kept it from being tidied
        tidy(database, settings)
    with database.change() as db:
        if take_in(db, sightings):
            raise BusyError(TOO_MANY_CORRECTIONS)
        overfull = inbox.is_overfull(db, settings.inbox_limit)
    if overfull:
        with suppress(BusyError):
            tidy(database, settings)


def count_answers(database: Database, counts: Mapping[str | None, int], settings: Settings) -> None:
    with database.change() as db:
        answers.add(db, timestamp()[:10], counts, timestamp(settings.oldest_kept)[:10])


def take_in(db: Connection, sightings: Sequence[Sighting]) -> int:
    """Add recorded sightings and their corrections, and return how many corrections found no room."""
    inbox.add(db, sightings, recorded=True)
    corrections = {s.input: s.correction for s in sorted(sightings, key=lambda s: s.seen) if s.correction}
    return _propose(db, corrections) if corrections else 0


def tidy(database: Database, settings: Settings) -> None:
    with database.transaction() as db:
        if not find_surplus(db, settings):
            return
    with database.writing():
        expire(database, settings)


def expire(database: Database, settings: Settings) -> list[Input]:
    """Delete what is too old or too much, and return it. The caller holds the writer's lock."""
    with database.change() as db:
        if surplus := find_surplus(db, settings):
            progress.report(f"Deleting {surplus_in_words(len(surplus), settings)}")
            inbox.delete(db, surplus)
        candidates.drop_orphans(db)
        if surplus:  # before the rows' deletion is committed, so that a kill leaves nothing behind for good
            cache.keep_inputs(database.cache, erasing.stored_inputs(db), releases.live_preparer(database, db))
            shutil.rmtree(database.sheets, ignore_errors=True)
    if surplus:
        with database.change() as db:
            inputs.drop_unused_images(db)
    return list(surplus.values())


def surplus_in_words(count: int, settings: Settings) -> str:
    return (
        f"{count:,} recorded inputs that were last seen over {settings.inbox_days:,} days ago, "
        f"or longest ago in an inbox that is over its limit"
    )


def find_surplus(db: Connection, settings: Settings) -> dict[str, Input]:
    return inbox.surplus(db, settings.inbox_limit, timestamp(settings.oldest_kept))


def _propose(db: Connection, corrections: dict[Input, Example]) -> int:
    """Put corrections into a candidate for each label, and return how many found no room.

    They wait for a person, since whoever may predict may also correct.
    """
    room, left_out = MAX_CORRECTIONS - candidates.count_corrections(db), 0
    for given, example in corrections.items():
        if (room := room + candidates.drop_correction(db, given)) > 0:
            candidates.add_correction(db, Member(given, slots=example.slots), example.label)
            room -= 1
        else:
            left_out += 1
    return left_out
