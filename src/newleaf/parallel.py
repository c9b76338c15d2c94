"""Threads, for work that native code does outside Python's lock."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_allowed = ContextVar("cores", default=_CORES)


def cores() -> int:
    return _allowed.get()


@contextmanager
def on_one_core() -> Iterator[None]:
    """For a process that is one of several, each of which has been given a core."""
    token = _allowed.set(1)
    try:
        yield
    finally:
        _allowed.reset(token)


def on_all_cores(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Results in order. An error cancels what has not started."""
    if len(items) < 2 or cores() == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(work, items)


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS's own threads spin between calls, on the cores that `on_all_cores` needs. It holds from this call on."""
    return _blas().limit(limits=1, user_api="blas")


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
