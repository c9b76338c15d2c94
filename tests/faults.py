"""Run a command in a forked process, which is killed, paused or left with no disk space at a step that writes."""

import errno
import gc
import itertools
import os
import pickle
import signal
import sqlite3
import sys
from contextlib import contextmanager
from functools import partial

from newleaf import NewleafError

_CHANGES = "INSERT", "UPDATE", "DELETE", "COMMIT", "VACUUM", "BEGIN; "
_NEED_SPACE = "open", "os.mkdir", "os.rename", "fsync", "sql"


@contextmanager
def forked(work):
    """Yields a function that waits for what `work` returned or raised. That is None if the process was killed."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        gc.disable()  # a collection would copy every page that the parent has
        try:
            try:
                result = work()
            except BaseException as error:
                result = error if isinstance(error, NewleafError) else AssertionError(repr(error))
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(result, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            yield lambda: pickle.loads(sent) if (sent := pipe.read()) else None
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def before_each_write(folder, act):
    """Call `act(kind)` before each change to the folder or a database. It cannot be undone, so fork first."""

    def audit(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT)
        if (opens or event in ("os.mkdir", "os.rename")) and str(arguments[0]).startswith(str(folder)):
            if event != "os.mkdir" or not os.path.isdir(arguments[0]):  # noqa: PTH112
                act(event)
        elif event in ("os.remove", "os.rmdir") and (arguments[1] != -1 or os.path.lexists(arguments[0])):
            act(event)

    class Connection(sqlite3.Connection):
        changed = False

        def _run(self, method, statement, *values):
            if statement.startswith(_CHANGES) and (self.changed or statement != "COMMIT"):
                self.changed = True
                act("sql")
            return method(statement, *values)

        def execute(self, *arguments):
            return self._run(super().execute, *arguments)

        def executemany(self, *arguments):
            return self._run(super().executemany, *arguments)

        def executescript(self, *arguments):
            return self._run(super().executescript, *arguments)

    # The page cache outlives a killed process, so waiting for the disk would only slow the tests.
    def connect(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, factory=Connection, **options)
        connection.execute("PRAGMA synchronous = OFF")
        return connection

    sqlite3.connect, os.fsync = connect, lambda descriptor: act("fsync")
    sys.addaudithook(audit)


def kill(kind):
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk(kind):
    if kind == "sql":
        raise sqlite3.OperationalError("database or disk is full")
    if kind in _NEED_SPACE:
        raise OSError(errno.ENOSPC, "No space left on device")


def suffer(command, folder, fault, step):
    """From this step on. Returns how many steps the command began if it ended well, or else its error, or None."""

    def work():
        steps = itertools.count()
        before_each_write(folder, partial(_from, step, steps, fault))
        command()
        return next(steps)

    with forked(work) as result:
        return result()


def _from(step, steps, fault, kind):
    if next(steps) >= step:
        fault(kind)
