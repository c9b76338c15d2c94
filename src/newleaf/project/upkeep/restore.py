"""What refused, unpromoted and rolled-back releases added is set aside, and can be taken back."""

from collections.abc import Collection

from newleaf.data import Example
from newleaf.errors import NewleafError
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database


def restore(database: Database, labels: Collection[str | None], candidates: Collection[str]) -> list[Example]:
    with database.writing(), database.change() as db:
        aside = example_store.set_aside(db, releases.live(db))
        missing = [label for label in labels if all(entry.example.label != label for entry in aside)]
        missing += [name for name in candidates if all(entry.candidate != name for entry in aside)]
        if missing:
            raise NewleafError(f"Nothing of {missing[0]!r} is set aside. newleaf restore lists what is.")
        chosen = [entry for entry in aside if entry.example.label in labels or entry.candidate in candidates]
        example_store.set_pending(db, example_store.pending(db) + chosen)
        return [entry.example for entry in chosen]
