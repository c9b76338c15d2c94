"""What a stored text proves about some words. A mask hides whose words they were, so it proves nothing."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property

import regex

from newleaf.data.image import SUFFIXES
from newleaf.data.inputs import DOCUMENT_SUFFIX
from newleaf.data.masking.masker import HIDDEN, HIDDEN_EMAIL, Masker
from newleaf.data.masking.numbers import NUMBER_WORD
from newleaf.data.masking.search import Span
from newleaf.data.masking.spelling import Spellings
from newleaf.data.text import UNSPACED, normalised, plain

_STARS, _ADDRESS = re.escape(HIDDEN), re.escape(HIDDEN_EMAIL)
_ZEROS = r"(?<!\d)(?<!\d[.,: ])0(?:[\W_]{0,3}0){2,}+(?!\d)|(?<!\d)0{6,}+(?!\d)"  # but not those of 1,000
_MASK = re.compile(rf"{_STARS}|{_ADDRESS}|{_ZEROS}|zero(?:(?:,? |-)zero){{2,}}")
_WORD = regex.compile(rf"([^\s\"'“”‘’(),:;=?{UNSPACED}]*[^\s\"'“”‘’(),:;=?.{UNSPACED}])")
_DIGITS = re.compile(rf"(\d|\b{NUMBER_WORD}\b)")
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_JOINER = r"[.\-‐‑'’_+@&]"
_ENDING = rf"['’]s(?!{_LETTER})|(?:{'|'.join(map(re.escape, (DOCUMENT_SUFFIX, *SUFFIXES)))})$"
# The places where a token goes on, before the words and after them.
_JOINED_BEFORE = regex.compile(rf"(?<={_LETTER}{_JOINER}?){_LETTER}|(?<=\d[,:/])\d", regex.V1)
_JOINED_AFTER = regex.compile(rf"(?<={_LETTER})(?!{_ENDING}){_JOINER}?{_LETTER}|(?<=\d)[,:/]\d", regex.V1)
# These scripts show no end of a word, and two of their characters are often part of a longer name.
_ONE_SCRIPT = regex.compile("|".join(rf"(?<=\p{{{name}}})\p{{{name}}}" for name in ("Han", "Hangul", "Katakana")))
_AT = re.compile(r"[@＠]|%40|\bat\b", re.IGNORECASE)
# All that any version's rule has taken for an address.
_PART = rf"[[\w\-]--[{UNSPACED}]]"
_ANY_ADDRESS = regex.compile(rf"(?<![{_PART}.+%'])[{_PART}.+%']++[@＠]{_PART}++(?:\.{_PART}++)+", regex.V1)


class Trace(IntEnum):
    """How strongly a text shows that it held some words, from the weakest evidence to the strongest."""

    NONE = 0
    MASK = 1  # a mask of their shape, and nothing else
    MASKED = 2  # the words, with some of them masked
    INSIDE = 3  # their characters, within a longer token or spelt another way
    WORDS = 4  # the words themselves


def masks_in(text: str) -> list[Span]:
    return [match.span() for match in _MASK.finditer(text)]


class Phrase:
    """Words to look for in normalised texts."""

    def __init__(self, given: str, masker: Masker) -> None:
        self.text, self._given, self._masker = normalised(given), given, masker

    def literally_in(self, text: str, masks: Sequence[Span] = ()) -> Trace:
        """The trace of these exact characters in a text, outside its `masks`."""
        trace, start = Trace.NONE, text.find(self.text)
        while start >= 0 and trace < Trace.WORDS:
            end = start + len(self.text)
            if not _touches((start, end), masks):
                trace = Trace.INSIDE if _is_inside(text, start, end) else Trace.WORDS
            start = text.find(self.text, start + 1)
        return trace

    def within(self, text: str, masks: Sequence[Span] = ()) -> Trace:
        """The strongest trace of the words in a text that has these `masks`, in any spelling or masked form."""
        trace = self.literally_in(text, masks)
        if not trace and any(map(self._spellings.are_in, _between(text, masks))):
            return Trace.INSIDE
        for pattern in self._masked_forms if masks and not trace else ():
            for match in pattern.finditer(text):
                if _touches(match.span(), masks):
                    trace = max(trace, self._masked_trace(match.span(), text, masks))
        return trace

    def may_be(self, text: str) -> bool:
        """Whether this whole text could be the phrase after masking."""
        return any(pattern.fullmatch(text) for pattern in self._masked_forms)

    def _masked_trace(self, span: Span, text: str, masks: Sequence[Span]) -> Trace:
        """The trace that is left by a match of a masked form which touches a mask."""
        if any(text[at].isalnum() and not _touches((at, at + 1), masks) for at in range(*span)):
            return Trace.MASKED
        # Stars could stand for any word at all, so they count only for one that looks like a secret.
        return Trace.MASK if HIDDEN not in text[slice(*span)] or self._hidden else Trace.NONE

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.text)

    @cached_property
    def _hidden(self) -> list[Span]:
        return self._masker.spans(self._given, numbers=False)

    @cached_property
    def _masked_forms(self) -> list[re.Pattern[str]]:
        """Patterns for the phrase with each part masked or not, since rules change and depend on the context."""
        text = plain(self._given)
        today = [text.from_given(*span) for span in self._masker.spans(self._given)]
        addresses = [match.span() for match in _ANY_ADDRESS.finditer(text.text)]
        return [re.compile(form) for form in {"".join(_form(text.text, spans)) for spans in (today, addresses)}]


def _is_inside(text: str, start: int, end: int) -> bool:
    """Whether a span is part of a longer token."""
    if end - start <= 2 and (_ONE_SCRIPT.match(text, start) or _ONE_SCRIPT.match(text, end)):
        return True
    return bool(_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end))


def _between(text: str, masks: Sequence[Span]) -> Iterator[str]:
    position = 0
    for start, end in masks:
        yield text[position:start]
        position = end
    yield text[position:]


def _form(text: str, spans: Sequence[Span]) -> Iterator[str]:
    """The pieces of a pattern for the text, in which each of the `spans` may also be one whole mask."""
    position = 0
    for start, end in spans:
        masks = f"{_STARS}|{_ADDRESS}" if _AT.search(text[start:end]) else _STARS
        yield f"{_words(text[position:start])}(?>{_words(text[start:end])}|{masks})"
        position = end
    yield _words(text[position:])


def _words(text: str) -> str:
    """A pattern for the text in which any word may be stars, and any digit a zero."""
    parts = enumerate(_WORD.split(text.casefold()))
    return "".join(f"(?>{_digits(part)}|{_STARS})" if place % 2 else re.escape(part) for place, part in parts)


def _digits(word: str) -> str:
    """A pattern for the word in which any digit, written or spoken, may be a zero."""
    return "".join(
        re.escape(part) if place % 2 == 0 else f"[{part}0]" if len(part) == 1 else f"(?>{part}|zero)"
        for place, part in enumerate(_DIGITS.split(word))
    )


def _touches(span: Span, masks: Sequence[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in masks)
