"""The state that the page polls, and what a name that is typed there stands for."""

import zlib
from collections import Counter
from typing import Any

from newleaf.checking.names import Name, read_name
from newleaf.checking.notes import ENOUGH_MARKS
from newleaf.errors import StaleError
from newleaf.files import shell_word
from newleaf.model import Model
from newleaf.project.release.switch import check_live
from newleaf.settings import read_settings
from newleaf.store import candidates, inbox, releases
from newleaf.store import examples as example_store
from newleaf.store.database import Database


class ProjectQueries:
    def __init__(self, database: Database) -> None:
        self.database = database

    def inbox_size(self) -> int:
        with self.database.transaction() as db:
            return inbox.size(db).inputs

    def state(self, model: Model) -> dict[str, Any]:
        with self.database.transaction() as db:
            size, outline, batches = inbox.size(db), candidates.outline(db), example_store.pending_batches(db)
            history, newest, pruned = releases.live_history(db), releases.next_number(db) - 1, releases.pruned(db)
            founded, taught = releases.founded(db), example_store.pending_traffic(db)
            version = outline, batches, example_store.pending_checksum(db), releases.live_version(db), history, newest
        waiting, settings = Counter[str | None](), read_settings(self.database.folder)
        for batch in batches:
            waiting[batch.label] += batch.size
        return {
            "project": self.database.folder.resolve().name,
            "founded": founded,  # tells it from an earlier project in the same folder
            "project_argument": shell_word(self.database.folder),
            "release": history[-1],
            "rollback_to": history[-2] if len(history) > 1 and history[-2] not in pruned else None,
            "images": not model.kind.has_words,
            "classes": model.classes,
            "waiting": waiting.most_common(),
            "waiting_classes": sorted(waiting.keys() - {None, *model.classes}, key=str),
            "slots": _slot_names(model),
            "enough_marks": ENOUGH_MARKS,
            "inbox_days": settings.inbox_days,
            "self_train": settings.self_train,
            "inbox": size.inputs,
            "unsurveyed": size.unsurveyed,
            "open": sum(state == "open" for _, state, *_ in outline),
            "pending": waiting.total(),
            "taught": taught,
            "version": zlib.crc32(repr((version, pruned, model.release)).encode()),
        }

    def class_name(self, typed: str, model: Model, *, other_than: str | None = None) -> Name:
        """What a typed name stands for, among the live classes and those that wait for a grow."""
        return read_name(typed, {*model.classes, *self.waiting_classes(model)} - {other_than})

    def slot_name(self, typed: str, model: Model, others: list[str]) -> Name:
        """What a typed name stands for, among the live slots, the pending ones, and `others` that the person marked."""
        with self.database.transaction() as db:
            marked = {slot.name for entry in example_store.pending(db) for slot in entry.example.slots or ()}
        name = read_name(typed, {*_slot_names(model), *marked, *others})
        return name if name.label else Name("new", typed.strip())

    def waiting_classes(self, model: Model) -> set[str]:
        with self.database.transaction() as db:
            return {batch.label for batch in example_store.pending_batches(db) if batch.label} - {*model.classes}

    def queued(self) -> list[str]:
        with self.database.transaction() as db:
            return example_store.pending_ids(db)

    def check_unchanged(self, model: Model, live: int, new_classes: list[str] | None = None) -> None:
        """Refuse a change that was decided on under another release, or without sight of a class that it would add."""
        with self.database.transaction() as db:
            check_live(db, live)
        if new_classes is not None and (unseen := sorted(self.waiting_classes(model) - {*new_classes})):
            raise StaleError(f"Examples of a new class, {unseen[0]!r}, were queued meanwhile. Look again first.")


def _slot_names(model: Model) -> list[str]:
    taggers = model.heads.slots.taggers if model.heads.slots else []
    names = {slot[0] for tagger in taggers for slot in tagger.types} | {term.slot for term in model.lexicon.terms}
    return sorted(filter(None, names))
