"""Copies of examples with other values in their slots. From them a tagger learns where a slot stands."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from newleaf.model.slots import SlotType
from newleaf.model.words import Span

_FROM_A_LOOKUP, _WITH_A_NUMBER = 0.3, 0.15  # the chance that a value is a lookup's, and that a copy gets a numeral


class Marked(NamedTuple):
    text: str
    label: str
    slots: Mapping[Span, SlotType]  # in order


class Swapper:
    """Makes copies whose values come from the class's own examples, from any class's, or from the slot's lookup.

    Each copy has its own random seed. So swappers that share most examples make many of the same copies, which are then
    encoded once, and yet none depends on an example that it was not given.
    """

    def __init__(self, examples: Iterable[Marked], lookups: Mapping[str, Sequence[str]], seed: int) -> None:
        self.lookups, self.seed, self.hashes = lookups, seed, cache(self._hashes)
        self.values = defaultdict[tuple[str | None, str], list[tuple[str, int, int]]](list)
        for text, label, slots in examples:
            for span, kind in slots.items():
                self.values[label, kind.name].append((text, *span))
                self.values[None, kind.name].append((text, *span))

    def swapped(self, example: Marked, number: int) -> Marked:
        """The example's copy with this number. Some also get a numeral that is no slot, which examples seldom show."""
        chance = random.Random(f"{self.seed} {number} {example.text}")
        example = _with_a_number(example, chance) if chance.random() < _WITH_A_NUMBER else example
        text, slots, copied = "", {}, 0
        for (start, end), kind in example.slots.items():
            value = self._drawn(example.label if chance.random() < 0.5 else None, kind.name, chance)
            if kind.name in self.lookups and chance.random() < _FROM_A_LOOKUP:
                value = chance.choice(self.lookups[kind.name])
            text += example.text[copied:start] + value
            slots[len(text) - len(value), len(text)], copied = kind, end
        return Marked(text + example.text[copied:], example.label, slots)

    def _drawn(self, label: str | None, slot: str, chance: random.Random) -> str:
        """Draw a value by min-hashing, so that it would also be drawn from any subset that holds it."""
        scrambled = self.hashes(label, slot) * np.uint64(chance.getrandbits(64) | 1)
        text, start, end = self.values[label, slot][int(scrambled.argmin())]
        return text[start:end]

    def _hashes(self, label: str | None, slot: str) -> NDArray[np.uint64]:
        digests = (hashlib.sha256(f"{start} {text}".encode()).digest() for text, start, _ in self.values[label, slot])
        return np.array([int.from_bytes(digest[:8]) for digest in digests], np.uint64)


def _with_a_number(example: Marked, chance: random.Random) -> Marked:
    """The example with a random numeral between two words that are in no slot, if it has such a gap."""
    text, spans = example.text, example.slots.keys()
    gaps = [
        at for at, c in enumerate(text) if c == " " and not any(start <= at + 1 and at <= end for start, end in spans)
    ]
    if not gaps:
        return example
    at, number = chance.choice(gaps), f" {int(10 ** chance.uniform(0, 2))}"
    moved = {
        (start + (by := len(number) * (start > at)), end + by): kind for (start, end), kind in example.slots.items()
    }
    return Marked(text[:at] + number + text[at:], example.label, moved)
