"""Make another stored release live."""

from collections.abc import Mapping
from sqlite3 import Connection
from typing import Any

from newleaf.project.inbox.refresh import refresh
from newleaf.project.release.renames import steps_between, with_todays_labels
from newleaf.settings import OF_TYPES, Settings, read_settings, write_settings
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database


def promote(database: Database, number: int) -> int:
    """The options that the release was made with are saved now, if they were not then."""
    with database.writing(), database.change() as db:
        release, earlier = releases.find(db, number), releases.live(db)
        releases.make_live(db, release.release)
        return _take_up(database, db, earlier, release.unsaved_settings)


def rollback(database: Database) -> int:
    with database.writing(), database.change() as db:
        earlier = releases.live(db)
        releases.step_back(db)
        return _take_up(database, db, earlier, {})


def _take_up(database: Database, db: Connection, earlier: int | None, options: Mapping[str, Any]) -> int:
    """Check that the live release loads, and give the next grow its class names and its settings."""
    release = releases.find(db, None)
    classes = releases.load_model(database, db, release.release).classes
    steps = steps_between(releases.descent(db, earlier), releases.descent(db, release.release))
    pending = example_store.pending(db)
    if (renamed := with_todays_labels(pending, steps, set(classes))) != pending:
        example_store.set_pending(db, renamed)
    refresh(db, classes, {old: new for step in steps for old, new in step.renamed.items()}, [])
    settings = read_settings(database.folder)
    options = {**options, "revisions": {**settings.revisions, **options.get("revisions", {})}}
    options |= Settings.among(release.settings, ("self_train", "as_typed", *OF_TYPES))
    write_settings(database.folder, settings.changed(**options | Settings.meaning_of_unknown(release.settings)))
    return release.release
