"""Threads, for work that native code does outside Python's lock."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_allowed = ContextVar[int | None]("cores", default=None)
_holders, _holders_lock = list[Any](), threading.Lock()


def cores() -> int:
    """How many this process may use, within its affinity and its container's CPU quota."""
    return _allowed.get() or _usable_cores()


@cache
def _usable_cores() -> int:
    import joblib  # late, as it takes a tenth of a second

    return joblib.cpu_count()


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


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads spin between calls: on a busy machine that costs many times what they gain on an idle one.

    The limit is the whole process's, so the last thread to leave lifts it.
    """
    with _holders_lock:
        _holders.append(_holders[0] if _holders else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _holders_lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
