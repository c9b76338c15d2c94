"""Vary the examples in each epoch, so that the network learns where a slot stands as well as what fills it."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from newleaf.data import Example, Slot
from newleaf.data.text import MAX_CHARACTERS, normalised

_VARIED_SHARE = 0.5


def with_other_values(examples: Sequence[Example], forbidden: Set[str], random: np.random.Generator) -> list[Example]:
    """Some of the examples get, in each slot, the value of another example of their class.

    That can spell out an example that must stay unseen. `forbidden` holds their normalised texts.
    """
    values = defaultdict(list)
    for example in examples:
        for slot in example.slots or ():
            values[example.label, slot.name].append(example.text[slice(*example.bounds(slot))])

    def varied(example: Example) -> Example:
        text, slots, copied = "", [], 0
        for slot in example.learnable_slots():
            (start, end), choices = example.bounds(slot), values[example.label, slot.name]
            value = choices[random.integers(len(choices))]
            text += example.text[copied:start] + value
            slots.append(Slot(slot.name, len(text) - len(value), len(text)))
            copied = end
        text += example.text[copied:]
        if len(text) > MAX_CHARACTERS or normalised(text) in forbidden:
            return example
        return replace(example, input=text, slots=tuple(slots))

    return [varied(example) if example.slots and random.random() < _VARIED_SHARE else example for example in examples]
