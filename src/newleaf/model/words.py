"""The units that the slot tagger labels. A slot is a run of whole words, so it is never a fragment of one.

Punctuation and emoji are no words: inside `12:30` a mark joins, and elsewhere it is passed over, so no slot ends in a
stray comma. The exceptions are the `marks` at which the user's own slots begin or end, which are words of their own.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from newleaf.data.text import UNSPACED
from newleaf.model.encoder import Encoded

SHAPES = 5
SPELLINGS = 2**13
Span = tuple[int, int]

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{UNSPACED}]]"
_JOINERS = "-./:'’_@&+#=~\\"
_MARK = regex.compile(r"[\p{P}\p{S}]")
_PICTURE = regex.compile(r"\p{So}")


@dataclass(frozen=True)
class Words:
    spans: list[Span]
    vectors: NDArray[np.float16]  # the state of each word's first token, then its shape
    spellings: NDArray[np.int64]


def split_words(text: str, marks: str) -> list[Span]:
    return [match.span() for match in _word_pattern(marks).finditer(text)]


def find_marks(marked_texts: Iterable[tuple[str, list[Span]]]) -> str:
    """The punctuation that must stand alone for these slots to be whole words."""
    marks: set[str] = set()
    for text, slots in marked_texts:
        words = split_words(text, "") if slots and _MARK.search(text) else []
        for start, end in slots:
            marks.update((text[start], regex.findall(r"\X", text[start:end])[-1][0]))
            marks.update(text[start - 1] for first, last in words if first < start < last)
            marks.update(text[end] for first, last in words if first < end < last)
    return "".join(sorted(filter(_MARK.match, marks)))


def first_tokens(words: list[Span], token_ends: NDArray[np.int32]) -> NDArray[np.intp]:
    return np.searchsorted(token_ends[:-1], [start for start, _ in words], "right")


def describe_words(text: str, encoded: Encoded, marks: str) -> Words:
    assert encoded.tokens is not None and encoded.token_ends is not None
    spans = split_words(text, marks) if len(encoded.tokens) else []
    shapes = []
    previous_end = 0
    for start, end in spans:
        word, gap = text[start:end], text[previous_end:start]
        shapes.append((start > 0 and word[0].isupper(), word.isupper(), word[0].isdigit(), not gap, bool(gap.strip())))
        previous_end = end
    states = encoded.tokens[first_tokens(spans, encoded.token_ends)]
    vectors = np.hstack([states, np.array(shapes, np.float16).reshape(-1, SHAPES)])
    spellings = [zlib.crc32(text[start:end].casefold().encode()) % SPELLINGS for start, end in spans]
    return Words(spans, vectors, np.array(spellings, np.int64))


@cache
def _word_pattern(marks: str) -> regex.Pattern:
    joiners = [regex.escape(joiner) for joiner in ("://", *_JOINERS) if not set(joiner) & set(marks)]
    joiners.append(r"(?<=\d),(?=\d)" if "," not in marks else "(?!)")
    pictures = r"\p{So}" if _PICTURE.search(marks) else ""  # where one emoji can be a slot, any can
    learnt = "".join(rf"\U{ord(mark):08x}" for mark in marks)
    alone = rf"(?=[{UNSPACED}{pictures}{learnt}])\X"
    return regex.compile(rf"{alone}|(?=[\p{{L}}\p{{N}}]){_LETTER}+(?:(?:{'|'.join(joiners)}){_LETTER}+)*", regex.V1)
