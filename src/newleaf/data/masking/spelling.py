"""Recognise words under other punctuation, spacing, accents or order."""

import re
import unicodedata
from functools import lru_cache
from itertools import accumulate
from urllib.parse import unquote

import regex

from newleaf.data.text import UNSPACED

_ESCAPE = re.compile(r"\\[sbw](?:\{[\d,]{1,9}\})?")  # as in the regex Jo\s+Bloggs
_ACCENT = re.compile("[\u0300-\u036f]|(?<=[aou])e")  # ü is also written ue
_STROKES = str.maketrans("øłđı", "oldi")
_PIECE = regex.compile(rf"\d+|[{UNSPACED}]|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)
_MOST_REORDERED = 4  # words of a name


class Spellings:
    """The ways in which a few words may be written: only their letters and digits count, and a name may be turned."""

    def __init__(self, text: str) -> None:
        words = [letters for word in text.split() if (letters := _bare(word)[0])]
        orders = [words]
        if len(words) <= _MOST_REORDERED and all(word.isalpha() for word in words):
            orders += [words[-1:] + words[:-1], words[1:] + words[:1]]
        self._forms = {"".join(order) for order in orders} - {""}

    def are_in(self, text: str) -> bool:
        letters, edges = _bare(text)
        return any(
            letters.startswith(form, start) and start + len(form) in edges
            for form in self._forms
            if form in letters
            for start in edges
        )


@lru_cache(maxsize=16)  # each of many phrases asks about the same text
def _bare(text: str) -> tuple[str, frozenset[int]]:
    """Its letters and digits, and the places among them where a word starts or ends."""
    decomposed = unicodedata.normalize("NFKD", _ESCAPE.sub(" ", unquote(text))).casefold()
    pieces = _PIECE.findall(_ACCENT.sub("", decomposed.translate(_STROKES)))
    return "".join(pieces), frozenset(accumulate(map(len, pieces), initial=0))
