"""Threads, for work that native code does outside Python's lock."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

THREADS = "NEWLEAF_THREADS"
_MOST_THREADS = 1024
# Read by BLAS, PyTorch and Arrow, by BLAS on a Mac, and by the tokenizer, each as it starts its pool.
_POOL_SIZES = "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "RAYON_NUM_THREADS"

T = TypeVar("T")
R = TypeVar("R")
_allowed = ContextVar[int | None]("cores", default=None)
_holders, _holders_lock = list[Any](), threading.Lock()  # an item for each open `one_blas_thread` block
_blas_ceiling = _MOST_THREADS


def cores() -> int:
    """How many cores this work may use: its share under `on_cores`, or else all that the process may use."""
    return _allowed.get() or _usable_cores()


@cache
def _usable_cores() -> int:
    """NEWLEAF_THREADS, or else the cores within the process's affinity and its container's quota.

    It also holds other libraries' pools to that number, since BLAS counts the host's cores whatever the quota.
    """
    global _blas_ceiling
    if count := _threads_asked_for():
        os.environ.update(dict.fromkeys(_POOL_SIZES, str(count)))
    else:
        import joblib  # late, as it takes a tenth of a second

        count = joblib.cpu_count()
    if count < (os.cpu_count() or 1):
        with _holders_lock:
            _blas_ceiling = count
            _lower_blas()
    return count


def _threads_asked_for() -> int | None:
    if not (value := os.environ.get(THREADS, "").strip()):
        return None
    if value.isdecimal() and 1 <= float(value) <= _MOST_THREADS:
        return int(value)
    message = "%s is %r, and is ignored. Set it to a whole number from 1 to %d."
    logging.getLogger("newleaf").warning(message, THREADS, value, _MOST_THREADS)
    return None


def on_one_core() -> AbstractContextManager[None]:
    """Limit the block to one core, for a process that is one of several with a core each."""
    return on_cores(1)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Limit the block to `count` cores, for work that runs beside other work."""
    token = _allowed.set(count)
    try:
        yield
    finally:
        _allowed.reset(token)


def on_all_cores(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Map `work` over the items on threads, and yield the results in order. An error cancels what has not started."""
    if len(items) < 2 or cores() == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(work, items)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread for the block.

    BLAS's own threads spin between calls: on a busy machine that costs many times what they gain on an idle one. The
    limit is the whole process's, so the last thread to leave lifts it.
    """
    with _holders_lock:
        _holders.append(_holders[0] if _holders else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _holders_lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()
                _lower_blas()


def _lower_blas() -> None:
    """Hold BLAS's threads to the number of usable cores."""
    if _blas_ceiling < _MOST_THREADS:
        for library in _blas().lib_controllers:
            library.set_num_threads(min(library.num_threads, _blas_ceiling))


@cache
def _blas() -> Any:
    import numpy  # noqa: F401 (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
