"""Make another stored release live."""

from collections.abc import Mapping
from sqlite3 import Connection
from typing import Any

from newleaf.errors import StaleError
from newleaf.project.inbox.refresh import refresh
from newleaf.project.release.renames import steps_between, with_todays_labels
from newleaf.settings import OF_TYPES, Settings, read_settings, write_settings
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database


def check_live(db: Connection, expected: int | None) -> None:
    """Refuse a change that was decided on while another release was live."""
    if expected is None or expected == (live := releases.live(db)):
        return
    was_left = expected not in releases.live_history(db)
    event = f"Release {expected} was rolled back" if was_left else f"A newer release replaced release {expected}"
    raise StaleError(f"{event} meanwhile, and release {live} is live. Nothing was changed. Look again first.")


def promote(database: Database, number: int, expect_live: int | None = None) -> int:
    """Make a release live, and save the options that it was made with if they were not saved then."""
    with database.writing(), database.change() as db:
        check_live(db, expect_live)
        release, earlier = releases.find(db, number), releases.live(db)
        releases.make_live(db, release.release)
        return _take_up(database, db, earlier, release.unsaved_settings)


def rollback(database: Database, expect_live: int | None = None, to: int | None = None) -> int:
    with database.writing(), database.change() as db:
        check_live(db, expect_live)
        earlier = releases.live(db)
        if to not in (None, target := releases.step_back(db)):
            raise StaleError(f"A rollback would now return to release {target}, not {to}. Nothing was changed.")
        return _take_up(database, db, earlier, {})


def _take_up(database: Database, db: Connection, earlier: int | None, options: Mapping[str, Any]) -> int:
    """Check that the live release loads, and give the next grow its class names and its settings."""
    release = releases.find(db, None)
    classes = releases.load_model(database, db, release.release).classes
    steps = steps_between(releases.descent(db, earlier), releases.descent(db, release.release))
    pending = example_store.pending(db)
    example_store.replace_pending(db, pending, with_todays_labels(pending, steps, set(classes)))
    refresh(db, {old: new for step in steps for old, new in step.renamed.items()}, live_changed=True)
    if earlier:
        releases.mark_was_live(db, earlier)
    settings = read_settings(database.folder)
    options = {**options, "revisions": {**settings.revisions, **options.get("revisions", {})}}
    options |= Settings.among(release.settings, ("self_train", "as_typed", *OF_TYPES))
    write_settings(database.folder, settings.changed(**options | Settings.meaning_of_unknown(release.settings)))
    return release.release
