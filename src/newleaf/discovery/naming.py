"""Keywords and a suggested name for a group of texts."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Sequence

from newleaf.model.words import split_words

_KEYWORDS = 5
# A small project has too little text to show that these are common.
_FILLER = frozenset(
    """a about am an and any are as at be been but by can can't could did do does don't for from get give had has have
    how i i'd i'm if in is it it's just let like me my need of on or our please should so some tell than that the their
    there this to us want was we were what what's when where which who why will with would you your""".split()  # noqa: SIM905
)


class Namer:
    def __init__(self, background: Sequence[str], taken: Collection[str]) -> None:
        """`background` is all the normalised text there is. No name will be one of `taken`, or be given twice."""
        self.background = Counter(word for text in background for word in set(_words(text)))
        self.texts = len(background)
        self.taken = {name.casefold() for name in taken}

    def keywords(self, texts: Sequence[str]) -> list[str]:
        """The words that are common in these texts and rare in the rest."""
        counts = Counter(word for text in texts for word in set(_words(text)))

        def weight(word: str) -> float:
            elsewhere = (self.background[word] - counts[word] + 1) / (self.texts - len(texts) + 1)
            return counts[word] * math.log(1 + counts[word] / len(texts) / elsewhere)

        return sorted(counts, key=lambda word: (-weight(word), word))[:_KEYWORDS]

    def name(self, texts: Sequence[str], keywords: Sequence[str]) -> str:
        """The top keyword and the next that often goes with it, in the order in which people write them."""
        worded = [_words(text) for text in texts]
        parts = list(keywords[:1]) or ["new_class"]
        for partner in keywords[1:]:
            after = [
                words.index(partner) > words.index(parts[0]) for words in worded if {parts[0], partner} <= set(words)
            ]
            if len(after) >= len(texts) / 5:
                parts.insert(2 * sum(after) >= len(after), partner)
                break
        stem = "_".join(parts)
        choices = itertools.chain(
            [stem],
            (f"{stem}_{word}" for word in keywords if word not in parts),
            (f"{stem}_{number}" for number in itertools.count(2)),
        )
        chosen = next(name for choice in choices if (name := choice.replace("'", "")) not in self.taken)
        self.taken.add(chosen)
        return chosen


def _words(text: str) -> list[str]:
    words = (text[start:end].replace("’", "'") for start, end in split_words(text, ""))
    return [word for word in words if word not in _FILLER and word[0].isalpha() and len(word) <= 30]
