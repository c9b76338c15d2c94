"""Learn where words must be divided for the marked slots to be whole words."""

from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from newleaf.model.words import NUMBER_EDGE, SHORTEST_STEM, Span, Splitter, split_words, word_hash

MarkedTexts = Sequence[tuple[str, list[Span]]]
_MARK = regex.compile(r"[\p{P}\p{S}]")
_SEPARATORS = "/+"
_FEWEST, _LONGEST_AFFIX = 2, 5  # marks that show an affix, since one may be a slip; and its letters


def fit_splitter(marked_texts: MarkedTexts, entries: Iterable[str]) -> Splitter:
    """Learn a splitter from the marked texts and the lookups' `entries`."""
    marks, prefixes, suffixes, numbers = find_marks(marked_texts), Counter[str](), Counter[str](), set[bool]()
    for text, slots in marked_texts:
        inner = [(s, e) for s, e in slots if text[s - 1 : s].isalnum() or text[e : e + 1].isalnum()]
        for first, last in split_words(text, marks) if inner else ():
            for start, end in inner:
                for edge, affix, affixes in [(start, text[first:start], prefixes), (end, text[end:last], suffixes)]:
                    if first < edge < last and NUMBER_EDGE.match(text, edge):
                        numbers.add(text[edge].isalpha())
                    elif first < edge < last and len(affix) <= _LONGEST_AFFIX and end - start >= SHORTEST_STEM:
                        affixes[affix.lower()] += 1
    values = {*entries, *(text[start:end] for text, slots in marked_texts for start, end in slots)}
    inside = set().union(*values)
    return Splitter(
        marks,
        _longest_first(prefixes),
        _longest_first(suffixes),
        sorted(numbers),
        separators="".join(mark for mark in _SEPARATORS if mark not in inside),
        values=sorted({word_hash(value) for value in values if value.isalpha()}),
    )


def _longest_first(affixes: Counter[str]) -> list[str]:
    """The affixes that were seen often enough, the longest first."""
    return sorted(
        (affix for affix, count in affixes.items() if count >= _FEWEST), key=lambda affix: (-len(affix), affix)
    )


def find_marks(marked_texts: MarkedTexts) -> str:
    """The punctuation that must stand alone for these slots to be whole words."""
    marks: set[str] = set()
    for text, slots in marked_texts:
        words = split_words(text, "") if slots and _MARK.search(text) else []
        for start, end in slots:
            marks.update((text[start], regex.findall(r"\X", text[start:end])[-1][0]))
            marks.update(text[start - 1] for first, last in words if first < start < last)
            marks.update(text[end] for first, last in words if first < end < last)
    return "".join(sorted(filter(_MARK.match, marks)))
