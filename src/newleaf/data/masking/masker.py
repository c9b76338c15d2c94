"""Replace what the rules and the user's patterns find.

A mask keeps the shape of what it hides. A word such as "[email]" would pull unrelated texts into one candidate, and
teach its class a word that live traffic never holds.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import accumulate
from operator import itemgetter

import regex

from newleaf.data.example import Example
from newleaf.data.inputs import Document, Input
from newleaf.data.masking.emails import emails
from newleaf.data.masking.keys import keys
from newleaf.data.masking.numbers import NUMBER_WORD, numbers
from newleaf.data.masking.passwords import passwords
from newleaf.data.matching import spans_in_time
from newleaf.data.text import MAX_CHARACTERS, Edit, plain

HIDDEN_EMAIL, HIDDEN = "user@example.com", "***"
_DIGIT, _SPOKEN_DIGIT = re.compile(r"\d"), re.compile(NUMBER_WORD, re.IGNORECASE)


class _Kind(IntEnum):
    """Where two cover the same characters, the first wins."""

    EMAIL = 0
    NUMBER = 1
    SECRET = 2


_RULES = (emails, _Kind.EMAIL), (numbers, _Kind.NUMBER), (keys, _Kind.SECRET), (passwords, _Kind.SECRET)
_Found = tuple[int, int, _Kind]


class Masker:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.patterns = [regex.compile(pattern) for pattern in patterns]

    def input(self, given: Input) -> Input:
        if not isinstance(given, str):
            return given
        text = _edited(given, self._edits(given))
        return Document.named(text, given.name) if isinstance(given, Document) else text

    def example(self, example: Example) -> Example:
        """Mask an example's text, and move its slots with it. A slot that touches a mask takes in all of it."""
        if not (edits := self._edits(example.text)):
            return example

        shifts = [0, *accumulate(len(mask) - (end - start) for start, end, mask in edits)]

        def moved(offset: int, *, is_end: bool) -> int:
            passed = bisect_right(edits, offset, key=itemgetter(1))
            if passed < len(edits) and edits[passed][0] < offset:
                start, _, mask = edits[passed]
                offset = start + is_end * len(mask)
            return offset + shifts[passed]

        slots = tuple(
            replace(slot, start=moved(slot.start, is_end=False), end=moved(slot.end, is_end=True), value=None)
            for slot in example.slots or example.suggested_slots
        )
        marked, suggested = (None, slots) if example.slots is None else (slots, ())
        return replace(example, input=_edited(example.text, edits), slots=marked, suggested_slots=suggested)

    def spans(self, given: str, *, numbers: bool = True) -> list[tuple[int, int]]:
        """The spans of a text that would be masked. `numbers` says whether those of numbers are included."""
        return [(start, end) for start, end, mask in self._edits(given) if numbers or mask in (HIDDEN, HIDDEN_EMAIL)]

    def _edits(self, given: str) -> list[Edit]:
        """The start, end and mask of each part to hide, in order. Matches that overlap become one."""
        merged: list[_Found] = []
        for start, end, kind in sorted(self._found(given), key=lambda found: (found[0], -found[1], found[2])):
            if not merged or start >= merged[-1][1]:
                merged.append((start, end, kind))
            elif end > merged[-1][1]:
                merged[-1] = merged[-1][0], end, kind if kind == merged[-1][2] else _Kind.SECRET
        return [(start, end, _mask(given[start:end], kind)) for start, end, kind in merged]

    def _found(self, given: str) -> Iterator[_Found]:
        """What the rules and patterns match. They see the plain form, so that an invisible character hides nothing."""
        text = plain(given)
        for find, kind in _RULES:
            yield from ((*text.to_given(*span), kind) for span in find(text.text))
        for pattern in self.patterns:
            in_plain = spans_in_time(pattern, text.text, pattern.pattern)
            # A pattern may name a line break, which only the text as given has.
            in_given = [] if text.text == given else spans_in_time(pattern, given, pattern.pattern)
            if in_plain is None or in_given is None:  # what it would have hidden may be anywhere
                yield 0, len(given), _Kind.SECRET
                return
            yield from ((*text.to_given(start, end), _Kind.SECRET) for start, end in in_plain if start < end)
            yield from ((start, end, _Kind.SECRET) for start, end in in_given if start < end)


def _mask(found: str, kind: _Kind) -> str:
    if kind == _Kind.NUMBER:
        return _SPOKEN_DIGIT.sub("zero", _DIGIT.sub("0", plain(found).text))
    return HIDDEN_EMAIL if kind == _Kind.EMAIL else HIDDEN


def _edited(text: str, edits: Sequence[Edit]) -> str:
    parts, position = [], 0
    for start, end, mask in edits:
        parts += [text[position:start], mask]
        position = end
    return "".join([*parts, text[position:]])[:MAX_CHARACTERS]
