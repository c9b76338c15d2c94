"""Find inputs: those of the inbox by their words or their meaning, and a class's examples."""

import io
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from newleaf.data import Input
from newleaf.data.inputs import key_of, name_of, text_of
from newleaf.data.text import excerpt, normalised
from newleaf.errors import NewleafError
from newleaf.model import Model
from newleaf.project.features import FeatureSource
from newleaf.project.inbox import labels
from newleaf.project.queries.rows import Row, row_of, suggest_slots
from newleaf.store import inbox, inputs
from newleaf.store.database import Database
from newleaf.store.examples import Entry
from newleaf.store.live_examples import LiveExamples
from newleaf.vectors import Vectors

PAGE = 50  # rows
_THUMBNAIL = 192, 192
_EMBEDDING_SECONDS, _EMBEDDED_AT_ONCE = 1.5, 200  # a search by meaning replies after so long, with what it has


class InputQueries:
    def __init__(self, database: Database, live: LiveExamples) -> None:
        self.database, self.live = database, live
        self._embedded: tuple[object, dict[str, Vectors]] = None, {}  # an encoder's spec, and embeddings by line
        self._embedding = threading.Lock()

    def search(
        self, model: Model, words: str, *, by_meaning: bool, like: str | None, waiting: bool, start: int
    ) -> dict[str, Any]:
        """The inbox's unlabelled inputs or, with `waiting`, every input whose label waits for a grow.

        `like` is the id of an input, which stands in for the words. `unread` counts the inputs that a search by meaning
        has not reached yet. Asking again goes on from there.
        """
        with self.database.transaction() as db:
            learnt, pending, rows = self.live.by_key(db), labels.pending_by_key(db), inbox.rows(db)
            wanted = labels.find_inputs(db, self.live, {like})[like] if like else words
        if waiting:
            rows += _beside_the_inbox(rows, pending)
        if like or (by_meaning and words.strip() and model.kind.has_words):
            rows, unread = self._nearest(model, wanted, rows)
        else:
            matches, unread = _matcher(words), 0
            rows = [row for row in rows if matches(row.text or "", row.path)] if words.strip() else rows
        if waiting:
            rows = [row for row in rows if row.key in pending]
        else:
            rows = [row for row in rows if (key := row.key) not in pending and key not in learnt]
        page = rows[start : start + PAGE]
        with self.database.transaction() as db:
            on_page = [inputs.input_from(db, row.line, row.path) for row in page]
        answers = model.without_slots().answer(on_page, self._source(model).features(on_page)) if on_page else []
        shown = [
            _labelled_row(given, pending.get(row.key), learnt.get(row.key))
            | {"frequency": row.frequency, "answer": answer.label, "confidence": answer.confidence}
            for row, given, answer in zip(page, on_page, answers, strict=True)
        ]
        suggest_slots(shown, model)
        return {"rows": shown, "total": len(rows), "unread": unread}

    def examples(self, label: str | None, words: str, doubts: Mapping[str, Any], start: int) -> dict[str, Any]:
        """A class's examples, with those that wait to join or leave it. `doubts`, by `doubt_id`, come first."""
        with self.database.transaction() as db:
            learnt, by_id, pending = self.live.by_key(db), self.live.by_id(db), labels.pending_by_key(db)
        examples = [entry.example for entry in [*by_id.values(), *pending.values()] if entry.example.label == label]
        matches, places = _matcher(words), {name: place for place, name in enumerate(doubts)}
        ids = {e.input: doubt_id(name_of(e.input), label) for e in examples if matches(e.text, name_of(e.input))}
        ranked = sorted(ids, key=lambda given: (places.get(ids[given], len(places)), key_of(given) in learnt))
        rows = [
            _labelled_row(given, pending.get(key_of(given)), learnt.get(key_of(given)))
            | {"doubt": doubts.get(ids[given])}
            for given in ranked[start : start + PAGE]
        ]
        return {"rows": rows, "total": len(ranked), "doubtful": sum(name in doubts for name in ids.values())}

    def keys_to_delete(self, expect: Mapping[str, int | None]) -> list[str]:
        """What `Project.delete` knows these examples by. `expect` has the version of each one's label, by id."""
        with self.database.transaction() as db:
            learnt, pending = self.live.by_key(db), labels.pending_by_key(db)
            by_id = labels.find_inputs(db, self.live, set(expect))
        for name, version in expect.items():
            key = key_of(given := by_id[name])
            labels.check_unchanged(given, pending.get(key) or learnt.get(key), version)
            if key in pending:
                raise NewleafError(f"A change to {excerpt(name_of(given))} waits for a grow. Take that back first.")
        return [key_of(by_id[name]) for name in expect]

    def images_named(self, names: Sequence[str | None]) -> dict[str, str]:
        """The digests of the examples that go by these paths."""
        with self.database.transaction() as db:
            examples = (entry.example for entry in self.live.by_key(db).values())
            return {name_of(e.input): e.key for e in examples if not e.text and name_of(e.input) in names}

    def picture(self, digest: str, *, whole: bool) -> bytes:
        with self.database.transaction() as db:
            picture = inputs.stored_image(db, digest).picture()
        if not whole:
            picture.thumbnail(_THUMBNAIL)
        picture.save(file := io.BytesIO(), "JPEG", quality=90 if whole else 85)
        return file.getvalue()

    def _source(self, model: Model) -> FeatureSource:
        return FeatureSource.of(model, self.database.cache)

    def _nearest(self, model: Model, wanted: Input, rows: Sequence[inbox.Row]) -> tuple[list[inbox.Row], int]:
        """The rows that have an embedding by now, the most alike first, and how many have none."""
        deadline, source = time.monotonic() + _EMBEDDING_SECONDS, self._source(model)
        with self._embedding:
            encoder, kept = self._embedded
            kept = kept if encoder == model.encoder.spec else {}
            embedded = {row.line: kept[row.line] for row in rows if row.line in kept}
            missing = [row for row in rows if row.line not in embedded]
            for first in range(0, len(missing), _EMBEDDED_AT_ONCE):
                part = missing[first : first + _EMBEDDED_AT_ONCE]
                with self.database.transaction() as db:
                    part_inputs = [inputs.input_from(db, row.line, row.path) for row in part]
                embedded.update(zip((row.line for row in part), source.features(part_inputs).embeddings, strict=True))
                if time.monotonic() > deadline:
                    break
            self._embedded = model.encoder.spec, embedded
        if not (ready := [row for row in rows if row.line in embedded]):
            return [], 0
        query = model.without_slots().features([wanted]).embeddings[0]  # not through the cache, which would keep it
        likeness = np.array([embedded[row.line] for row in ready]) @ query
        return [ready[place] for place in np.argsort(-likeness, kind="stable")], len(rows) - len(ready)


def doubt_id(name: str, label: str | None) -> str:
    """The id of a doubt about an example's label. It is a hash, so that it does not hold the text."""
    return inputs.id_of_line(repr((name, label)))


def _beside_the_inbox(rows: Sequence[inbox.Row], pending: Mapping[str, Entry]) -> list[inbox.Row]:
    """Rows for the pending examples that are in none of these rows, such as those that were typed or edited."""
    keys = {row.key for row in rows}
    return [inbox.Row.unseen(entry.example.input) for key, entry in pending.items() if key not in keys]


def _matcher(query: str) -> Callable[[str, str | None], bool]:
    """Whether a text or its path has all the query's words, in any case and order."""
    words = normalised(query).split()

    def matches(text: str, path: str | None) -> bool:
        searched = normalised(f"{text} {path}" if path and path != text else text) if words else ""
        return all(word in searched for word in words)

    return matches


def _labelled_row(given: Input, waiting: Entry | None, learnt: Entry | None) -> Row:
    row = row_of(given) | {"version": labels.version_of(entry := waiting or learnt)}
    if entry is None:
        return row
    example = entry.example
    return row | {
        "label": example.label,
        "slots": example.slots if text_of(given) == example.text else None,
        "reviewed": example.reviewed,
        "is_learnt": learnt is not None,
        "is_waiting": waiting is not None,
        "waits_in": waiting.candidate if waiting and not labels.is_editable(waiting) else None,
    }
