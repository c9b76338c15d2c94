"""Hashed n-grams of characters and words: the spelling of a text, which an embedding blurs."""

import re
import zlib
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from newleaf.data.inputs import chunks
from newleaf.parallel import on_all_cores

Hashes = NDArray[np.uint64]
Part = tuple[slice, csr_array]  # some rows of a matrix
_LONGEST = 5  # characters in an n-gram
_HASHES = 2**30  # how many different ones there are
_MIX = np.uint64(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing
_HALF, _STIR = np.uint64(32), np.uint64(29)  # shifts: to a hash's other half, and to mix its high bits into the low
_BEFORE_ALL = np.array([-1])  # sorts first, so that every real entry has one before it to be compared with
_WORD, _ASCII_WORD = regex.compile(r"\w+"), re.compile(r"\w+", re.ASCII)  # the same words, and the second is faster
_SMALL_CORPUS = 2000  # texts; in a larger one, an n-gram must occur twice to get weights
_FEWEST_FOR_TABLE = 20_000  # hashes; from this many, a table finds them faster than a binary search
_TABLE_SHIFT = 12  # hashes that differ only in this many low bits share a range of that table
_MAX_VOCABULARY = 100_000
_AT_ONCE = 100_000  # entries; few enough that the work on them stays in the processor's cache
_TITLE_WEIGHT = 0.7  # the length of a title's vector, as a share of the whole text's
_USUAL_TITLE_NGRAMS = 120  # the n-grams of a usual title; a shorter one, such as "Help", counts for less


def hash_ngrams(texts: Sequence[str]) -> csr_array:
    """A row for each text, with a one in the column of each of its n-grams' hashes."""
    if len(texts) < 2 or len(parts := list(chunks(texts))) < 2:
        return _hashed(texts)
    return vstack(list(on_all_cores(_hashed, parts)), format="csr")


def stressing(ngrams: csr_array, titles: Sequence[str]) -> csr_array:
    """Add weight to the n-grams of each row's title, so that a long body does not drown it."""
    of_titles = hash_ngrams(titles)
    sizes = np.diff(of_titles.indptr)
    of_titles.data *= np.repeat(
        _TITLE_WEIGHT * np.sqrt(np.diff(ngrams.indptr) / np.maximum(sizes, _USUAL_TITLE_NGRAMS)), sizes
    )
    return ngrams + of_titles


def _hashed(texts: Sequence[str]) -> csr_array:
    folded = [text.casefold() for text in texts]
    entries = np.concatenate([_BEFORE_ALL, _character_entries(folded), *_word_entries(folded)])
    entries.sort()
    entries = entries[1:][entries[1:] != entries[:-1]]
    row_starts = entries.searchsorted(np.arange(0, (len(texts) + 1) << 32, 1 << 32))
    return sparse_rows(np.ones(len(entries), np.float32), entries.astype(np.int32), row_starts, _HASHES)


def sparse_rows(
    values: NDArray[np.float32], columns: NDArray[np.integer], row_starts: NDArray[np.integer], width: int
) -> csr_array:
    """Build a CSR matrix without SciPy's checks, which take longer than all the arithmetic on one text."""
    rows = copy(_empty(len(row_starts) - 1, width))
    rows.data, rows.indices, rows.indptr = values, columns.astype(np.int32, copy=False), row_starts.astype(np.int32)
    return rows


def row_parts(matrix: csr_array) -> list[Part]:
    """Runs of rows with about as much work in each. They depend only on the matrix, and share its memory."""
    work = matrix.indptr + np.arange(matrix.shape[0] + 1) * 20  # a row with no entries is work too
    cuts = np.unique(np.searchsorted(work[:-1], np.arange(_AT_ONCE, work[max(0, len(work) - 2)], _AT_ONCE)))
    return [(slice(start, end), _view(matrix, start, end)) for start, end in pairwise([0, *cuts, matrix.shape[0]])]


def _view(matrix: csr_array, start: int, end: int) -> csr_array:
    """The rows from `start` to `end`, in the matrix's own memory. Slicing would copy them."""
    starts = matrix.indptr[start : end + 1]
    entries = slice(starts[0], starts[-1])
    return sparse_rows(matrix.data[entries], matrix.indices[entries], starts - starts[0], matrix.shape[1])


@lru_cache(16)
def _empty(height: int, width: int) -> csr_array:
    return csr_array((height, width), dtype=np.float32)


def fold(ngrams: csr_array, hashes: NDArray[np.integer], width: int) -> NDArray[np.float32]:
    """Add each entry into one of a few columns, with a sign, both by its hash. That keeps cosines on average."""
    assert width.bit_count() == 1
    signed = ngrams.data * ((hashes & width).astype(np.float32) * (2 / width) - 1)
    return sparse_rows(signed, hashes & (width - 1), ngrams.indptr, width).toarray()


@dataclass(frozen=True)
class Vocabulary:
    """The hashes that have weights. Weights follow their hash, so the vocabulary can grow."""

    hashes: NDArray[np.int32]  # ascending
    rarity: NDArray[np.float32]  # inverse document frequency, where an unseen n-gram has 1

    @classmethod
    def of(cls, ngrams: csr_array) -> "Vocabulary":
        texts = ngrams.shape[0]
        hashes, counts = np.unique(ngrams.indices, return_counts=True)
        kept = np.flatnonzero(counts >= (1 if texts < _SMALL_CORPUS else 2))
        if len(kept) > _MAX_VOCABULARY:
            kept = np.sort(np.argsort(-counts, kind="stable")[:_MAX_VOCABULARY])
        rarity = (1 + np.log((1 + texts) / (1 + counts[kept]))) / (1 + np.log(1 + texts))
        return cls(hashes[kept].astype(np.int32), rarity.astype(np.float32))

    def find(self, hashes: NDArray[np.int32]) -> tuple[NDArray[np.integer], NDArray[np.bool_]]:
        """Each hash's place in the vocabulary, and whether it is really there."""
        places: NDArray[np.integer]
        if len(hashes) < _FEWEST_FOR_TABLE:
            places = self.hashes.searchsorted(hashes)
        else:  # from the start of a hash's range it is seldom a step further, where a binary search takes fifteen
            places, padded = self._table.take(hashes >> _TABLE_SHIFT), np.append(self.hashes, np.int32(_HASHES))
            behind = np.flatnonzero(padded.take(places) < hashes)
            while len(behind):
                places[behind] += 1
                behind = behind[padded[places[behind]] < hashes[behind]]
        np.minimum(places, len(self.hashes) - 1, out=places)
        return places, self.hashes.take(places) == hashes

    @cached_property
    def _table(self) -> NDArray[np.int32]:
        """For each range of hashes, the place in the vocabulary at which it starts."""
        sizes = np.bincount(self.hashes >> _TABLE_SHIFT, minlength=_HASHES >> _TABLE_SHIFT)
        return (sizes.cumsum() - sizes).astype(np.int32)

    def vectors(self, ngrams: csr_array) -> csr_array:
        """Each row's known n-grams, weighted by their rarity.

        A row is scaled to unit length with its unseen n-grams counted, so that strange spelling weakens the evidence
        for every class.
        """
        if ngrams.nnz > 2 * _AT_ONCE:
            parts = [part for _, part in row_parts(ngrams)]
            return vstack(list(on_all_cores(self._vectors, parts)), format="csr")
        return self._vectors(ngrams)

    def _vectors(self, ngrams: csr_array) -> csr_array:
        places, known = self.find(ngrams.indices)
        weights, unseen = self.rarity.take(places), (~known).nonzero()[0]
        weights[unseen] = 1
        weights *= ngrams.data
        sizes = ngrams.indptr[1:] - ngrams.indptr[:-1]
        filled = sizes.nonzero()[0]
        weights /= np.sqrt(np.add.reduceat(weights * weights, ngrams.indptr[filled])).repeat(sizes[filled])
        row_starts = ngrams.indptr - unseen.searchsorted(ngrams.indptr)
        return sparse_rows(weights[known], places[known], row_starts, len(self.hashes))


# An entry is the text's row in the high 32 bits and the hash in the low ones, so one sort orders the matrix.


def _character_entries(texts: list[str]) -> NDArray[np.int64]:
    """The entries of the texts' character n-grams. One may start or end with a space, but has none inside.

    The hashes are worked out in a table, with a row for each size of n-gram and a column for each starting character.
    """
    padded = [f" {text} " if text else "" for text in texts]
    characters = np.frombuffer("".join([*padded, " " * _LONGEST]).encode("utf-32-le"), np.uint32).astype(np.uint64)
    count, is_inside = len(characters) - _LONGEST, characters != ord(" ")
    rows = np.arange(len(texts) + 1).repeat([*map(len, padded), 1])
    hashes, keep = np.empty((_LONGEST - 1, count), np.uint64), np.empty((_LONGEST - 1, count), bool)
    running, fits = characters[:count] * _MIX, rows[:-1] == rows[1:]
    for last in range(1, _LONGEST):
        running = _extended(running, characters[last : last + count], hashes[last - 1])
        keep[last - 1] = fits
        fits &= is_inside[last : last + count]
    return _entries(rows[:-1], hashes, keep)


def _word_entries(texts: list[str]) -> list[NDArray[np.int64]]:
    """The entries of each word and each pair of words. The start and the end of a text count as a word in a pair."""
    words, counts = list[str](), []
    for text in texts:
        of_text = ["", *(_ASCII_WORD if text.isascii() else _WORD).findall(text), ""] if text else []
        words += of_text
        counts.append(len(of_text))
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint64, len(words))  # 0 for the ends
    rows, pairs = np.arange(len(texts)).repeat(counts), hashes[:-1] + np.uint64(1)
    _extended(pairs * _MIX, hashes[1:], pairs)
    return [_entries(rows, hashes << _HALF, hashes.nonzero()[0]), _entries(rows[1:], pairs, rows[:-1] == rows[1:])]


def _extended(running: Hashes, following: Hashes, result: Hashes) -> Hashes:
    """Extend each running hash by the value that follows it, and write that to `result`."""
    np.right_shift(running, _STIR, result)
    result ^= running
    result += following
    result *= _MIX
    return result


def _entries(rows: NDArray[np.int64], hashes: Hashes, keep: NDArray[Any]) -> NDArray[np.int64]:
    """Pack each hash with its row, and return those that `keep` selects. It writes over the hashes."""
    hashes >>= _HALF
    entries = hashes.view(np.int64)
    entries &= _HASHES - 1
    entries |= rows << 32
    return entries[keep]
