"""Texts that an encoder puts together, though they have no topic in common."""

import re
from collections.abc import Sequence

from newleaf.data.language import main_language
from newleaf.preparing.signatures import COURTESIES

_REPLIES = r"h+[iye]+|h+e+l+o+|o+k+(?:a+y+)?|k+|y(?:es+|eah|ep|a)|no+(?:pe)?|sure|fine|good|great|hm+|(?:good ?)?bye"
_SMALL_TALK = re.compile(rf"\W*(?:(?:{COURTESIES}|{_REPLIES})(?:\W+|$)){{1,4}}")


def is_wordless(text: str) -> bool:
    """Bare numbers, marks and emoji are alike, but as a class they would only stop being unknown."""
    return bool(text) and not any(map(str.isalpha, text))


def are_foreign(texts: Sequence[str], examples: Sequence[str]) -> bool:
    """To an encoder of English, all of another language is alike. That of the examples is not counted as another."""
    return (language := main_language(texts)) != "en" and language != main_language(examples)


def is_small_talk(text: str) -> bool:
    """A greeting, a thank-you or an "ok" asks for nothing, so little is mended by a class for it."""
    return bool(_SMALL_TALK.fullmatch(text))
