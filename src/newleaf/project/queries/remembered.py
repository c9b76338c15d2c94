"""Keep the result of slow work for as long as what it was made from stays the same."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Remembered(Generic[T]):
    def __init__(self) -> None:
        self._kept: tuple[object, T] | None = None
        self._one_at_a_time = threading.Lock()

    def get(self, version: object, work: Callable[[], T]) -> T:
        with self._one_at_a_time:
            if self._kept is None or self._kept[0] != version:
                self._kept = version, work()
            return self._kept[1]
