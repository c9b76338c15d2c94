"""The project's folder and its database. Every change is one transaction, and one command writes at a time.

There are two locks. A command holds both, but lets go of the candidates' lock while it fits a release. A person's
decision about a candidate takes only that one, so it can be made during a grow.
"""

import errno
import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from newleaf.errors import BusyError, DamageError, NewleafError, StorageError
from newleaf.files import DATABASE_FILE, DRAFT_PREFIX, is_project, recover, version_of, write_whole
from newleaf.store.migrations import FIRST_TABLES, FORMAT, migrate, version_of_tables

if TYPE_CHECKING:
    from filelock import BaseFileLock

_LOCK, _CANDIDATES_LOCK = "newleaf.lock", f"{DATABASE_FILE}.lock"
IMAGES = "image-store"
_FOLDERS = ("releases", "encoders", "cache", "contact-sheets", IMAGES)
_WAIT_FOR_WRITER, _WAIT_FOR_DECISION = 2, 60  # seconds
_DISK_FAULTS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS
_MAKE_ROOM = "If the disk is full, free some space, as newleaf prune does, and run the command again."
_RESTORE = "Restore it from a copy. Until then, a release's folder with its encoder's, as encoder/, is an export."


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / DATABASE_FILE
        self.releases, self.encoders, self.cache, self.sheets, _ = (folder / name for name in _FOLDERS)
        self._candidates_lock: BaseFileLock | None = None  # while `writing`

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A transaction for reading. It never writes, so an older format is read from a migrated copy in memory."""
        with self._transaction("PRAGMA query_only = ON; BEGIN") as db:
            if version_of_tables(db) == FORMAT.version:
                yield db
                return
        with self._sqlite_faults():
            copy = _migrated_copy(self.file.resolve(), version_of(self.file), self.file.stat().st_size)
        with self._connect(copy.uri) as db:
            db.execute("PRAGMA query_only = ON")
            yield db

    @contextmanager
    def change(self) -> Iterator[sqlite3.Connection]:
        """A transaction for writing. An older format is migrated in the same transaction as its first change."""
        # IMMEDIATE waits for the write lock at the start, since SQLite fails a reader that turns writer in a race.
        with self._transaction("PRAGMA secure_delete = ON; BEGIN IMMEDIATE") as db:
            migrate(db)
            yield db
        _migrated_copy.cache_clear()

    @contextmanager
    def rehearsal(self) -> Iterator[sqlite3.Connection]:
        """A transaction for trying a change, which is then taken back with any images that it brought."""
        with self._transaction("PRAGMA secure_delete = ON; BEGIN IMMEDIATE") as db:
            images = set((self.folder / IMAGES).glob("*"))
            migrate(db)
            try:
                yield db
            finally:
                for image in set((self.folder / IMAGES).glob("*")) - images:
                    image.unlink()
            db.execute("ROLLBACK")
            db.execute("BEGIN")  # an empty one, for `_transaction` to commit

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
        is_new_folder = not self.folder.exists()
        with self._disk_faults():
            if create:
                self._claim_folder()
            else:
                self._require()
        with (
            self._disk_faults(),
            self._locked(_LOCK, _WAIT_FOR_WRITER),
            self._locked(_CANDIDATES_LOCK, _WAIT_FOR_DECISION) as self._candidates_lock,
        ):
            with self._connect() as connection:
                # Another command may have made it while this one waited.
                is_new_database = not self._has_tables(connection)
            try:
                with self._disk_faults():
                    if create:
                        self._create(is_new_database)
                    self._sweep()
                    yield
            except NewleafError:
                if is_new_folder and is_new_database and not any(self.releases.glob("*")):
                    shutil.rmtree(self.folder, ignore_errors=True)
                raise

    @contextmanager
    def deciding(self) -> Iterator[None]:
        """Hold the candidates' lock alone."""
        self._require()
        with self._disk_faults(), self._locked(_CANDIDATES_LOCK, _WAIT_FOR_WRITER):
            yield

    @contextmanager
    def admitting_decisions(self) -> Iterator[None]:
        """Let go of the candidates' lock during long work inside `writing`.

        Candidates and pending examples that were read before it may change meanwhile.
        """
        assert self._candidates_lock
        self._candidates_lock.release()
        yield
        self._acquire(self._candidates_lock, _WAIT_FOR_DECISION)

    def has_writer(self) -> bool:
        try:
            with self._locked(_LOCK, 0):
                return False
        except BusyError:
            return True

    def compact(self) -> None:
        """Write the file anew, without whatever its free space still holds."""
        with self._connect() as connection:
            connection.execute("VACUUM")

    @contextmanager
    def _locked(self, name: str, seconds: float) -> Iterator["BaseFileLock"]:
        from filelock import FileLock

        self._acquire(lock := FileLock(self.folder / name), seconds)
        try:
            yield lock
        finally:
            lock.release()

    def _acquire(self, lock: "BaseFileLock", seconds: float) -> None:
        try:
            lock.acquire(seconds)
        except TimeoutError:
            raise BusyError(f"Another command is changing {self.folder}. Try again when it has finished.") from None

    @contextmanager
    def _disk_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _DISK_FAULTS:
                raise
            raise StorageError(f"{self.folder} cannot be written: {error.strerror}. {_MAKE_ROOM}") from error

    def _sweep(self) -> None:
        """Delete the drafts that a killed command left behind.

        It spares the images, which a server may be writing, and draft folders at the top, which may be exports.
        """
        for parent in (self.releases, self.encoders, self.cache, self.sheets):
            recover(parent)
            for leftover in parent.glob(f"{DRAFT_PREFIX}*"):
                shutil.rmtree(leftover, ignore_errors=True)
                leftover.unlink(missing_ok=True)
        recover(self.folder, self.sheets.name)
        for leftover in [*self.folder.glob(f"{DRAFT_PREFIX}*"), *self.releases.glob(f"*/{DRAFT_PREFIX}*")]:
            if leftover.is_file():
                leftover.unlink()

    def _has_tables(self, connection: sqlite3.Connection) -> bool:
        if version := version_of_tables(connection):
            FORMAT.check(version, f"The project {self.folder}")
        elif any(self.releases.glob("[0-9]*")):  # starting afresh would write over them
            raise DamageError(self.file, "it is empty", _RESTORE)
        return bool(version)

    def _require(self) -> None:
        if not is_project(self.folder):
            raise NewleafError(f"There is no such project: {self.folder}. To make one, run newleaf train.")

    def _claim_folder(self) -> None:
        """Make the folder, unless it is no project and holds something that a project would write over."""
        if self.folder.is_file():
            raise NewleafError(f"{self.folder} is a file. Name the project's folder first, and then the data.")
        taken = [name for name in (*_FOLDERS, "model.json") if (self.folder / name).exists()]
        if taken and not is_project(self.folder):
            raise NewleafError(f"{self.folder} is not a project, and already holds {taken[0]!r}. Name another folder.")
        self.folder.mkdir(parents=True, exist_ok=True)

    def _create(self, is_new: bool) -> None:
        if is_new:
            with self._connect() as connection:
                connection.executescript(f"BEGIN; {FIRST_TABLES} PRAGMA user_version = 1;")
                migrate(connection)
                connection.execute("COMMIT")
        if not (ignore := self.folder / ".gitignore").exists():  # the inbox holds users' words
            write_whole(ignore, "".join(f"/{name}\n" for name in (f"{DATABASE_FILE}*", _LOCK, *_FOLDERS)))

    @contextmanager
    def _connect(self, uri: str | None = None) -> Iterator[sqlite3.Connection]:
        # The default journal, because WAL does not work on network file systems.
        connect = partial(sqlite3.connect, uri or self.file, timeout=60, isolation_level=None, uri=bool(uri))
        with self._sqlite_faults(), closing(connect()) as db:
            db.create_function("image_folder", 0, lambda: os.fsencode(self.folder.absolute() / IMAGES))
            yield db

    @contextmanager
    def _sqlite_faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            path = self.file
            if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamageError(path, error, _RESTORE) from error
            raise StorageError(f"{path} cannot be used: {error}. The change was not saved. {_MAKE_ROOM}") from error


class _Copy(NamedTuple):
    uri: str
    connection: sqlite3.Connection  # the copy lasts as long as this does


@lru_cache(maxsize=1)
def _migrated_copy(file: Path, *version: object) -> _Copy:
    """A database in memory that any thread can connect to. It is made anew when the file's `version` changes."""
    uri = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    copy = sqlite3.connect(uri, isolation_level=None, check_same_thread=False, uri=True)
    with closing(sqlite3.connect(file, timeout=60)) as stored:
        stored.backup(copy)
    migrate(copy)
    return _Copy(uri, copy)
