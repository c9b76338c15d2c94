"""Read a mistyped word as the word that was meant.

A word that the project's examples or terms have is never changed. Any other is weighed against its neighbours at one
slip, by how common each is here and in the language, how likely the slip is, and the words on either side.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from newleaf.data.text import Edit
from newleaf.preparing.shorthand import REPLIES, SHORTHAND
from newleaf.preparing.word_table import WordTable, hash_of, look_up

LONGEST_TEXT = 1500  # characters; in a longer one a typo decides nothing, and may be its writer's mark
START, END = "^", "$"
_LETTERS = r"[^\W\d_\u0e00-\u0eff\u1000-\u109f\u2e80-\U0010ffff]++"  # of scripts that part their words with spaces
# A word that touches a digit or a symbol is part of a code, a path or an address.
WORD = re.compile(rf"(?<![\w@#$/\\=<`'.-]){_LETTERS}(?:'(?!s\b){_LETTERS})?+(?![\w@/\\=>(`]|[.-]\w)")
_SHORTEST, _LONGEST = 3, 24  # letters
_SHORTEST_UNCHECKED = 5  # where no dictionary says which short words exist
_FROM_DICTIONARY, _COMMON = 0.1, 2e-6  # its weight beside the project's words, and how common a word of it must be
_RARE_SLIP, _FIRST_LETTER = 0.1, 0.2  # a stray or wrong key, and a missing first letter, against any other slip
_AS_TYPED = 3e3  # the odds for a word of the dictionary
_RAREST_CHECKED = 5e-6  # a commoner word is always taken as typed
_UNLISTED = 3e-5, 3e-7  # the weight of a word that no list has, at three letters and at more
_NAME = 100.0  # the further odds for a word with a capital inside a sentence
_MOST_FOREIGN = 0.25  # of a text's words; with more that are unknown and near no word, it is in another language
_KEYBOARD = "qwertyuiop", "asdfghjkl", "zxcvbnm"
_STRETCHED = re.compile(r"(.)\1{2,}")
_WITHOUT_ACCENT = {"ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "œ": "oe", "æ": "ae"}
_WRITTEN_OUT = {"ä": "ae", "ö": "oe", "ü": "ue"}

Choices = Sequence[tuple[str, float]]  # words with their weights


@dataclass(frozen=True, eq=False)
class Speller:
    counts: WordTable  # of the project's words and pairs of words
    total: int
    dictionary: WordTable  # each word's share of the language; empty if there is none for it
    letters: str
    accents: Mapping[int, Sequence[Edit]]  # from the hash of a word as typed without them

    def edits(self, text: str) -> Iterator[Edit]:
        if len(text) > LONGEST_TEXT:
            return
        if len(reply := text.rstrip(".!")) <= 2 and (meant := self._spelt_out(reply.lower(), REPLIES)):
            yield 0, len(reply), meant
            return
        choices = list(map(self._choices, words := WORD.findall(text)))
        if not any(choices):
            return
        unknown = choices.count(None)
        is_foreign = bool(self.dictionary) and unknown > max(1, _MOST_FOREIGN * len(words))
        context = [START, *map(str.lower, words), END]
        for place, (match, options) in enumerate(zip(WORD.finditer(text), choices, strict=True)):
            if not options or (len(options) > 1 and (is_foreign or (match[0].isupper() and not text.isupper()))):
                continue
            is_name = (
                match[0][0].isupper() and place > 0 and not text[: match.start()].rstrip().endswith((".", "!", "?"))
            )
            meant = self._best(options, context[place], context[place + 2], is_name and not text.isupper())
            if meant != context[place + 1]:
                yield *match.span(), _in_case_of(match[0], meant)

    def knows(self, word: str) -> bool:
        return self._count(word) > 0

    def _best(self, options: Choices, before: str, after: str, is_name: bool) -> str:
        """The first option is the word as typed, if there are several."""
        if len(options) == 1:
            return options[0][0]
        (typed, weight), *others = options
        weighed = [(weight * self._fit(before, word) * self._fit(word, after), word) for word, weight in others]
        best_weight, best = max(
            pair for pair in [(0.0, typed), *weighed] if not is_name or self.knows(pair[1]) or not pair[0]
        )
        return best if best_weight > weight * (_NAME if is_name else 1) else typed

    def _fit(self, first: str, second: str) -> float:
        """How much likelier the examples make one word after the other than by chance."""
        chance = self._count(first) * self._count(second) / self.total
        return 0.5 + 0.5 * self._count(f"{first} {second}") / chance if chance else 1.0

    @cached_property
    def _count(self) -> Callable[[str], float]:
        return lru_cache(2**14)(self.counts.__getitem__)

    @cached_property
    def _choices(self) -> Callable[[str], Choices | None]:
        return lru_cache(2**15)(self._find_choices)

    def _find_choices(self, typed: str) -> Choices | None:
        """Empty for a word that stands as it is, and None for one that is unknown and near nothing."""
        word = typed.lower()
        if self.counts[word] or len(word) != len(typed):
            return ()
        if sure := self._with_accents(word) or self._spelt_out(word, SHORTHAND):
            return [(sure, 1.0)]
        share = self.dictionary[word]
        shortest = _SHORTEST if self.dictionary else _SHORTEST_UNCHECKED
        if (
            share > _RAREST_CHECKED
            or not shortest <= len(word) <= _LONGEST
            or not (typed.istitle() or typed in (word, word.upper()) or "'" in word)
        ):
            return ()
        slips = _slips(word, self.letters, rare=not share and len(word) > shortest)
        counts, shares = look_up(slips, self.counts, self.dictionary)
        weights = counts / self.total + _FROM_DICTIONARY * shares * (
            (shares >= _COMMON) & (not share and "'" not in word)
        )
        near = [(other, slips[other] * weight) for other, weight in zip(slips, weights.tolist(), strict=True) if weight]
        as_typed = _AS_TYPED * share or _UNLISTED[len(word) > _SHORTEST]
        return [(word, as_typed), *near] if near else () if share else None

    def _with_accents(self, word: str) -> str | None:
        """As the project writes it, which may also be without them."""
        bare = word if word.isascii() else unaccented(word)[0]
        if self.counts[bare] and not self.dictionary[word]:
            return bare
        if (accents := self.accents.get(hash_of(bare))) is None or (self.dictionary[word] and bare != word):
            return None
        for start, end, letter in reversed(accents):
            bare = bare[:start] + letter + bare[end:]
        return bare

    def _spelt_out(self, word: str, short_forms: Mapping[str, str]) -> str | None:
        meant = short_forms.get(word)
        return (
            meant if meant and not self.knows(word) and all(map(self.dictionary.__getitem__, meant.split())) else None
        )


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


def _slips(word: str, letters: str, *, rare: bool) -> dict[str, float]:
    """Each word from which one slip makes this one, with how likely that slip is."""
    found = dict[str, float]()
    splits = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    for head, tail in splits[:-1] if rare else ():
        found[head + tail[1:]] = _RARE_SLIP if head else 0.1 * _RARE_SLIP
        near = _neighbouring_keys(tail[0]) + "aeiouy" * (tail[0] in "aeiouy") + "csz" * (tail[0] in "csz")
        found |= {head + letter + tail[1:]: _RARE_SLIP for letter in near}
    for head, tail in splits:
        found |= {head + letter + tail: 1.0 if head else _FIRST_LETTER for letter in letters}
    for place, (first, second) in enumerate(pairwise(word)):
        found[word[:place] + (first if first == second else second + first) + word[place + 2 :]] = 1.0
    found |= {_STRETCHED.sub(shorter, word): 1.0 for shorter in (r"\1", r"\1\1")}
    found.pop(word, None)
    return found


@lru_cache
def _neighbouring_keys(letter: str) -> str:
    for row, keys in enumerate(_KEYBOARD):
        if (column := keys.find(letter)) >= 0:
            return "".join(near[max(0, column - 1) : column + 2] for near in _KEYBOARD[max(0, row - 1) : row + 2])
    return ""


def _in_case_of(typed: str, word: str) -> str:
    return word.upper() if typed.isupper() and len(typed) > 1 else word.capitalize() if typed[0].isupper() else word
