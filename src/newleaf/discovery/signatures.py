"""Signatures and disclaimers: an ending that many unlike texts share would make them look like one class."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from newleaf.model.encoder.spelling import sketch
from newleaf.model.ngrams import hash_ngrams
from newleaf.model.vectors import mean_cosine
from newleaf.model.words import split_words

_SHORTEST, _LONGEST = 18, 2000  # characters
_FEWEST, _LEAST_SHARE = 15, 0.02
_COMPARED, _AGREEING = 200, 0.8
# Texts that are short or spelt alike may owe their ending to what they ask, though seldom a long one.
_ENDING_LENGTHS, _WORDS_BEFORE, _ONE_TOPIC = (_SHORTEST, 50), (6, 4), (0.17, 0.35)
_IN_EXAMPLES = 0.25  # of its share of the traffic; from there up, the model is used to it
_LAYERS = 3  # a name may stand before a disclaimer


def unsigned(texts: Sequence[str], examples: Sequence[str]) -> tuple[list[str], Counter[str]]:
    """These plain texts without the signatures that the examples lack, and how many had each."""
    bare, found = list(texts), Counter[str]()
    usual = Counter(text[-_SHORTEST:].casefold() for text in examples)
    for _ in range(_LAYERS):
        by_tail, before = defaultdict(list), found.total()
        for row, text in enumerate(bare):
            by_tail[text[-_SHORTEST:]].append(row)
        for tail, rows in by_tail.items():
            share = len(rows) / len(bare)
            is_usual = usual[tail.casefold()] > _IN_EXAMPLES * share * len(examples)
            if len(rows) < _FEWEST or share < _LEAST_SHARE or is_usual:
                continue
            if signature := _signature([bare[row] for row in rows[:: 1 + len(rows) // _COMPARED]]):
                for row in rows:
                    found[signature] += bare[row].endswith(signature)
                    bare[row] = bare[row].removesuffix(signature).rstrip() or bare[row]
        if found.total() == before:
            break
    return bare, found


def _signature(texts: list[str]) -> str | None:
    """The longest ending that most of them have, if what stands before it is long and varied."""
    ending = ""
    for length in range(_SHORTEST, _LONGEST):
        longer, count = Counter(text[-length:] for text in texts).most_common(1)[0]
        if count < _AGREEING * len(texts) or len(longer) < length:
            break
        ending = longer
    rests = [text.removesuffix(ending) for text in texts]
    fewest, alike = (np.interp(len(ending), _ENDING_LENGTHS, own) for own in (_WORDS_BEFORE, _ONE_TOPIC))
    if statistics.median(len(split_words(rest, "")) for rest in rests) < fewest:
        return None
    return ending.strip() if mean_cosine(sketch(hash_ngrams(rests))) < alike else None
