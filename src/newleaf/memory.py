"""Keep a long-running process from holding more memory than it uses."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    """Bounds what all threads hold at once. A thread waits until there is room for its part."""

    def __init__(self, size: int) -> None:
        self._size, self._free, self._changed = size, size, threading.Condition()

    @contextmanager
    def taking(self, part: int) -> Iterator[None]:
        """A part that is larger than the whole budget runs alone."""
        part = min(part, self._size)
        with self._changed:
            self._changed.wait_for(lambda: self._free >= part)
            self._free -= part
        try:
            yield
        finally:
            if part > self._size // 16:
                return_free_memory()
            with self._changed:
                self._free += part
                self._changed.notify_all()


def return_free_memory() -> None:
    """glibc keeps what each thread has freed, and the next large thing seldom fits that space."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
