"""The plain form of a text, which is all that a model sees, and the way back to the text as given."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import regex

MAX_CHARACTERS = 200_000
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"  # scripts

# Joiners are invisible too, but they change the spelling of Persian words and of emoji.
_INVISIBLE = regex.compile(r"[[\p{Cf}\p{Cc}\p{Cs}]--[\s\u200c\u200d]]", regex.V1)
_NOT_PLAIN = regex.compile(r"[\p{Cf}\p{Cc}\p{Cs}]|[^\S ]|^ | $|  ")
_VISIBLE = regex.compile(r"[^\s\p{Cf}\p{Cc}\p{Cs}]")
_PATH = regex.compile(r"[/\\][^/\\]+\.\w{3,4}$")  # whose end says most
_GRAPHEME = regex.compile(r"\X")


@dataclass(slots=True)  # a frozen one is slower to make, and every input has one
class PlainText:
    """A text with composed accents, single spaces and no invisible characters."""

    text: str
    starts: Sequence[int]  # for each character, where its source starts and ends in the text as given
    ends: Sequence[int]

    def to_given(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]

    def from_given(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self.ends, start), bisect_left(self.starts, end)


def plain(given: str) -> PlainText:
    if _is_plain(given):
        return PlainText(given, range(len(given)), range(1, len(given) + 1))
    if is_blank(given):
        return PlainText("", (), ())
    positions = [i for i, character in enumerate(given) if not _INVISIBLE.match(character)]
    characters: list[tuple[str, int, int]] = []
    for match in _GRAPHEME.finditer("".join(given[i] for i in positions)):
        sources = positions[match.start() : match.end()]
        composed = unicodedata.normalize("NFC", match.group())
        for index, character in enumerate(composed):
            start, end = (sources[index],) * 2 if composed == match.group() else (sources[0], sources[-1])
            if not character.isspace():
                characters.append((character, start, end + 1))
            elif characters and characters[-1][0] != " ":
                characters.append((" ", start, end + 1))
    if characters[-1][0] == " ":
        characters.pop()
    letters, starts, ends = zip(*characters, strict=True)
    return PlainText("".join(letters), starts, ends)


def _is_plain(text: str) -> bool:
    if text.isascii():  # several times faster
        return text.isprintable() and "  " not in f" {text} "
    return not _NOT_PLAIN.search(text) and unicodedata.is_normalized("NFC", text)


def is_blank(text: str) -> bool:
    return not (text[:1].isalnum() or _VISIBLE.search(text))


def normalised(text: str) -> str:
    """What duplicates share: texts that differ only in case, spacing or the encoding of accents."""
    return (text if _is_plain(text) else plain(text).text).casefold()


def shortened(text: str, width: int = 70) -> str:
    if len(text) <= width:
        return text
    return "…" + text[1 - width :] if _PATH.search(text[-width:]) else text[: width - 1] + "…"


def excerpt(text: str) -> str:
    """A text made short and inert enough to quote in a message."""
    return repr(shortened(text, 60))


def listing(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
