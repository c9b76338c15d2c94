"""Threads, for work that native code does outside Python's lock."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Results in order. An error cancels what has not started."""
    if len(items) < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(_CORES) as pool:
        yield from pool.map(work, items)
