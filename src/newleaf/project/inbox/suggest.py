"""Fill in the slots that the live release finds in accepted texts."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from newleaf.data import Slot
from newleaf.data.example import MAX_SLOTS
from newleaf.errors import StorageError
from newleaf.model import Prediction
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database
from newleaf.store.examples import Entry

_LEAST_CONFIDENCE = 0.5  # of a slot that is suggested


def fill_slots(database: Database, candidates: Iterable[int]) -> None:
    """Give these candidates' unmarked pending examples the slots that the live release finds.

    They are only suggested: a tagger that learnt from its own answers would learn to miss what it missed.
    """
    with suppress(StorageError):  # the texts are already accepted, so the command must not say that it failed
        _fill(database, {f"c{number}" for number in candidates})


def _fill(database: Database, names: set[str]) -> None:
    with database.transaction() as db:
        pending, live = example_store.pending(db), releases.live(db)
        unmarked = [e for e in pending if e.candidate in names and e.example.label and e.example.slots is None]
        if not (unmarked and live and (model := releases.load_model(database, db, live)).finds_slots):
            return
    answers = dict(zip(unmarked, model.stream(entry.example.input for entry in unmarked), strict=True))

    def fitting(entry: Entry) -> tuple[Slot, ...]:
        """The suggested slots that the entry's class allows, since its text may have been taken for another class."""
        head, label = model.heads.slots, entry.example.label or ""
        return tuple(slot for slot in suggested(answers[entry]) if not head or head.allows(label, slot.name))

    with database.change() as db:
        waiting = [entry for entry in example_store.pending(db) if entry in answers]
        filled = [replace(entry, example=replace(entry.example, suggested_slots=fitting(entry))) for entry in waiting]
        example_store.replace_pending(db, waiting, filled)


def suggested(answer: Prediction) -> tuple[Slot, ...]:
    return tuple(
        Slot(slot.name, slot.start, slot.end, None, slot.role, slot.group)
        for slot in answer.slots[:MAX_SLOTS]
        if slot.confidence >= _LEAST_CONFIDENCE
    )
