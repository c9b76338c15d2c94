"""From marked slots to a tag for each word, numbered as `model.crf` reads them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from newleaf.data import Example
from newleaf.data.text import PlainText
from newleaf.model.words import Span


def plain_slots(example: Example, text: PlainText) -> dict[Span, str]:
    return {text.from_given(*example.bounds(slot)): slot.name for slot in example.learnable_slots()}


def tag_words(words: Sequence[Span], slots: Mapping[Span, str], slot_names: Sequence[str]) -> NDArray[np.int64]:
    tags = np.zeros(len(words), np.int64)
    for (start, end), name in slots.items():
        inside = [i for i, (first, last) in enumerate(words) if first < end and start < last and not tags[i]]
        tags[inside] = 2 * slot_names.index(name) + 2
        tags[inside[:1]] -= 1
    return tags


def open_first(tags: NDArray[np.int64]) -> NDArray[np.int64]:
    """A piece of a long text that starts inside a slot opens it."""
    first = tags[:1]
    return np.concatenate([first - ((first > 0) & (first % 2 == 0)), tags[1:]])
