"""Copies of examples with other values in their slots. From them a tagger learns where a slot stands."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from newleaf.model.slots import SlotType
from newleaf.model.words import Span

T = TypeVar("T")
_FROM_A_LOOKUP, _WITH_A_NUMBER = 0.3, 0.15


class Marked(NamedTuple):
    text: str
    label: str
    slots: Mapping[Span, SlotType]  # in order


class Swapper:
    """A value comes from the class's own examples, from any class's, or from the slot's lookup."""

    def __init__(self, examples: Iterable[Marked], lookups: Mapping[str, Sequence[str]]) -> None:
        self.lookups, self.values = lookups, defaultdict[tuple[str | None, str], list[str]](list)
        for text, label, slots in examples:
            for (start, end), kind in slots.items():
                self.values[label, kind.name].append(text[start:end])
                self.values[None, kind.name].append(text[start:end])

    def swapped(self, example: Marked, random: np.random.Generator) -> Marked:
        """Some copies also get a number that is no slot, which examples seldom show."""
        example = _with_a_number(example, random) if random.random() < _WITH_A_NUMBER else example
        text, slots, copied = "", {}, 0
        for (start, end), kind in example.slots.items():
            choices: Sequence[str] = self.values[example.label if random.random() < 0.5 else None, kind.name]
            if kind.name in self.lookups and random.random() < _FROM_A_LOOKUP:
                choices = self.lookups[kind.name]
            value = _one_of(choices, random)
            text += example.text[copied:start] + value
            slots[len(text) - len(value), len(text)], copied = kind, end
        return Marked(text + example.text[copied:], example.label, slots)


def _with_a_number(example: Marked, random: np.random.Generator) -> Marked:
    """Between two words that are in no slot."""
    text, spans = example.text, example.slots.keys()
    gaps = [
        at for at, c in enumerate(text) if c == " " and not any(start <= at + 1 and at <= end for start, end in spans)
    ]
    if not gaps:
        return example
    at, number = _one_of(gaps, random), f" {int(10 ** random.uniform(0, 2))}"
    moved = {
        (start + (by := len(number) * (start > at)), end + by): kind for (start, end), kind in example.slots.items()
    }
    return Marked(text[:at] + number + text[at:], example.label, moved)


def _one_of(choices: Sequence[T], random: np.random.Generator) -> T:
    return choices[int(random.integers(len(choices)))]
