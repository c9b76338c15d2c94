"""The database's tables: those of format 1, and the migrations since. A new project goes through them too."""

import json
from sqlite3 import Connection

from newleaf.formats import Format

FIRST_TABLES = """
CREATE TABLE examples (id INTEGER PRIMARY KEY, line TEXT NOT NULL UNIQUE, path TEXT);
CREATE TABLE releases (number INTEGER PRIMARY KEY, parent INTEGER, encoder TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE members (
    release INTEGER NOT NULL, example INTEGER NOT NULL, candidate TEXT, fold INTEGER NOT NULL,
    withheld INTEGER NOT NULL, edited INTEGER NOT NULL, PRIMARY KEY (release, example)
) WITHOUT ROWID;
CREATE TABLE live (position INTEGER PRIMARY KEY, release INTEGER NOT NULL);
CREATE TABLE pending (example INTEGER PRIMARY KEY, candidate TEXT);
CREATE TABLE tests (example INTEGER PRIMARY KEY, release INTEGER NOT NULL);
CREATE TABLE stale (release INTEGER PRIMARY KEY);
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY, line TEXT NOT NULL UNIQUE, path TEXT, count INTEGER NOT NULL, first_seen TEXT NOT NULL,
    last_seen TEXT NOT NULL, recorded_bytes INTEGER NOT NULL, surveyed INTEGER NOT NULL
);
CREATE TABLE sightings (
    input INTEGER NOT NULL, period TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (input, period)
) WITHOUT ROWID;
CREATE TRIGGER forget_sightings AFTER DELETE ON inbox BEGIN DELETE FROM sightings WHERE input = old.id; END;
CREATE INDEX recorded ON inbox (last_seen, recorded_bytes) WHERE recorded_bytes > 0;
CREATE TABLE traffic_sources (source TEXT PRIMARY KEY, lines INTEGER NOT NULL);
CREATE TABLE candidates (number INTEGER PRIMARY KEY, state TEXT NOT NULL, origin TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE candidate_members (
    candidate INTEGER NOT NULL, position INTEGER NOT NULL, line TEXT NOT NULL, path TEXT, unknown INTEGER NOT NULL,
    slots TEXT, taken INTEGER NOT NULL, shown INTEGER NOT NULL, PRIMARY KEY (candidate, position)
);
CREATE INDEX members_by_line ON candidate_members (line);
"""


def _to_format_2(db: Connection) -> None:
    """The gate keeps a standing reference and the traffic that it saw move, and a release what it self-trained on.

    The inbox keeps what discover's last full look made of it.
    A grow claims the pending examples that it learns, and a server counts each day's answers.
    """
    db.execute(
        "CREATE TABLE standing (release INTEGER NOT NULL, example INTEGER NOT NULL, label TEXT, fold INTEGER NOT NULL, "
        "since INTEGER NOT NULL, answer_right INTEGER NOT NULL, guess_right INTEGER NOT NULL, slots TEXT, "
        "ceded INTEGER NOT NULL, PRIMARY KEY (release, example)) WITHOUT ROWID"
    )
    db.execute("CREATE TABLE moved (release INTEGER NOT NULL, move INTEGER NOT NULL, input INTEGER NOT NULL)")
    db.execute("CREATE INDEX moved_by_input ON moved (input)")
    db.execute("CREATE INDEX moved_by_release ON moved (release)")
    db.execute("CREATE TRIGGER forget_moved AFTER DELETE ON inbox BEGIN DELETE FROM moved WHERE input = old.id; END")
    db.execute(
        "CREATE TABLE self_labelled (input INTEGER, release INTEGER, PRIMARY KEY (input, release)) WITHOUT ROWID"
    )
    db.execute(
        "CREATE TRIGGER forget_self_labelled AFTER DELETE ON inbox "
        "BEGIN DELETE FROM self_labelled WHERE input = old.id; END"
    )
    db.execute("CREATE TABLE last_look (basis TEXT NOT NULL)")
    db.execute("ALTER TABLE inbox ADD COLUMN was_unknown INTEGER")
    db.execute("CREATE TABLE claimed (example INTEGER PRIMARY KEY)")
    db.execute(
        "CREATE TRIGGER forget_claim AFTER DELETE ON pending BEGIN DELETE FROM claimed WHERE example = old.example; END"
    )
    db.execute("CREATE TABLE answers (day TEXT, label TEXT, count INTEGER, PRIMARY KEY (day, label)) WITHOUT ROWID")
    for number, stored in db.execute("SELECT number, record FROM releases").fetchall():
        record, unmeasured = json.loads(stored), {"before": None, "after": None}
        record["gate"] |= {"strays": None, "traffic": None, "remedy": None, "on_traffic": None}
        for comparison in record["gate"]["comparisons"]:
            comparison |= {"in_scope_rejected": unmeasured, "out_of_scope_caught": unmeasured}
            comparison |= {"unknown": {}, "flipped": None}
        record |= {"unsaved_settings": {}, "self_labelled": 0}
        db.execute("UPDATE releases SET record = ? WHERE number = ?", [json.dumps(record), number])


FORMAT = Format[Connection]([_to_format_2])


def version_of_tables(db: Connection) -> int:
    """The format version of the database, or 0 if it has no tables yet."""
    return db.execute("PRAGMA user_version").fetchone()[0]


def migrate(db: Connection) -> None:
    """Bring the tables to today's format. Call it inside a transaction, so that it happens whole or not at all."""
    if (version := version_of_tables(db)) != FORMAT.version:
        FORMAT.migrate(db, version, "The project")
        db.execute(f"PRAGMA user_version = {FORMAT.version}")
