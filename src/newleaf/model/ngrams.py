"""Hashed n-grams of characters and words: the spelling of a text, which an embedding blurs."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from newleaf.data.inputs import chunks

_LONGEST = 5
_HASHES = 2**31 - 1
_MIX = np.uint64(0x9E3779B97F4A7C15)
_WORD = regex.compile(r"\w+")
_SMALL_CORPUS = 2000  # texts; in a larger one, an n-gram must occur twice to get weights
_MANY, _TABLE_SHIFT = 20_000, 14
_MAX_VOCABULARY = 100_000


def hash_ngrams(texts: Sequence[str]) -> csr_array:
    """A row for each text, with a one in the column of each of its n-grams' hashes."""
    parts = [_hashed(chunk) for chunk in chunks(texts)] or [_hashed([])]
    return parts[0] if len(parts) == 1 else vstack(parts, format="csr")  # stacking would slow every prediction


def _hashed(texts: Sequence[str]) -> csr_array:
    folded = [text.casefold() for text in texts]
    entries = np.sort(np.concatenate([*_character_entries(folded), _word_entries(folded)]))
    entries = entries[np.diff(entries, prepend=-1) > 0]
    row_starts = np.searchsorted(entries >> 32, np.arange(len(texts) + 1))
    return csr_array((np.ones(len(entries), np.float32), entries & _HASHES, row_starts), shape=(len(texts), _HASHES))


def fold(ngrams: csr_array, hashes: NDArray[np.integer], width: int) -> NDArray[np.float32]:
    """Add each entry into one of a few columns, with a sign, both by its hash. That keeps cosines on average."""
    signed = ngrams.data * (hashes // width % 2 * 2 - 1).astype(np.float32)
    return csr_array((signed, hashes % width, ngrams.indptr), (ngrams.shape[0], width)).toarray()


@dataclass(frozen=True)
class Vocabulary:
    """The hashes that have weights. Weights follow their hash, so the vocabulary can grow."""

    hashes: NDArray[np.int64]  # ascending
    rarity: NDArray[np.float32]  # inverse document frequency, where an unseen n-gram has 1

    @classmethod
    def of(cls, ngrams: csr_array) -> "Vocabulary":
        texts = ngrams.shape[0]
        hashes, counts = np.unique(ngrams.indices, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MAX_VOCABULARY]
        kept = np.sort(commonest[counts[commonest] >= (1 if texts < _SMALL_CORPUS else 2)])
        rarity = (1 + np.log((1 + texts) / (1 + counts[kept]))) / (1 + np.log(1 + texts))
        return cls(hashes[kept].astype(np.int64), rarity.astype(np.float32))

    def find(self, hashes: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each hash's place in the vocabulary, and whether it is really there."""
        if len(hashes) < _MANY:
            places = np.searchsorted(self.hashes, hashes)
        else:  # a table of where each range of hashes starts leaves a step or two, where a search takes fifteen
            places, padded = self._table[hashes >> _TABLE_SHIFT], np.append(self.hashes, _HASHES)
            behind = np.flatnonzero(padded[places] < hashes)
            while len(behind):
                places[behind] += 1
                behind = behind[padded[places[behind]] < hashes[behind]]
        places = np.minimum(places, len(self.hashes) - 1)
        return places, self.hashes[places] == hashes

    @cached_property
    def _table(self) -> NDArray[np.intp]:
        return np.searchsorted(self.hashes, np.arange(0, _HASHES, 2**_TABLE_SHIFT))

    def vectors(self, ngrams: csr_array) -> csr_array:
        """Unit vectors, counting the unseen n-grams too: strange spelling weakens the evidence for every class."""
        places, known = self.find(ngrams.indices)
        weights = np.where(known, self.rarity[places], np.float32(1))
        rows = np.repeat(np.arange(ngrams.shape[0]), np.diff(ngrams.indptr))
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        row_starts = np.append(0, np.cumsum(known))[ngrams.indptr]
        return csr_array((weights[known], places[known], row_starts), shape=(ngrams.shape[0], len(self.hashes)))


# An entry is the text's row in the high 32 bits and the hash in the low ones, so one sort orders the matrix.


def _character_entries(texts: list[str]) -> list[NDArray[np.int64]]:
    padded = [f" {text} " if text else "" for text in texts]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(texts), dtype=np.int64), [len(text) for text in padded])
    entries = []
    running = characters * _MIX
    in_one_word = np.ones(len(characters), bool)
    for size in range(2, _LONGEST + 1):
        running = ((running ^ running >> np.uint64(29))[:-1] + characters[size - 1 :]) * _MIX
        count = len(running)
        in_one_word = in_one_word[:count] & (characters[size - 2 :][:count] != ord(" ") if size > 2 else True)
        keep = in_one_word & (rows[:count] == rows[size - 1 :])
        entries.append(rows[:count][keep] << 32 | (running[keep] >> np.uint64(32)).astype(np.int64) % _HASHES)
    return entries


def _word_entries(texts: list[str]) -> NDArray[np.int64]:
    grams, counts = [], []
    for text in texts:
        words = _WORD.findall(text)
        own = [*words, *map(" ".join, pairwise(["^", *words, "$"]))] if text else []
        grams += own
        counts.append(len(own))
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, grams)), np.int64, len(grams))
    return np.repeat(np.arange(len(texts), dtype=np.int64), counts) << 32 | hashes % _HASHES
