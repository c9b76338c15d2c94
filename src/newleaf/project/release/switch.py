"""Make another stored release live."""

from sqlite3 import Connection

from newleaf.settings import Settings, read_settings, write_settings
from newleaf.store import releases
from newleaf.store.database import Database


def promote(database: Database, number: int) -> int:
    with database.writing(), database.change() as db:
        releases.make_live(db, releases.find(db, number).release)
        return _take_up(database, db, number)


def rollback(database: Database) -> int:
    with database.writing(), database.change() as db:
        return _take_up(database, db, releases.step_back(db))


def _take_up(database: Database, db: Connection, number: int) -> int:
    """Check that a release loads, and let the next grow keep its meaning of unknown."""
    releases.load_model(database, db, number)
    unknowns = Settings.meaning_of_unknown(releases.find(db, number).settings)
    write_settings(database.folder, read_settings(database.folder).changed(**unknowns))
    return number
