"""What the review page shows, read from the project."""

import io
import threading
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from newleaf.data import Image
from newleaf.data.inputs import name_of, text_of
from newleaf.data.text import shortened
from newleaf.project import Project, review
from newleaf.project.filling import suggested
from newleaf.project.mapping import inbox_map
from newleaf.server.service import Service
from newleaf.store import candidates, inbox, inputs, releases
from newleaf.store import examples as example_store
from newleaf.store.candidates import Member
from newleaf.store.database import Database
from newleaf.store.settings import read_settings

_SHOWN_CHARACTERS = 2000
_SUGGESTED_CHARACTERS = 20_000  # of a candidate's members in all, whose slots the model suggests
_THUMBNAIL = 192, 192


class Desk:
    def __init__(self, service: Service, database: Database, project: Project) -> None:
        self.service, self.database, self.project = service, database, project
        self._kept: dict[str, tuple[object, Any]] = {}
        self._one_at_a_time = threading.Lock()

    def state(self) -> dict[str, Any]:
        model, options, job = self.service.live.model, self.service.options, self.service.jobs.last
        job = job and replace(job)  # before the rest, which must not be older than a job that has ended
        with self.database.transaction() as db:
            size, outline, pending = inbox.size(db), candidates.outline(db), example_store.pending_counts(db)
            waiting = example_store.pending_labels(db)
            history, newest = releases.live_history(db), releases.next_number(db) - 1
            pruned = releases.pruned(db)
        taggers = model.heads.slots.taggers if model.heads.slots else []
        return {
            "project": self.database.folder.resolve().name,
            "release": history[-1],
            "rollback_to": history[-2] if len(history) > 1 and history[-2] not in pruned else None,
            "images": model.takes_images,
            "classes": model.classes,
            "waiting_classes": waiting,
            "slots": sorted({slot[0] for tagger in taggers for slot in tagger.types}),
            "recording": "inbox" if options.record else "files" if options.record_to else None,
            "inbox_days": read_settings(self.database.folder).inbox_days,
            "inbox": size.inputs,
            "unsurveyed": size.unsurveyed,
            "open": sum(state == "open" for _, state, _ in outline),
            "pending": sum(pending.values()),
            "unknown_share": self.service.metrics.unknown_share,
            "job": job,
            "version": zlib.crc32(repr((outline, pending, history, newest, pruned, model.release)).encode()),
        }

    def candidates(self) -> list[dict[str, Any]]:
        with self.database.transaction() as db:
            stored, pending = candidates.listed(db), example_store.pending_counts(db)
            learnt = example_store.candidates_in(db, releases.find(db, None).release)
        listed = []
        for number, own in stored.items():
            candidate = review.Candidate.of(self.database, number, own)
            fate = "waiting" if candidate.id in pending else "live" if candidate.id in learnt else "set aside"
            shown = {key: value for key, value in vars(candidate).items() if key not in ("members", "contact_sheet")}
            listed.append(shown | {"state": fate if own.state == "accepted" else own.state})
        return sorted(listed, key=lambda own: (own["origin"] != "feedback", -stored[int(own["id"][1:])].worth))

    def members(self, name: str) -> list[dict[str, Any]]:
        with self.database.transaction() as db:
            _, candidate = review.find(db, name, "open", "accepted", "dismissed")
        model, shown, budget = self.service.live.model, list(map(_shown, candidate.members)), _SUGGESTED_CHARACTERS
        if candidate.state == "open" and model.finds_slots:
            unmarked = [own for own in shown if own["slots"] is None and (budget := budget - len(own["text"])) > 0]
            for own, answer in zip(unmarked, model.predict([own["text"] for own in unmarked]), strict=True):
                own["suggested"] = suggested(answer)
        return shown

    def thumbnail(self, digest: str) -> bytes:
        with self.database.transaction() as db:
            picture = inputs.stored_image(db, digest).picture()
        picture.thumbnail(_THUMBNAIL)
        picture.save(file := io.BytesIO(), "JPEG", quality=85)
        return file.getvalue()

    def map(self) -> Any:
        model = self.service.live.model
        with self.database.transaction() as db:
            size = inbox.size(db)
            version = model.release, candidates.outline(db), size.inputs - size.unsurveyed
        return self._remembered("map", version, lambda: inbox_map(self.database, model))

    def classes(self) -> Any:
        with self.database.transaction() as db:
            live = releases.find(db, None)
        return self._remembered("classes", live, lambda: self.project.classes(live.release))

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
