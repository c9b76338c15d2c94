"""Faults in how slots are marked."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import regex

from newleaf.checking.finding import Finding
from newleaf.data import Example, Term
from newleaf.data.text import UNSPACED, excerpt, normalised, plain
from newleaf.model.lexicon import Lexicon

_IN_A_WORD = regex.compile(rf"[\p{{L}}--[{UNSPACED}]]{{2}}|\d\d", regex.V1)
_STRAY_MARKUP = regex.compile(r"\]\((?![\w.+-]*[/:#.])[\w-]+|\]\s*\{\s*.?(?:entity|role|value)")
_LONGEST_VALUE = 200


def broken_spans(examples: Sequence[Example]) -> Iterator[Finding]:
    for example in examples:
        text = example.text
        for slot in example.slots or ():
            if any(_IN_A_WORD.fullmatch(text[max(edge - 1, 0) : edge + 1]) for edge in (slot.start, slot.end)):
                fault = "cuts through a word"
            elif example.bounds(slot) != (slot.start, slot.end):
                fault = "starts or ends with a space"
            else:
                continue
            marked = excerpt(text[slot.start : slot.end])
            yield Finding.of("broken span", f"The slot {slot.name!r} marks {marked}, which {fault}.", [example])
        if _STRAY_MARKUP.search(text):
            yield Finding.of("broken span", f"{excerpt(text)} looks like markup, but is read as text.", [example])


def overlapping_slots(examples: Sequence[Example]) -> Iterator[Finding]:
    for example in (example for example in examples if len(example.slots or ()) > 1):
        kept = example.learnable_slots()
        if rest := ", ".join(dict.fromkeys(repr(slot.name) for slot in example.slots or () if slot not in kept)):
            yield Finding.of(
                "overlapping slots", f"Slots overlap. The tagger learns the longest, not {rest}.", [example]
            )


def unmarked_values(examples: Sequence[Example]) -> Iterator[Finding]:
    """Find rows that leave a value unmarked which is marked at least as often as not, overall or in their class."""
    marked = [example for example in examples if example.slots is not None and example.label is not None]
    marks: dict[str, list[tuple[Example, str]]] = defaultdict(list)
    for example in marked:
        for slot in example.slots or ():
            marks[normalised(example.text[slot.start : slot.end])].append((example, slot.name))
    # Each value is looked up under its own name, so that a match says which it is.
    lexicon = Lexicon([Term("lookup", value, value) for value in marks if len(value) <= _LONGEST_VALUE], {})
    misses = defaultdict(list)
    for example in marked if marks else ():
        text = plain(example.text)
        for match in lexicon.find(text.text):
            start, end = text.to_given(match.start, match.end)
            if not any(slot.start < end and start < slot.end for slot in example.slots or ()):
                misses[match.slots[0]].append(example)
    for value, missed in sorted(misses.items(), key=lambda item: len(item[1]) / len(marks[item[0]])):
        with_mark, without = Counter(e.label for e, _ in marks[value]), Counter(e.label for e in missed)
        if len(missed) > len(marks[value]):
            missed = [example for example in missed if with_mark[example.label] >= without[example.label]]
        if missed:
            first, name = marks[value][0]
            message = f"{excerpt(value)} is not marked here, but is a {name!r} in {first.place}"
            others = f" and {len(marks[value]) - 1:,} more." if len(marks[value]) > 1 else "."
            yield Finding.of("unmarked value", message + others, missed)
