"""The candidates, with what became of each, and their members."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

from newleaf.model import Model
from newleaf.project.inbox import review
from newleaf.project.inbox.regroup import Grouping
from newleaf.project.queries.map import Point, inbox_map
from newleaf.project.queries.remembered import Remembered
from newleaf.project.queries.rows import row_of, suggest_slots
from newleaf.store import candidates, inbox, releases
from newleaf.store import examples as example_store
from newleaf.store.candidates import StoredCandidate
from newleaf.store.database import Database
from newleaf.store.examples import Batch


class CandidateQueries:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._map, self._learnt = Remembered[list[Point]](), Remembered[list[Batch]]()

    def listed(self) -> list[dict[str, Any]]:
        """A summary of each candidate: corrections first, and then the worthiest."""
        with self.database.transaction() as db:
            stored, fates = candidates.listed(db), self._fates(db)
        ranked = sorted(stored.items(), key=lambda item: (item[1].origin != "feedback", -item[1].worth))
        return [self._summary(number, candidate, fates) for number, candidate in ranked]

    def one(self, name: str, model: Model) -> dict[str, Any]:
        """One candidate's summary and members. A candidate that is gone says what became of it."""
        with self.database.transaction() as db:
            number, candidate = review.find(db, name)
            summary = self._summary(number, candidate, self._fates(db))
            summary |= {"news": review.what_became_of(db, number, candidate)}
            summary |= {"merged_into": (into := candidates.merged_into(db, number)) and f"c{into}"}
        members = [
            row_of(member.input) | {"frequency": member.frequency, "taken": member.taken, "slots": member.slots}
            for member in candidate.members
        ]
        suggest_slots(members if candidate.state == "open" else [], model)
        return summary | {"members": members}

    def version(self, name: str) -> int:
        with self.database.transaction() as db:
            return review.version_of(review.find(db, name)[1])

    def groupings(self, names: Sequence[str]) -> list[Grouping]:
        """What it takes to undo a split or a join of these candidates."""
        with self.database.transaction() as db:
            return [Grouping.of(*review.find(db, name)) for name in names]

    def check_unchanged(self, name: str, expect: int) -> None:
        with self.database.transaction() as db:
            review.find(db, name, expect=expect)

    def map(self, model: Model) -> list[Point]:
        with self.database.transaction() as db:
            size = inbox.size(db)
            version = model.release, candidates.outline(db), size.inputs - size.unsurveyed
        return self._map.get(version, lambda: inbox_map(self.database, model))

    def _fates(self, db: Connection) -> dict[str | None, dict[str, Any]]:
        """Where each accepted candidate's examples are now, how many are left, and under which label."""
        live = releases.find(db, None).release
        learnt = self._learnt.get(releases.live_version(db), lambda: example_store.accepted_batches(db, live))
        return {
            batch.candidate: {"state": state, "label": batch.label, "size": batch.size}
            for state, batches in [("live", learnt), ("waiting", example_store.pending_batches(db))]
            for batch in sorted(batches, key=lambda batch: batch.size)
        }

    def _summary(self, number: int, stored: StoredCandidate, fates: dict[str | None, dict[str, Any]]) -> dict[str, Any]:
        candidate = review.Candidate.of(self.database, number, stored)
        summary = {key: value for key, value in vars(candidate).items() if key not in ("members", "contact_sheet")}
        fate = fates.get(candidate.id, {"state": "set aside"}) if stored.state == "accepted" else {}
        return summary | fate | {"version": review.version_of(stored), "is_likely": review.is_likely(stored.score)}
