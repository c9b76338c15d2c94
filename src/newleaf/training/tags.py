"""From marked slots to a tag for each word, numbered as `model.crf` reads them."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from newleaf.data import Example, Slot
from newleaf.data.text import MappedText
from newleaf.model.slots import SlotType
from newleaf.model.words import Span

T = TypeVar("T")


def plain_slots(example: Example, text: MappedText) -> dict[Span, SlotType]:
    """The example's learnable slots, by their spans in the text as read. Any that preparing removed are left out."""
    if not example.slots:
        return {}
    spans = {text.from_given(*example.bounds(slot)): type_of(slot) for slot in example.learnable_slots()}
    return {(start, end): kind for (start, end), kind in spans.items() if start < end}


def type_of(slot: Slot) -> SlotType:
    return SlotType(slot.name, slot.role or "", slot.group or "")


def tag_words(words: Sequence[Span], slots: Mapping[Span, T], types: Sequence[T]) -> NDArray[np.int64]:
    tags = np.zeros(len(words), np.int64)
    for (start, end), kind in slots.items():
        inside = [i for i, (first, last) in enumerate(words) if first < end and start < last and not tags[i]]
        tags[inside] = 2 * types.index(kind) + 2
        tags[inside[:1]] -= 1
    return tags


def open_first(tags: NDArray[np.int64]) -> NDArray[np.int64]:
    """The tags with a leading I turned into a B, for a piece of a long text that starts inside a slot."""
    first = tags[..., :1]
    return np.concatenate([first - ((first > 0) & (first % 2 == 0)), tags[..., 1:]], axis=-1)
