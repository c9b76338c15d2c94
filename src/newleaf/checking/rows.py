"""Faults that show in the rows themselves: repeats, and slips in labels."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from newleaf.checking.finding import Finding, quoted
from newleaf.data import Example
from newleaf.data.inputs import name_of
from newleaf.data.text import excerpt, normalised

_FEWEST_IN_A_CLASS = 10


def duplicates(examples: Sequence[Example]) -> Iterator[Finding]:
    for same in _grouped(examples, lambda example: (example.key, example.label)):
        if len(same) > 1:
            yield Finding.of("duplicate", f"{excerpt(name_of(same[0].input))} comes {len(same):,} times.", same)


def two_labels(examples: Sequence[Example]) -> Iterator[Finding]:
    for same in _grouped(examples, lambda example: example.key):
        if len(same) > 1 and len(rivals := _grouped(same, lambda example: example.label)) > 1:
            labels = " and ".join(quoted(members[0].label) for members in rivals)
            yield Finding.of("two labels", f"{excerpt(name_of(same[0].input))} is labelled {labels}.", same)


def label_spellings(examples: Sequence[Example]) -> Iterator[Finding]:
    firsts = [members[0] for members in _classes(examples)]
    for alike in _grouped(firsts, lambda example: _parts(example.label or "")):
        if len(alike) > 1:
            labels = " and ".join(sorted(quoted(example.label) for example in alike))
            yield Finding.of("label spelling", f"{labels} are separate classes.", alike)


def small_classes(examples: Sequence[Example]) -> Iterator[Finding]:
    for members in sorted(_classes(examples), key=len):
        if (size := len({example.key for example in members})) < _FEWEST_IN_A_CLASS:
            message = (
                f"{quoted(members[0].label)} has only {size} of the {_FEWEST_IN_A_CLASS} examples that a class should."
            )
            yield Finding.of("small class", message, members)


def _parts(label: str) -> tuple[str, ...]:
    """What labels share that differ only in case, in spacing, or in the order of a list such as bug,ios."""
    return tuple(sorted(re.split("[,;|+&/]", re.sub(r"""[ _\-\[\]'"]""", "", normalised(label)))))


def _classes(examples: Sequence[Example]) -> list[list[Example]]:
    return _grouped((example for example in examples if example.label is not None), lambda example: example.label)


def _grouped(examples: Iterable[Example], key: Callable[[Example], Hashable]) -> list[list[Example]]:
    groups = defaultdict(list)
    for example in examples:
        groups[key(example)].append(example)
    return list(groups.values())
