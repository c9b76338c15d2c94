"""The slips that people make in typing a word."""

import re
from functools import lru_cache
from itertools import pairwise

# The odds of a stray or wrong key, and of a missing first letter. Any other slip has 1.
RARE_SLIP, _FIRST_LETTER = 0.1, 0.2
_KEYBOARD = "qwertyuiop", "asdfghjkl", "zxcvbnm"
_STRETCHED = re.compile(r"(.)\1{2,}")


def undoing_a_slip(word: str, letters: str, *, rare: bool) -> dict[str, float]:
    """Each word from which one slip makes this one, with how likely that slip is. `rare` adds stray and wrong keys."""
    originals = dict[str, float]()
    splits = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    for head, tail in splits[:-1] if rare else ():
        originals[head + tail[1:]] = RARE_SLIP if head else 0.1 * RARE_SLIP
        near = _neighbouring_keys(tail[0]) + "aeiouy" * (tail[0] in "aeiouy") + "csz" * (tail[0] in "csz")
        originals |= {head + letter + tail[1:]: RARE_SLIP for letter in near}
    for head, tail in splits:
        originals |= {head + letter + tail: 1.0 if head else _FIRST_LETTER for letter in letters}
    for place, (first, second) in enumerate(pairwise(word)):
        originals[word[:place] + (first if first == second else second + first) + word[place + 2 :]] = 1.0
    originals |= {_STRETCHED.sub(shorter, word): 1.0 for shorter in (r"\1", r"\1\1")}
    # A doubled letter in a word of three is more likely an abbreviation.
    return {other: odds for other, odds in originals.items() if other != word and (len(other) > 2 or len(word) > 3)}


@lru_cache
def _neighbouring_keys(letter: str) -> str:
    for row, keys in enumerate(_KEYBOARD):
        if (column := keys.find(letter)) >= 0:
            return "".join(near[max(0, column - 1) : column + 2] for near in _KEYBOARD[max(0, row - 1) : row + 2])
    return ""
