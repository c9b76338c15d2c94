"""Labels that wait for a grow: give, change and take back those of single inputs and examples.

None of this takes a lock, so people go on labelling during any command.
"""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Connection

from newleaf.data import Example, Input, Slot
from newleaf.data.inputs import key_of, name_of
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError, StaleError
from newleaf.store import candidates, inbox, inputs
from newleaf.store import examples as example_store
from newleaf.store.database import Database
from newleaf.store.examples import EDITED, TAUGHT, Entry
from newleaf.store.live_examples import LiveExamples


@dataclass(frozen=True)
class LabelChange:
    id: str  # the input's
    expect: int | None  # the `version_of` its label when it was shown
    label: str | None = None
    slots: tuple[Slot, ...] | None = None  # all of them; None if nobody has marked it
    take_back: bool = False  # drop the label that waits, and give no other


def version_of(entry: Entry | None) -> int | None:
    """A number that changes with an input's label and slots, or None if it has no label."""
    if entry is None:
        return None
    return zlib.crc32(repr((entry.example.label, entry.example.slots or (), entry.example.reviewed)).encode())


def in_words(label: str | None) -> str:
    return "out of scope" if label is None else repr(label)


def pending_by_key(db: Connection) -> dict[str, Entry]:
    return {entry.example.key: entry for entry in example_store.pending(db)}


def is_editable(waiting: Entry | None) -> bool:
    """Whether an input's label can be changed by itself. A candidate's member is changed by reopening that."""
    return waiting is None or waiting.candidate in (None, TAUGHT, EDITED)


def put_pending(db: Connection, entries: Sequence[Entry]) -> None:
    """Queue entries for the next grow, each in place of any label that waits for the same input."""
    keys = {entry.example.key for entry in entries}
    example_store.drop_pending(db, [entry for entry in example_store.pending(db) if entry.example.key in keys])
    example_store.add_pending(db, entries)
    candidates.take_from_open(db, {entry.example.input for entry in entries if entry.example.reviewed})


def take_back_pending(database: Database, db: Connection, entries: Collection[Entry]) -> None:
    """Drop pending entries, unless a grow that is running is learning one of them."""
    if not entries:
        return
    if not set(entries).isdisjoint(example_store.pending(db, claimed=True)) and database.has_writer():
        raise StaleError("The grow that is running is learning that. When it has ended, change it or roll back.")
    example_store.drop_pending(db, entries)
    example_store.drop_unused(db)


def apply(database: Database, live: LiveExamples, changes: Sequence[LabelChange], traffic: bool) -> list[LabelChange]:
    """Make all of these changes or none, and return the changes that undo them."""
    with database.change() as db:
        learnt, pending = live.by_key(db), pending_by_key(db)
        by_id = find_inputs(db, live, {change.id for change in changes})
        arriving, leaving, undoing = [], [], []
        for change in changes:
            given = by_id[change.id]
            waiting, known = pending.get(key_of(given)), learnt.get(key_of(given))
            check_unchanged(given, waiting or known, change.expect)
            if waiting and not is_editable(waiting):
                raise NewleafError(f"{excerpt(name_of(given))} waits in {waiting.candidate}. Reopen that to change it.")
            if change.take_back and not waiting:
                raise StaleError(f"A grow has used {excerpt(name_of(given))} meanwhile. Change it under Classes.")
            entry = None if change.take_back else _entry(given, change, waiting, known, traffic)
            if entry and known and version_of(entry) == version_of(known) and not _is_claimed(db, waiting):
                entry = None  # it is back to what the live release has learnt
            if entry:
                arriving.append(entry)
            elif waiting:
                leaving.append(waiting)
            undo = LabelChange(change.id, version_of(entry or known), take_back=True)
            if waiting:
                undoing.append(replace(undo, label=waiting.example.label, slots=waiting.example.slots, take_back=False))
            elif entry:
                undoing.append(undo)
        take_back_pending(database, db, leaving)
        put_pending(db, arriving)
    return undoing


def find_inputs(db: Connection, live: LiveExamples, ids: set[str]) -> Mapping[str, Input]:
    """The inputs with these ids, from among the live release's examples, the pending ones and the inbox."""
    found = {name: entry.example.input for name in ids if (entry := live.by_id(db).get(name))}
    found |= {inputs.id_of(entry.example.input): entry.example.input for entry in example_store.pending(db)}
    if missing := ids - found.keys():
        found |= inbox.by_id(db, missing)
    if ids - found.keys():
        raise StaleError("An input was deleted, erased or expired meanwhile. Nothing was changed.")
    return found


def check_unchanged(given: Input, entry: Entry | None, expect: int | None) -> None:
    if version_of(entry) != expect:
        event = f"Its label is now {in_words(entry.example.label)}" if entry else "It has no label now"
        raise StaleError(f"Someone changed {excerpt(name_of(given))} meanwhile. {event}, and your change was not made.")


def _is_claimed(db: Connection, waiting: Entry | None) -> bool:
    return waiting is not None and waiting in example_store.pending(db, claimed=True)


def _entry(given: Input, change: LabelChange, waiting: Entry | None, known: Entry | None, traffic: bool) -> Entry:
    """The pending entry that a change makes. It keeps the group and the slots' values of the entry before it."""
    if not (before := waiting or known):
        return Entry(Example(given, change.label, change.slots, traffic=traffic), TAUGHT)
    old = before.example
    valued = {replace(slot, value=None): slot for slot in old.slots or ()}  # the page does not show values
    slots = change.slots and tuple(valued.get(slot, slot) for slot in change.slots)
    example = Example(given, change.label, slots, old.group, traffic=traffic or old.traffic)
    return Entry(example, EDITED, edited=True) if known else Entry(example, TAUGHT)
