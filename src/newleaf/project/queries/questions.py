"""Teach's questions, dealt out so that two people are not asked the same."""

import threading
import time
from collections.abc import Collection
from sqlite3 import Connection

from newleaf.data.inputs import key_of
from newleaf.model import Model
from newleaf.project.inbox import labels, teach
from newleaf.project.inbox.teach import MOST_QUESTIONS, Question
from newleaf.project.queries.rows import Row, row_of, suggest_slots
from newleaf.store import inbox, inputs, releases
from newleaf.store.database import Database
from newleaf.store.live_examples import LiveExamples

_CHOSEN, _DEALT = 50, 3  # how many questions are chosen at a time, and how many a reviewer gets at a time
_RESERVED_SECONDS = 600


class QuestionQueue:
    def __init__(self, database: Database, live: LiveExamples) -> None:
        self.database, self.live = database, live
        self._chosen: tuple[object, dict[str, Question]] = None, {}  # for which releases, and by the input's id
        self._reserved: dict[str, tuple[float, set[str]]] = {}  # by reviewer, until when, and which
        self._lock = threading.Lock()

    def deal(self, model: Model, reviewer: str, holding: str | None, passed: Collection[str]) -> list[Row]:
        """The next few questions for a reviewer, who is looking at the input `holding`, and has `passed` over some."""
        with self._lock:
            now, mine = time.monotonic(), {holding} if holding else set()
            self._reserved = {who: held for who, held in self._reserved.items() if held[0] > now and who != reviewer}
            barred = mine.union(passed)
            taken = barred.union(*(ids for _, ids in self._reserved.values()))
            with self.database.transaction() as db:
                version = model.release, releases.next_number(db)  # a refused release sets labels aside
            if version != self._chosen[0] or len(rows := self._open(model, taken)) < _DEALT:
                count = min(_CHOSEN + len(taken), MOST_QUESTIONS)
                chosen = teach.ask(self.database, model, count, None, quick=True).inputs
                self._chosen = version, {inputs.id_of(question.content): question for question in chosen}
                # The last few are shared, since whoever was dealt them may have left.
                rows = self._open(model, taken) or ([] if holding else self._open(model, barred))
            self._reserved[reviewer] = now + _RESERVED_SECONDS, mine | {row["id"] for row in rows}
        suggest_slots(rows, model)
        return rows

    def _open(self, model: Model, barred: Collection[str]) -> list[Row]:
        """The first few of the chosen questions that are unanswered and not `barred`."""
        free = [question for name, question in self._chosen[1].items() if name not in barred]
        with self.database.transaction() as db:
            return [row | {"release": model.release} for row in self._unanswered(db, free)[:_DEALT]]

    def _unanswered(self, db: Connection, questions: list[Question]) -> list[Row]:
        """Rows for the questions whose inputs are still in the inbox, and that no person has labelled."""
        learnt, pending, rows = self.live.by_key(db), labels.pending_by_key(db), []
        for question in questions:
            waiting = pending.get(key := key_of(question.content))
            entry = waiting or learnt.get(key)
            is_open = not (entry and entry.example.reviewed) and labels.is_editable(waiting)
            if is_open and inbox.frequency(db, question.content):
                asked = {key: value for key, value in question.to_dict().items() if key != "input"}
                rows.append(row_of(question.content) | asked | {"version": labels.version_of(entry)})
        return rows
