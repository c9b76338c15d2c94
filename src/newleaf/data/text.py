"""The plain form of a text, and the way back from any changed text to the text as given."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex

MAX_CHARACTERS = 200_000
# The scripts in which spaces do not reliably mark the ends of words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"

# Joiners are invisible too, but they change the spelling of Persian words and of emoji.
_INVISIBLE = regex.compile(r"[[\p{Cf}\p{Cc}\p{Cs}]--[\s\u200c\u200d]]+", regex.V1)
_PILED_ACCENTS = regex.compile(r"(?<!\p{M})\p{M}{30}\K\p{M}+")  # no script needs them, and sorting them is quadratic
_ODD_SPACE = re.compile(r"\s\s+|[^\S ]")
_NOT_PLAIN = regex.compile(r"[\p{Cf}\p{Cc}\p{Cs}]|[^\S ]|^ | $|  |\p{M}{31}")
_VISIBLE = regex.compile(r"[^\s\p{Cf}\p{Cc}\p{Cs}]")
_PATH = regex.compile(r"[/\\][^/\\]+\.\w{3,4}$")  # a file's path, whose end is the part worth showing
_COMPOSABLE = regex.compile(r"(?s).?[\p{M}\u1160-\u11ff]+|[^\0-\xff]")  # a letter with its accents, or by itself

Edit = tuple[int, int, str]  # where it starts and ends, and what stands there instead


@dataclass(slots=True)  # a frozen one is slower to make, and every input has one
class MappedText:
    """A text that was made by editing a given one, and knows where each of its characters came from."""

    text: str
    starts: Sequence[int]  # for each character, where its source starts and ends in the text as given
    ends: Sequence[int]

    def to_given(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]

    def from_given(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self.ends, start), bisect_left(self.starts, end)

    def edited(self, edits: Iterable[Edit]) -> "MappedText":
        """Apply edits that are in order and do not overlap. A new character comes from all that its edit replaces."""
        if not (edits := list(edits)):
            return self
        pieces, starts, ends, copied = list[str](), list[int](), list[int](), 0
        for start, end, new in [*edits, (len(self.text), 0, "")]:
            pieces += self.text[copied:start], new
            starts += self.starts[copied:start]
            ends += self.ends[copied:start]
            if new:
                starts += [self.starts[start]] * len(new)
                ends += [self.ends[end - 1]] * len(new)
            copied = end
        return MappedText("".join(pieces), starts, ends)


def as_given(given: str) -> MappedText:
    return MappedText(given, range(len(given)), range(1, len(given) + 1))


def plain(given: str) -> MappedText:
    """The text with composed accents, single spaces and no invisible characters."""
    return as_given(given) if is_plain(given) else single_spaced(composed(as_given(given)))


def composed(text: MappedText) -> MappedText:
    """The text with composed accents and no invisible characters. Its line breaks stay."""
    if is_blank(text.text):
        return as_given("")
    text = text.edited((match.start(), match.end(), "") for match in _INVISIBLE.finditer(text.text))
    if text.text.isascii():
        return text
    text = text.edited((match.start(), match.end(), "") for match in _PILED_ACCENTS.finditer(text.text))
    if unicodedata.is_normalized("NFC", text.text):
        return text
    letters = ((match, unicodedata.normalize("NFC", match[0])) for match in _COMPOSABLE.finditer(text.text))
    return text.edited((match.start(), match.end(), letter) for match, letter in letters if letter != match[0])


def single_spaced(text: MappedText, *, keeps_lines: bool = False) -> MappedText:
    whole = text.text
    first, last = len(whole) - len(whole.lstrip()), len(whole.rstrip())
    spaces = _ODD_SPACE.finditer(whole, first, last)
    inner = [(*match.span(), "\n" if keeps_lines and "\n" in match[0] else " ") for match in spaces]
    if not inner and last - first == len(whole):
        return text
    return text.edited([(0, first, ""), *inner, (max(first, last), len(whole), "")])


def is_plain(text: str) -> bool:
    if text.isascii():  # several times faster
        return text.isprintable() and "  " not in f" {text} "
    return not _NOT_PLAIN.search(text) and unicodedata.is_normalized("NFC", text)


def is_blank(text: str) -> bool:
    return not (text[:1].isalnum() or _VISIBLE.search(text))


def normalised(text: str) -> str:
    """The plain form in folded case, which texts share if they differ only in case, spacing or encoding of accents."""
    return (text if is_plain(text) else plain(text).text).casefold()


def shortened(text: str, width: int = 70) -> str:
    """Cut a text to `width` characters with an ellipsis. A file's path keeps its end, and any other text its start."""
    if len(text) <= width:
        return text
    return "…" + text[1 - width :] if _PATH.search(text[-width:]) else text[: width - 1] + "…"


def excerpt(text: str) -> str:
    """A text made short and inert enough to quote in a message."""
    return repr(shortened(text, 60))


def agreeing(count: int, one: str, several: str) -> str:
    """The count with the words that agree with it, as in "1 row has" and "2 rows have"."""
    return f"{count:,} {one if count == 1 else several}"


def listing(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
