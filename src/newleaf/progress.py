"""How long work tells a front end where it is, without a callback in every signature."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def watch(listener: Listener) -> Iterator[None]:
    """Call `listener(step, done, total)` as the work inside the block advances."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(step: str, done: int = 0, total: int = 1) -> None:
    if listener := _listener.get():
        listener(step, done, total)


def counting(step: str, items: Iterable[T], total: int) -> Iterator[T]:
    for done, item in enumerate(items):
        report(step, done, total)
        yield item
