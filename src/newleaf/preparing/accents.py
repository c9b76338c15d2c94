"""Words as people type them with no accents."""

import unicodedata

from newleaf.data.text import Edit

_WITHOUT_ACCENT = {"ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "œ": "oe", "æ": "ae"}
_WRITTEN_OUT = {"ä": "ae", "ö": "oe", "ü": "ue"}


def unaccented(word: str, *, written_out: bool = False) -> tuple[str, list[Edit]]:
    """The word as typed without accents, and the edits that put them back. `written_out` has "ue" for "ü"."""
    bare, accents = "", []
    for letter in word:
        parts = unicodedata.normalize("NFD", letter)
        typed = (written_out and _WRITTEN_OUT.get(letter)) or _WITHOUT_ACCENT.get(letter) or parts[0]
        if typed != letter and (typed.isascii() or "α" <= typed <= "ω" or letter == "ё"):
            accents.append((len(bare), len(bare) + len(typed), letter))
        else:
            typed = letter
        bare += typed
    return bare, accents
