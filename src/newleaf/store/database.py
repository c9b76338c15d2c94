"""The project's folder and its database. Every change is one transaction, and one command writes at a time."""

import errno
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from newleaf.errors import BusyError, DamageError, NewleafError, StorageError
from newleaf.files import DATABASE_FILE, DRAFT_PREFIX, is_project, write_whole
from newleaf.model.model import check_format

FORMAT_VERSION = 1
_LOCK = "newleaf.lock"
IMAGES = "image-store"
_FOLDERS = ("releases", "encoders", "cache", "contact-sheets", IMAGES)
_WAIT_FOR_WRITER = 2  # seconds
_DISK_FAULTS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS
_MAKE_ROOM = "If the disk is full, free some space, as newleaf prune does, and run the command again."
_RESTORE = "Restore it from a copy. Until then, a release's folder with its encoder's, as encoder/, is an export."
_SCHEMA = """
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


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.releases, self.encoders, self.cache, self.sheets, _ = (folder / name for name in _FOLDERS)

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        """For reading."""
        return self._transaction("PRAGMA query_only = ON; BEGIN")

    def change(self) -> AbstractContextManager[sqlite3.Connection]:
        """For writing. It waits its turn at the start, since SQLite fails a reader that turns writer in a race."""
        return self._transaction("PRAGMA secure_delete = ON; BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[sqlite3.Connection]:
        self._require()
        with self._connect() as connection:
            connection.executescript(opening)
            if not self._has_tables(connection):
                raise NewleafError(f"The project {self.folder} has no release yet. Run newleaf train first.")
            yield connection
            connection.execute("COMMIT")

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[None]:
        """Hold the writer's lock. A project that this call made is removed again if its first command fails."""
        is_ours = not self.folder.exists()
        with self._disk_faults():
            if create:
                self._claim_folder()
            else:
                self._require()
        with self._disk_faults(), self._locked():
            with self._connect() as connection:
                is_new = not self._has_tables(connection)  # another command may have made it while this one waited
            try:
                with self._disk_faults():
                    if create:
                        self._create(is_new)
                    self._sweep()
                    yield
            except NewleafError:
                if is_ours and is_new and not any(self.releases.glob("*")):
                    shutil.rmtree(self.folder, ignore_errors=True)
                raise

    def compact(self) -> None:
        """Write the file anew, without whatever its free space still holds."""
        with self._connect() as connection:
            connection.execute("VACUUM")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / _LOCK)
        try:
            lock.acquire(_WAIT_FOR_WRITER)
        except Timeout:
            raise BusyError(f"Another command is changing {self.folder}. Try again when it has finished.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _disk_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _DISK_FAULTS:
                raise
            raise StorageError(f"{self.folder} cannot be written: {error.strerror}. {_MAKE_ROOM}") from error

    def _sweep(self) -> None:
        """Delete the drafts of a command that was killed. A server may be writing an image, and a reader an export."""
        for parent in (self.releases, self.encoders, self.cache, self.sheets):
            for leftover in parent.glob(f"{DRAFT_PREFIX}*"):
                shutil.rmtree(leftover, ignore_errors=True)
                leftover.unlink(missing_ok=True)
        for leftover in [*self.folder.glob(f"{DRAFT_PREFIX}*"), *self.releases.glob(f"*/{DRAFT_PREFIX}*")]:
            if leftover.is_file():
                leftover.unlink()

    def _has_tables(self, connection: sqlite3.Connection) -> bool:
        if version := connection.execute("PRAGMA user_version").fetchone()[0]:
            check_format(version, FORMAT_VERSION, f"The project {self.folder}")
        elif any(self.releases.glob("[0-9]*")):  # starting afresh would write over them
            raise DamageError(self.folder / DATABASE_FILE, "it is empty", _RESTORE)
        return bool(version)

    def _require(self) -> None:
        if not is_project(self.folder):
            raise NewleafError(f"There is no such project: {self.folder}. To make one, run newleaf train.")

    def _claim_folder(self) -> None:
        if self.folder.is_file():
            raise NewleafError(f"{self.folder} is a file. Name the project's folder first, and then the data.")
        taken = [name for name in (*_FOLDERS, "model.json") if (self.folder / name).exists()]
        if taken and not is_project(self.folder):
            raise NewleafError(f"{self.folder} is not a project, and already holds {taken[0]!r}. Name another folder.")
        self.folder.mkdir(parents=True, exist_ok=True)

    def _create(self, is_new: bool) -> None:
        if is_new:
            with self._connect() as connection:
                connection.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
        if not (ignore := self.folder / ".gitignore").exists():  # the inbox holds users' words
            write_whole(ignore, "".join(f"/{name}\n" for name in (f"{DATABASE_FILE}*", _LOCK, *_FOLDERS)))

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        # The default journal, because WAL does not work on network file systems.
        try:
            with closing(sqlite3.connect(self.folder / DATABASE_FILE, timeout=60, isolation_level=None)) as connection:
                yield connection
        except sqlite3.Error as error:
            path = self.folder / DATABASE_FILE
            if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamageError(path, error, _RESTORE) from error
            raise StorageError(f"{path} cannot be used: {error}. The change was not saved. {_MAKE_ROOM}") from error
