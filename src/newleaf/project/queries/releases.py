"""The releases: where each stands, and what making another one live would change."""

from collections import Counter
from sqlite3 import Connection
from typing import Any

from newleaf.data.inputs import key_of
from newleaf.evaluation.evidence import Replayed
from newleaf.evaluation.replay import summary
from newleaf.model import Model
from newleaf.project.features import FeatureSource
from newleaf.project.release.renames import steps_between, with_todays_labels
from newleaf.project.release.state import traffic_sample
from newleaf.project.upkeep.restore import set_aside
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database
from newleaf.store.examples import EDITED, TAUGHT
from newleaf.store.releases import Release


class ReleaseQueries:
    def __init__(self, database: Database) -> None:
        self.database = database

    def listed(self) -> list[dict[str, Any]]:
        with self.database.transaction() as db:
            records = releases.listed(db)
            statuses = _statuses(db, records)
        return [
            {"release": r.release, "command": r.command, "created": r.created, "pruned": r.pruned, "status": status}
            for r, status in zip(records, statuses, strict=True)
        ]

    def one(self, number: int) -> dict[str, Any]:
        """A release's record, with how many of the examples that it added are set aside now."""
        with self.database.transaction() as db:
            release = releases.find(db, number)
            status = _statuses(db, releases.listed(db))[number - 1]
            is_left_behind = status not in ("live", "earlier")
            added = {entry.example.key for entry in example_store.added_by(db, release)} if is_left_behind else set()
            aside = Counter(entry.candidate for entry in (set_aside(db) if added else []) if entry.example.key in added)
        return vars(release) | {"status": status, "set_aside": aside.most_common()}

    def labels_set_aside(self) -> list[tuple[str, int]]:
        """How many of the labels that were given one by one are set aside, under the names that restore takes.

        Once the project has grown on without them, only their release's page offers them.
        """
        with self.database.transaction() as db:
            if releases.live(db) == releases.next_number(db) - 1:
                return []
            return Counter(e.candidate for e in set_aside(db) if e.candidate in (TAUGHT, EDITED)).most_common()

    def switch(self, model: Model, number: int) -> dict[str, Any]:
        """What would change if this release answered in place of the model."""
        with self.database.transaction() as db:
            other, sample = releases.load_model(self.database, db, number, model.encoder), traffic_sample(db)
            steps = steps_between(releases.descent(db, model.release), releases.descent(db, number))
            live_entries = with_todays_labels(example_store.of_release(db, model.release), steps, {*other.classes})
            other_entries = example_store.of_release(db, number)
            least = [releases.find(db, n).settings.get("min_confidence", 0) for n in (model.release, number)]
        kept = {(e.example.key, e.example.label) for e in other_entries}
        keys = {e.example.key for e in [*live_entries, *other_entries]}
        lost = Counter(e.example.label for e in live_entries if (e.example.key, e.example.label) not in kept)
        marks = {(e.example.input, e.example.label): e.example.slots or () for e in other_entries}
        pairs = ((e.example.slots or (), marks.get((e.example.input, e.example.label))) for e in live_entries)
        traffic = [given for given in sample if key_of(given) not in keys]
        before, after = (
            m.without_slots().answer(traffic, FeatureSource.of(m, self.database.cache).features(traffic))
            if traffic
            else []
            for m in (model, other)
        )
        return {
            "live": model.release,
            "classes_lost": sorted({*model.classes} - {*other.classes}),
            "classes_gained": sorted({*other.classes} - {*model.classes}),
            "examples_lost": lost.most_common(),
            "marked_otherwise": sum(then not in (None, now) for now, then in pairs),
            "min_confidence": least[1] if least[0] != least[1] else None,
            "traffic": summary([Replayed(*row, False) for row in zip(traffic, before, after, strict=True)]),
        }


def _statuses(db: Connection, records: list[Release]) -> list[str]:
    live, once_live = releases.live(db), releases.once_live(db)
    descent = {release.release for release in releases.descent_of(records, live)}

    def status(release: Release) -> str:
        if release.release in descent:
            return "live" if release.release == live else "earlier"
        if release.release in once_live:
            return "rolled back"
        return "refused" if release.gate["verdict"] == "refused" else "not used"

    return list(map(status, records))
