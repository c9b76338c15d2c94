"""One form for each character that keyboards and phones write in several."""

import unicodedata
from collections.abc import Iterator

import regex

from newleaf.data.text import Edit

_VARIANT = regex.compile(
    r"(?P<apostrophe>[‘’‚‛ʼ]|(?<=\p{L})[´`](?=(?:s|t|m|d|re|ve|ll)\b))"
    r"|(?P<quote>[“”„‟])"
    r"|(?P<tone>[\U0001F3FB-\U0001F3FF\uFE0E\uFE0F]+)"
    # Full and half widths, a kana with its voicing mark, ligatures, and the bold or italic letters of social media.
    r"|[\uFF66-\uFF9D][\uFF9E\uFF9F]|[\uFF01-\uFFDC\uFFE0-\uFFE2\uFFE4-\uFFE6\uFB00-\uFB06\U0001D400-\U0001D7FF]"
)
_INSTEAD = {"apostrophe": "'", "quote": '"', "tone": ""}
_REPEATED_EMOJI = regex.compile(r"(\p{Extended_Pictographic})\K\1+")
_EMOJI, _LETTER_OR_DIGIT = regex.compile(r"\p{Extended_Pictographic}|\p{RI}{2}"), regex.compile(r"[\p{L}\p{N}]")


def variants(text: str) -> Iterator[Edit]:
    """The edits that give each variant character its usual form, such as a straight quote for a curly one."""
    for match in () if text.isascii() and "`" not in text else _VARIANT.finditer(text):
        yield match.start(), match.end(), _usual(match)


def repeated_emoji(text: str) -> Iterator[Edit]:
    """The edits that shorten each run of one emoji to a single one."""
    for match in () if text.isascii() else _REPEATED_EMOJI.finditer(text):
        yield match.start(), match.end(), ""


def folded(text: str, *, is_regex: bool = False) -> str:
    """A term with its variant characters in their usual form, so that it matches a prepared text."""
    return _VARIANT.sub(lambda match: regex.escape(_usual(match)) if is_regex else _usual(match), text)


def lone_emoji(text: str) -> list[str]:
    """The emoji of a text that has no words."""
    return [] if text.isascii() or _LETTER_OR_DIGIT.search(text) else _EMOJI.findall(text)


def _usual(match: regex.Match) -> str:
    return _INSTEAD[match.lastgroup] if match.lastgroup else unicodedata.normalize("NFKC", match[0])
