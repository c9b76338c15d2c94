"""A number for each of many words. It holds their hashes, so that a saved model holds no text."""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

_REVERSED = itemgetter(slice(None, None, -1))


@dataclass(frozen=True, eq=False)
class WordTable:
    hashes: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))  # ascending
    values: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))

    @classmethod
    def of(cls, values: Mapping[str, float]) -> "WordTable":
        hashes = hashes_of(values)
        order = np.argsort(hashes)
        return cls(hashes[order], np.fromiter(values.values(), np.float32, len(values))[order])

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, word: str) -> float:
        """The word's value, or 0 if the table lacks it."""
        hashes, wanted = self.hashes.data, hash_of(word)  # NumPy takes longer over one number than Python does
        place = bisect_left(hashes, wanted)
        return self.values.data[place] if place < len(hashes) and hashes[place] == wanted else 0.0

    def get(self, words: Iterable[str]) -> NDArray[np.float32]:
        return self.at(hashes_of(words))

    def at(self, hashes: NDArray[np.uint64]) -> NDArray[np.float32]:
        """The values of the words with these hashes."""
        places = np.minimum(self.hashes.searchsorted(hashes), len(self) - 1)
        return self.values[places] * (self.hashes[places] == hashes) if self else np.zeros(len(hashes), np.float32)


def hash_of(word: str) -> int:
    """A word's hash. It has 64 bits, since hundreds of guesses at one typo are looked up and must not collide."""
    encoded = word.encode()
    return zlib.crc32(encoded) << 32 | zlib.crc32(encoded[::-1])


def hashes_of(words: Iterable[str]) -> NDArray[np.uint64]:
    """`hash_of` for many words at once."""
    encoded = list(map(str.encode, words))
    forwards, backwards = (np.fromiter(map(zlib.crc32, each), np.uint64) for each in (encoded, map(_REVERSED, encoded)))
    return forwards << np.uint64(32) | backwards
