"""What a typed name stands for: a class that exists, no class, a new class, or probably a slip."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

import regex

from newleaf.data.text import plain
from newleaf.errors import NewleafError

ALIKE = 0.8  # difflib's similarity, from 0 to 1, at which a name may be a slip for another
# Names, as `spelling` gives them, that people type for "fits no class" and for "I cannot say".
FOR_NULL = {"outofscope", "oos", "none", "null", "unknown", "other"}
FOR_NO_ANSWER = {"", "skip", "na", "unsure", "notsure", "dontknow"}
_UNSEEN = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_LOOSE_JOINER = re.compile(r"(?<![^\0-\x7f])[\u200c\u200d]+")  # it changes nothing after an ASCII letter


@dataclass(frozen=True)
class Name:
    kind: Literal["known", "out of scope", "new", "doubtful"]
    label: str | None  # as it would be stored
    meant: str | None = None  # what a doubtful one may be a slip for; None for out of scope


def read_name(typed: str, known: Collection[str]) -> Name:
    """Work out what a typed name stands for.

    A name that differs from a known one only in case, separators or invisible characters is that one.
    """
    if typed in known:
        return Name("known", typed)
    name = _LOOSE_JOINER.sub("", plain(typed).text).strip()
    if not (folded := _folded(name)):
        raise NewleafError("The name is empty. Give it a letter or a digit.")
    if same := sorted((label for label in known if _folded(label) == folded), key=lambda label: label != name):
        return Name("known", same[0])
    if folded == "outofscope":
        return Name("out of scope", None)
    if folded in FOR_NULL | FOR_NO_ANSWER:
        return Name("doubtful", name)
    by_spelling = {spelling(label) or label: label for label in known}
    close = get_close_matches(spelling(name) or name, by_spelling, 1, ALIKE)
    return Name("doubtful", name, by_spelling[close[0]]) if close else Name("new", name)


def spelling(label: str) -> str:
    """Its letters and digits, in one case."""
    return "".join(filter(str.isalnum, label.casefold()))


def _folded(name: str) -> str:
    """A name without case, separators or invisible characters. Other marks stay, since C++ is not C#."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", _UNSEEN.sub("", name)).casefold())
