"""Control how a process holds and frees memory: bound what it holds, return what is free, and seldom collect."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_LARGE_BLOCK = 4 * 2**20  # bytes
_SELDOM = 500_000  # new objects between two searches for cycles


class Budget:
    """Bounds what all threads hold at once. A thread waits until there is room for its part."""

    def __init__(self, size: int) -> None:
        self._size, self._free, self._changed = size, size, threading.Condition()

    @contextmanager
    def taking(self, part: int) -> Iterator[None]:
        """Hold a part of the budget for the block. A part that is larger than the whole budget runs alone."""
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


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Run the garbage collector seldom, for work that makes many objects and keeps them.

    Searching those for cycles would be a fifth of its time.
    """
    usual = gc.get_threshold()
    if is_changed := 0 < usual[0] < _SELDOM:  # or the program, or another thread, has already seen to it
        gc.set_threshold(_SELDOM)
    try:
        yield
    finally:
        if is_changed:
            gc.set_threshold(*usual)


def set_up_for_serving() -> None:
    """Tune the garbage collector and the allocator for a process that lives long and replaces its model.

    Call it after the imports, and before loading a model.
    """
    gc.freeze()  # or each full collection walks all that the imports made
    if platform.libc_ver()[0] == "glibc":
        # Once a large block has been freed, glibc raises these limits to as much as 64 MB. Each thread's heap then
        # keeps that much free at its top, which malloc_trim does not reach. Limits that were set stay as they are.
        for setting in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, _LARGE_BLOCK)


def collect_and_return_memory() -> None:
    """Collect garbage, and give the freed memory back to the system.

    A model's caches refer to their owners, and Python may leave such a cycle of old objects for a long time.
    """
    gc.collect()
    return_free_memory()


def return_free_memory() -> None:
    """Give freed memory back to the system.

    glibc keeps what each thread has freed, and the next large thing seldom fits that space.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
