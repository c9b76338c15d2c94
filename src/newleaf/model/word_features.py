"""What the slot tagger is told of each word."""

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders import Encoded
from newleaf.model.words import Span, Splitter, first_tokens

TRAITS, TABLE_ROWS = 10, 2**14  # the traits of each word, and the rows that they are hashed into
_RUN = re.compile(r"([^0])\1+|(0000)0+")  # a shape keeps one of a run of like characters, or four of digits


class Words(NamedTuple):
    spans: list[Span]
    items: list[int]  # the places of those that are a list's next item, and so continue no slot
    vectors: NDArray[np.float16]  # the mean state of each word's tokens
    traits: NDArray[np.intp]  # rows of a table: the word, its shape, its ends, and what stands around it


def describe_words(text: str, encoded: Encoded, splitter: Splitter) -> Words:
    assert encoded.tokens is not None and encoded.token_ends is not None
    spans, items = splitter.split(text) if len(encoded.tokens) else ([], [])
    first = first_tokens(spans, encoded.token_ends)
    last = np.maximum(first, np.searchsorted(encoded.token_ends[:-1], [end for _, end in spans]))
    vectors = encoded.tokens[first]
    for place in np.flatnonzero(last > first):
        vectors[place] = encoded.tokens[first[place] : last[place] + 1].astype(np.float32).mean(0)
    return Words(spans, items, vectors, _traits(text, spans, set(items)))


def _traits(text: str, spans: Sequence[Span], items: set[int]) -> NDArray[np.intp]:
    """For each word, the rows of the table that its traits hash to."""
    around, traits, previous_end = ["^", "^", *(text[start:end].casefold() for start, end in spans), "$"], [], 0
    shapes = ["^", *(_shape(text[start:end]) for start, end in spans), "$"]
    for place, (start, end) in enumerate(spans):
        (earlier, before, word, after), (left, shape, right) = around[place : place + 4], shapes[place : place + 3]
        gap, previous_end = ", " if place in items else text[previous_end:start], end
        traits += [f"word {word}", f"starts {word[:3]}", f"ends {word[-3:]}", f"gap {gap}"]
        traits += [f"after {before}", f"after {earlier} {before}", f"before {after}"]
        traits += [f"shape {shape} {place == 0}", f"shape {shape} after {left}", f"shape {shape} before {right}"]
    return np.fromiter(map(zlib.crc32, map(str.encode, traits)), np.intp).reshape(-1, TRAITS) % TABLE_ROWS


def _shape(word: str) -> str:
    """The shape of a word, such as Aa for "Paris" and 00:00 for "12:30"."""
    if word.islower() and word.isalpha():
        return "a"
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word[:30])
    return _RUN.sub(r"\1\2", "".join(kinds))
