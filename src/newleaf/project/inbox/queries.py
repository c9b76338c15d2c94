"""What the review page shows, read from the project."""

import io
import threading
import zlib
from collections.abc import Callable
from typing import Any

from newleaf.data import Image
from newleaf.data.inputs import name_of, text_of
from newleaf.data.text import shortened
from newleaf.files import shell_word
from newleaf.model import Model
from newleaf.project.inbox import review
from newleaf.project.inbox.map import inbox_map
from newleaf.project.inbox.suggest import suggested
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.scores import summarise_classes
from newleaf.settings import read_settings
from newleaf.store import candidates, inbox, inputs, releases
from newleaf.store import examples as example_store
from newleaf.store.candidates import Member
from newleaf.store.database import Database

_SHOWN_CHARACTERS = 2000
_SUGGESTED_CHARACTERS = 20_000  # of a candidate's members in all, whose slots the model suggests
_THUMBNAIL = 192, 192


class ReviewQueries:
    """Where a query takes a `model`, that is the one which answers the page."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._kept: dict[str, tuple[object, Any]] = {}
        self._one_at_a_time = threading.Lock()

    def inbox_size(self) -> int:
        with self.database.transaction() as db:
            return inbox.size(db).inputs

    def state(self, model: Model) -> dict[str, Any]:
        with self.database.transaction() as db:
            size, outline, pending = inbox.size(db), candidates.outline(db), example_store.pending_counts(db)
            waiting = example_store.pending_labels(db)
            history, newest = releases.live_history(db), releases.next_number(db) - 1
            pruned = releases.pruned(db)
        taggers = model.heads.slots.taggers if model.heads.slots else []
        return {
            "project": self.database.folder.resolve().name,
            "project_argument": shell_word(self.database.folder),
            "release": history[-1],
            "rollback_to": history[-2] if len(history) > 1 and history[-2] not in pruned else None,
            "images": model.takes_images,
            "classes": model.classes,
            "waiting_classes": waiting,
            "slots": sorted({slot[0] for tagger in taggers for slot in tagger.types}),
            "inbox_days": read_settings(self.database.folder).inbox_days,
            "inbox": size.inputs,
            "unsurveyed": size.unsurveyed,
            "open": sum(state == "open" for _, state, _ in outline),
            "pending": sum(pending.values()),
            "version": zlib.crc32(repr((outline, pending, history, newest, pruned, model.release)).encode()),
        }

    def candidates(self) -> list[dict[str, Any]]:
        with self.database.transaction() as db:
            stored, pending = candidates.listed(db), example_store.pending_counts(db)
            learnt = example_store.candidates_in(db, releases.find(db, None).release)
        listed = []
        for number, record in stored.items():
            candidate = review.Candidate.of(self.database, number, record)
            fate = "waiting" if candidate.id in pending else "live" if candidate.id in learnt else "set aside"
            shown = {key: value for key, value in vars(candidate).items() if key not in ("members", "contact_sheet")}
            listed.append(shown | {"state": fate if record.state == "accepted" else record.state})
        return sorted(listed, key=lambda row: (row["origin"] != "feedback", -stored[int(row["id"][1:])].worth))

    def members(self, name: str, model: Model) -> list[dict[str, Any]]:
        with self.database.transaction() as db:
            _, candidate = review.find(db, name, "open", "accepted", "dismissed")
        shown, budget = list(map(_shown, candidate.members)), _SUGGESTED_CHARACTERS
        if candidate.state == "open" and model.finds_slots:
            unmarked = [row for row in shown if row["slots"] is None and (budget := budget - len(row["text"])) > 0]
            for row, answer in zip(unmarked, model.predict([row["text"] for row in unmarked]), strict=True):
                row["suggested"] = suggested(answer)
        return shown

    def thumbnail(self, digest: str) -> bytes:
        with self.database.transaction() as db:
            picture = inputs.stored_image(db, digest).picture()
        picture.thumbnail(_THUMBNAIL)
        picture.save(file := io.BytesIO(), "JPEG", quality=85)
        return file.getvalue()

    def map(self, model: Model) -> Any:
        with self.database.transaction() as db:
            size = inbox.size(db)
            version = model.release, candidates.outline(db), size.inputs - size.unsurveyed
        return self._remembered("map", version, lambda: inbox_map(self.database, model))

    def classes(self) -> Any:
        with self.database.transaction() as db:
            live = releases.find(db, None)
        return self._remembered("classes", live, lambda: self._classes(live.release))

    def _classes(self, number: int) -> Any:
        with self.database.transaction() as db:
            release = FittedRelease.stored(self.database, db, number)
        return summarise_classes(release)

    def classes_of(self, release: int) -> list[str]:
        with self.database.transaction() as db:
            return sorted(filter(None, example_store.inputs_by_label(db, releases.find(db, release).release, 1)))

    def _remembered(self, name: str, version: object, work: Callable[[], Any]) -> Any:
        with self._one_at_a_time:
            if name not in self._kept or self._kept[name][0] != version:
                self._kept[name] = version, work()
            return self._kept[name][1]


def _shown(member: Member) -> dict[str, Any]:
    text = text_of(member.input)
    return {
        "id": member.id,
        "name": shortened(name_of(member.input)),
        "text": text[:_SHOWN_CHARACTERS],
        "is_cut": len(text) > _SHOWN_CHARACTERS,
        "image": member.input.digest if isinstance(member.input, Image) else None,
        "frequency": member.frequency,
        "taken": member.taken,
        "slots": member.slots,
    }
