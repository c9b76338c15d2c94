"""The units that the slot tagger labels. A slot is a run of them.

Punctuation and emoji are no words: inside `12:30` a mark joins, and elsewhere it is passed over, so no slot ends in a
stray comma. A word is divided only as the user's own slots divide one, or where it is a list.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from newleaf.data.text import UNSPACED

Span = tuple[int, int]

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{UNSPACED}]]"
_JOINERS = "-./:'’_@&+#=~\\"
_PICTURE = regex.compile(r"\p{So}")
_LIST = regex.compile(r"\p{L}{3,}+(?:([-/+&])\p{L}{3,}+)++")
_ITEM, NUMBER_EDGE = regex.compile(r"\p{L}+"), regex.compile(r"(?<=\d)(?=\p{L})|(?<=\p{L})(?=\d)")
_SAINT = regex.compile(r"(?:St|Ste|Mt|Ft)\. \p{Lu}")  # "St. Louis" is one word
SHORTEST_STEM = 2


@dataclass(frozen=True)
class Splitter:
    """Divides a text into words, in the ways that a project's marked slots call for."""

    marks: str = ""  # the punctuation at which slots begin or end, which is a word of its own
    prefixes: Sequence[str] = ()  # that stand before a slot in one word, as in Arabic; the longest first
    suffixes: Sequence[str] = ()
    number_edges: Sequence[bool] = ()  # True parts a number from the letters after it, as in "18kg", and False before
    separators: str = ""  # that part any list, as in "bread/cheese", since no slot has them inside
    values: Sequence[int] = ()  # `word_hash` of each one-word value. Any joiner parts a list of these.

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Splitter":
        return cls(**record["splitter"]) if "splitter" in record else cls(record["marks"])

    def split(self, text: str) -> tuple[list[Span], list[int]]:
        """The words, and the places of those that are a list's next item."""
        words, items = list[Span](), list[int]()
        for start, end in split_words(text, self.marks):
            if words and _SAINT.fullmatch(text, words[-1][0], start + 1):
                words[-1] = words[-1][0], end
            elif not text[start:end].isalnum() and self._is_list(text[start:end]):
                spans = [match.span() for match in _ITEM.finditer(text, start, end)]
                items += range(len(words) + 1, len(words) + len(spans))
                words += spans
            elif self.prefixes or self.suffixes or self.number_edges:
                words += pairwise([start, *self._inner_edges(text[start:end], start), end])
            else:
                words.append((start, end))
        return words, items

    def _is_list(self, word: str) -> bool:
        if not (match := _LIST.fullmatch(word)):
            return False
        return set(match.captures(1)) <= set(self.separators) or self._values >= set(
            map(word_hash, _ITEM.findall(word))
        )

    def _inner_edges(self, word: str, start: int) -> Iterator[int]:
        """Where in the text to divide the word at `start`: between a number and letters, or at its affixes."""
        edges = [edge.start() for edge in NUMBER_EDGE.finditer(word)]
        if len(edges) == 1 and word[edges[0]].isalpha() in self.number_edges:
            yield start + edges[0]
            return
        word, first = word.lower() if len(word.lower()) == len(word) else word, 0
        if prefix := next((p for p in self.prefixes if word.startswith(p) and len(word) >= len(p) + SHORTEST_STEM), ""):
            yield start + (first := len(prefix))
        room = len(word) - first - SHORTEST_STEM
        if suffix := next((s for s in self.suffixes if word.endswith(s) and len(s) <= room), ""):
            yield start + len(word) - len(suffix)

    @cached_property
    def _values(self) -> frozenset[int]:
        return frozenset(self.values)


def word_hash(word: str) -> int:
    return zlib.crc32(word.casefold().encode())


def split_words(text: str, marks: str) -> list[Span]:
    """The spans of a text's words. Each of the punctuation `marks` is a word of its own."""
    return [match.span() for match in _word_pattern(marks).finditer(text)]


def first_tokens(words: Sequence[Span], token_ends: NDArray[np.int32]) -> NDArray[np.intp]:
    """The place of each word's first token."""
    return np.searchsorted(token_ends[:-1], [start for start, _ in words], "right")


@cache
def _word_pattern(marks: str) -> regex.Pattern:
    joiners = [regex.escape(joiner) for joiner in ("://", *_JOINERS) if not set(joiner) & set(marks)]
    joiners.append(r"(?<=\d),(?=\d)" if "," not in marks else "(?!)")
    pictures = r"\p{So}" if _PICTURE.search(marks) else ""  # where one emoji can be a slot, any can
    learnt = "".join(rf"\U{ord(mark):08x}" for mark in marks)
    alone = rf"(?=[{UNSPACED}{pictures}{learnt}])\X"
    return regex.compile(rf"{alone}|(?=[\p{{L}}\p{{N}}]){_LETTER}+(?:(?:{'|'.join(joiners)}){_LETTER}+)*", regex.V1)
