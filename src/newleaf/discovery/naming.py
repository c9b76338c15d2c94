"""Keywords and a suggested name for a group of texts."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np

from newleaf.model.words import split_words
from newleaf.vectors import Vectors

_KEYWORDS = 5
_PHRASES, _TEXTS, _WORDS = 12, 300, 60  # the most that are weighed
_COUNT_BONUS, _ONE_WORD_PENALTY = 0.05, 0.06  # on a name's cosine; the bonus is multiplied by the log of its count
# A small project has too little text to show that these are common.
_FILLER = frozenset(
    """a about am an and any are as at be been but by can can't could did do does don't for from get give had has have
    how i i'd i'm i've if in is it it's its just know let like me much my need of on or our please should so some tell
    than that the their there this to us want was we were what what's whats when where which who why will with would
    you your""".split()  # noqa: SIM905
)


class Namer:
    def __init__(
        self, background: Callable[[], Sequence[str]], taken: Collection[str], embed: Callable[[list[str]], Vectors]
    ) -> None:
        """`background` gives all the normalised text there is. No name will be one of `taken`, or be given twice."""
        self.background, self.embed = background, embed
        self.taken = {name.casefold() for name in taken}

    @cached_property
    def _usage(self) -> tuple[Counter[str], int]:
        """How many texts of the background have each word, and how many there are. It is read only when needed."""
        texts = self.background()
        return Counter(word for text in texts for word in set(_words(text))), len(texts)

    def keywords(self, texts: Sequence[str]) -> list[str]:
        """The words that are common in these texts and rare in the rest."""
        counts, (in_all, total) = Counter(word for text in texts for word in set(_words(text))), self._usage

        def weight(word: str) -> float:
            elsewhere = (in_all[word] - counts[word] + 1) / (total - len(texts) + 1)
            return counts[word] * math.log(1 + counts[word] / len(texts) / elsewhere)

        return sorted(counts, key=lambda word: (-weight(word), word))[:_KEYWORDS]

    def name(self, texts: Sequence[str], keywords: Sequence[str], centre: Vectors, fallback: str) -> str:
        """A free name for a group: of the phrases that its texts use, the one nearest in meaning to its `centre`."""
        counts = Counter(phrase for text in texts[:_TEXTS] for phrase in _phrases(text) if set(phrase) & set(keywords))
        shared = sorted(
            (phrase for phrase in counts if counts[phrase] > 1), key=lambda phrase: (-counts[phrase], phrase)
        )
        phrases = [*shared[:_PHRASES], *((word,) for word in keywords)]
        if phrases:
            worth = self.embed([" ".join(phrase) for phrase in phrases]) @ centre / np.linalg.norm(centre)
            worth += [_COUNT_BONUS * math.log(counts[p]) if len(p) > 1 else -_ONE_WORD_PENALTY for p in phrases]
            phrases = [phrases[place] for place in np.argsort(-worth, kind="stable")]
        names = ["_".join(phrase).replace("'", "") for phrase in phrases] or [fallback]
        choices = itertools.chain(names[:4], (f"{names[0]}_{number}" for number in itertools.count(2)))
        return next(filter(self.claim, choices))

    def claim(self, name: str) -> bool:
        """Take the name, if it is free."""
        is_free = name.casefold() not in self.taken
        self.taken.add(name.casefold())
        return is_free


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _words(text)[:_WORDS]
    return {(*words[start : start + size],) for size in (2, 3) for start in range(len(words) - size + 1)}


def _words(text: str) -> list[str]:
    words = (text[start:end].replace("’", "'") for start, end in split_words(text, ""))
    return [word for word in words if word not in _FILLER and word[0].isalpha() and len(word) <= 30 and "@" not in word]
