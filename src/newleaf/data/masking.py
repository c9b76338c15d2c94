"""Hide personal details in a text before it is stored.

A mask keeps the shape of what it hides. A word such as "[email]" would pull unrelated texts into one candidate, and
teach its class a word that live traffic never holds.
"""

from collections.abc import Sequence
from dataclasses import replace

import regex

from newleaf.data.example import Example
from newleaf.data.inputs import Document, Input
from newleaf.data.text import MAX_CHARACTERS, UNSPACED, plain
from newleaf.errors import NewleafError

_PART = rf"[[\w\-]--[{UNSPACED}]]"
_LOCAL = rf"[{_PART}.+%']"
_EMAIL = regex.compile(rf"(?<!{_LOCAL}){_LOCAL}++[@＠]{_PART}++(?:\.{_PART}++)+", regex.V1)
_LONG_NUMBER = regex.compile(r"\d(?:[ ./()_\p{Pd}]{0,3}\d){5,}")
_DIGIT = regex.compile(r"\d")
_HIDDEN_EMAIL, _HIDDEN = "user@example.com", "***"
_PATTERN_SECONDS = 1

_Edit = tuple[int, int, str]


class Masker:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.patterns = [regex.compile(pattern) for pattern in patterns]

    def input(self, given: Input) -> Input:
        if not isinstance(given, str):
            return given
        text = _edited(given, self._edits(given))
        return Document.named(text, given.name) if isinstance(given, Document) else text

    def example(self, example: Example) -> Example:
        """Its slots move with the text. One that touches a mask takes in all of it."""
        if not (edits := self._edits(example.text)):
            return example

        def moved(offset: int, *, is_end: bool) -> int:
            shift = 0
            for start, end, mask in edits:
                if start < offset < end:
                    return start + shift + is_end * len(mask)
                shift += (len(mask) - (end - start)) * (end <= offset)
            return offset + shift

        slots = [
            replace(slot, start=moved(slot.start, is_end=False), end=moved(slot.end, is_end=True), value=None)
            for slot in example.slots or ()
        ]
        return replace(example, input=_edited(example.text, edits), slots=example.slots and tuple(slots))

    def _edits(self, given: str) -> list[_Edit]:
        """Matched on the plain form, so that an invisible character or an odd space hides nothing from a pattern."""
        text = plain(given)
        found = [(*text.to_given(*match.span()), _HIDDEN_EMAIL) for match in _EMAIL.finditer(text.text)]
        found += [(*text.to_given(*m.span()), _DIGIT.sub("0", m.group())) for m in _LONG_NUMBER.finditer(text.text)]
        for pattern in self.patterns:
            found += [(*text.to_given(*span), _HIDDEN) for span in _spans(pattern, text.text)]
            found += [(*span, _HIDDEN) for span in _spans(pattern, given)]  # it may name a line break
        edits: list[_Edit] = []
        for start, end, mask in sorted(found, key=lambda edit: (edit[0], -edit[1])):
            if not edits or start >= edits[-1][1]:
                edits.append((start, end, mask))
            elif end > edits[-1][1]:
                edits[-1] = edits[-1][0], end, _HIDDEN
        return edits


def unmasked_letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.replace(_HIDDEN_EMAIL, "")))


def _spans(pattern: regex.Pattern, text: str) -> list[tuple[int, int]]:
    try:
        return [match.span() for match in pattern.finditer(text, timeout=_PATTERN_SECONDS) if match.group()]
    except TimeoutError:
        raise NewleafError(f"The redact pattern {pattern.pattern!r} took too long on a text. Simplify it.") from None


def _edited(text: str, edits: Sequence[_Edit]) -> str:
    parts, position = [], 0
    for start, end, mask in edits:
        parts += [text[position:start], mask]
        position = end
    return "".join([*parts, text[position:]])[:MAX_CHARACTERS]
