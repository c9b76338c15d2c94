"""Work that repeats on its own thread, and the server's log."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from newleaf.errors import NewleafError

log = logging.getLogger("newleaf")
_REPEAT_WARNING_AFTER = 60  # seconds


class ThrottledWarning:
    """Logs a warning at most once a minute, so that a lasting fault does not flood the log."""

    def __init__(self, what: str) -> None:
        self.what, self.next_at = what, 0.0

    def __call__(self, error: object) -> None:
        if time.monotonic() >= self.next_at:
            self.next_at = time.monotonic() + _REPEAT_WARNING_AFTER
            log.warning("%s: %s", self.what, error if isinstance(error, str | NewleafError | OSError) else repr(error))


class RepeatFilter(logging.Filter):
    """Lets each of a library's messages through once a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._seen, self._forget_at = set[str](), 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if time.monotonic() >= self._forget_at:
            self._seen, self._forget_at = set(), time.monotonic() + _REPEAT_WARNING_AFTER
        message = record.getMessage().partition("\n")[0] + repr(record.exc_info and record.exc_info[0])
        is_new = message not in self._seen
        self._seen.add(message)
        return is_new


@contextmanager
def repeating(work: Callable[[], object], seconds: float, warn: ThrottledWarning) -> Iterator[None]:
    """Call `work` on a thread every so many seconds while the block runs. Its errors go to `warn`."""
    stopped = threading.Event()

    def loop() -> None:
        while not stopped.wait(seconds):
            try:
                work()
            except Exception as error:  # whatever it is, the next round may succeed
                warn(error)

    (thread := threading.Thread(target=loop, daemon=True)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
