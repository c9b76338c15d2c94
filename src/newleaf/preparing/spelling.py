"""Read a mistyped word as the word that was meant.

A word that the project's examples or terms have is never changed. Any other is weighed against its neighbours at one
slip, by how common each is here and in the language, how likely the slip is, and the words on either side.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from newleaf.data.text import Edit
from newleaf.preparing.accents import unaccented
from newleaf.preparing.shorthand import REPLIES, SHORTHAND
from newleaf.preparing.slips import RARE_SLIP, undoing_a_slip
from newleaf.preparing.word_table import WordTable, hash_of, hashes_of

LONGEST_TEXT = 1500  # characters; in a longer one a typo decides nothing, and may be its writer's mark
START, END = "^", "$"
_LETTERS = r"[^\W\d_\u0e00-\u0eff\u1000-\u109f\u2e80-\U0010ffff]++"  # of scripts that part their words with spaces
# A word that touches a digit or a symbol is part of a code, a path or an address.
WORD = re.compile(rf"(?<![\w@#$/\\=<`'.-]){_LETTERS}(?:'(?!s\b){_LETTERS})?+(?![\w@/\\=>(`]|[.-]\w)")
_SHORTEST, _LONGEST = 3, 24  # letters
_SHORTEST_WITHOUT_DICTIONARY = 5  # letters; with no dictionary, nothing says which shorter words exist
_FROM_DICTIONARY = 0.3  # the weight of the dictionary's words as corrections, where the project's have 1
_COMMON = 2e-6  # the share of its language that a word of the dictionary needs to be a correction
_AS_TYPED = 1e3  # the odds that a typed word which is in the dictionary was meant
_RAREST_CHECKED, _LONGEST_CHECKED = 1e-5, 5  # a commoner or longer word of the dictionary is always taken as typed
# By its length, the weight of leaving a word that no list has as it was typed. Short ones are often jargon.
_UNLISTED = {3: 2e-4, 4: 3e-5, 5: 5e-7, 6: 1e-7}
_EVERYDAY = 5e-6  # a word's share of its language
_MOST_FOREIGN = 0.25  # of a text's words; with more that are unknown and near no word, it is in another language

Choices = Sequence[tuple[str, float]]  # words with their weights


@dataclass(frozen=True, eq=False)
class Speller:
    counts: WordTable  # of the project's words and pairs of words; its terms' words are also there, capitalised
    total: int  # the sum of the counts of single words
    dictionary: WordTable  # each word's share of the language; empty if there is none for it
    letters: str  # those that a correction may put in
    accents: Mapping[int, Sequence[Edit]]  # by the hash of a word without its accents, the edits that restore them

    def edits(self, text: str) -> list[Edit]:
        """The edits that correct a text's typos, and spell out its shorthand."""
        if len(text) > LONGEST_TEXT or all(map(self._needs_no_edit, text.split(" "))):
            return list(self._of_reply(text)) if len(text) <= _SHORTEST else []
        return list(self._of_words(text))

    def _of_reply(self, text: str) -> Iterator[Edit]:
        """The edit that spells out a whole reply such as "y" or "k"."""
        if meant := self._spelt_out((reply := text.rstrip(".!")).lower(), REPLIES):
            yield 0, len(reply), meant

    @cached_property
    def _needs_no_edit(self) -> Callable[[str], bool]:
        """A cached test of whether a token between spaces has no possible slip. Most texts need no more than this."""
        return lru_cache(2**15)(lambda token: not any(map(self._choices, WORD.findall(token))))

    def _of_words(self, text: str) -> Iterator[Edit]:
        """The edits that replace each doubtful word with its likeliest reading between its neighbours."""
        choices = list(map(self._choices, words := WORD.findall(text)))
        unknown = choices.count(None)
        is_foreign = bool(self.dictionary) and unknown > max(1, _MOST_FOREIGN * len(words))
        # A capital marks no name in a heading, or in German.
        marks_names = any(word.islower() for word in words) and not self.dictionary["nicht"]
        context = [START, *map(str.lower, words), END]
        for place, (match, options) in enumerate(zip(WORD.finditer(text), choices, strict=True)):
            typed = match[0]
            if not options or (len(options) > 1 and (is_foreign or (typed.isupper() and not text.isupper()))):
                continue
            is_name = marks_names and typed[0].isupper() and text[: match.start()].rstrip(" ")[-1:] not in ".!?\n"
            meant = self._best(options, context[place], context[place + 2], is_name)
            if meant != context[place + 1]:
                yield *match.span(), _in_case_of(match[0], meant)

    def knows(self, word: str) -> bool:
        return self._count(word) > 0

    def is_everyday(self, word: str) -> bool:
        return self.dictionary[word.lower()] >= _EVERYDAY

    def _best(self, options: Choices, before: str, after: str, is_name: bool) -> str:
        """The likeliest of the options between these two words.

        If there are several, the first is the word as typed. A name can only become a term's word.
        """
        if len(options) == 1:
            return options[0][0]
        (typed, as_typed), *others = options
        weighed = [(weight * self._fit(before, word) * self._fit(word, after), word) for word, weight in others]
        return max([(as_typed, typed), *(pair for pair in weighed if not is_name or self.knows(pair[1].title()))])[1]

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
        """The words that may have been meant, with their weights.

        Empty for a word that stands as it is, and None for one that is unknown and near nothing.
        """
        word = typed.lower()
        if self.counts[word] or len(word) != len(typed):
            return ()
        if sure := self._with_accents(word) or self._spelt_out(word, SHORTHAND):
            return [(sure, 1.0)]
        shortest = _SHORTEST if self.dictionary else _SHORTEST_WITHOUT_DICTIONARY
        is_code = typed[1:] != word[1:] and not typed.isupper()  # such as useEffect
        if is_code or not shortest <= len(word) <= _LONGEST:
            return ()
        if (share := self.dictionary[word]) and (share > _RAREST_CHECKED or len(word) > _LONGEST_CHECKED):
            return ()
        guesses, hashes, odds = _guesses_at(word, self.letters, not share and len(word) > shortest)
        weights = self.counts.at(hashes) / self.total
        if not share and "'" not in word:
            shares = self.dictionary.at(hashes)
            weights += _FROM_DICTIONARY * shares * (shares >= _COMMON)
        others = guesses.split(" ") if (listed := weights.nonzero()[0].tolist()) else []
        near = [
            (others[place], float(odds[place]) * float(weights[place]))
            for place in listed
            if odds[place] > RARE_SLIP or not self.knows(others[place].title())  # Bernd is no Bern
        ]
        if not near:
            return () if share else None
        return [(word, _AS_TYPED * share or _UNLISTED[min(len(word), max(_UNLISTED))]), *near]

    def _with_accents(self, word: str) -> str | None:
        """The word with the accents that the project writes it with, which may be none. None if that is not known."""
        bare = word if word.isascii() else unaccented(word)[0]
        if self.counts[bare] and not self.dictionary[word]:
            return bare
        if (accents := self.accents.get(hash_of(bare))) is None or (self.dictionary[word] and bare != word):
            return None
        for start, end, letter in reversed(accents):
            bare = bare[:start] + letter + bare[end:]
        return bare

    def _spelt_out(self, word: str, short_forms: Mapping[str, str]) -> str | None:
        """The full form of a short one, if the dictionary has it and the project does not use the short one."""
        meant = short_forms.get(word)
        return (
            meant if meant and not self.knows(word) and all(map(self.dictionary.__getitem__, meant.split())) else None
        )


@lru_cache(2**10)  # room for the words of the built-in strays, which every gate reads twice
def _guesses_at(word: str, letters: str, rare: bool) -> tuple[str, NDArray[np.uint64], NDArray[np.float64]]:
    """The words one slip away, joined to save memory, with their hashes and odds."""
    slips = undoing_a_slip(word, letters, rare=rare)
    return " ".join(slips), hashes_of(slips), np.fromiter(slips.values(), np.float64, len(slips))


def _in_case_of(typed: str, word: str) -> str:
    return word.upper() if typed.isupper() and len(typed) > 1 else word.capitalize() if typed[0].isupper() else word
