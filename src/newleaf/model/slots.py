"""One answer from the tagger's slots and the terms' matches."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from newleaf.model.lexicon import Trust

_INSIDE_A_SPAN = 0.9  # a tagger that is surer than this keeps "Paris Hilton" whole, though "Paris" is in a list


class SlotType(NamedTuple):
    """What the tagger tells apart."""

    name: str
    role: str = ""
    group: str = ""


class FoundSlot(NamedTuple):
    type: SlotType
    start: int  # in the plain text
    end: int
    probability: float


def settle(tagged: Sequence[FoundSlot], matched: Sequence[FoundSlot], trust: Trust) -> list[FoundSlot]:
    """Merge the tagger's slots with the terms'. Where two overlap, the surer stays.

    A slot that the examples mark inside longer ones may lie inside one here too.
    """
    if not matched:
        return list(tagged)
    starts = [slot.start for slot in tagged]

    def strength(slot: FoundSlot) -> tuple[float, int]:
        around = tagged[place] if (place := bisect_right(starts, slot.start) - 1) >= 0 else slot
        inside = slot.end <= around.end and slot.end - slot.start < around.end - around.start
        return min(slot.probability, _INSIDE_A_SPAN) if inside else slot.probability, slot.end - slot.start

    length = max(slot.end for slot in [*tagged, *matched])
    layers, kept = (bytearray(length), bytearray(length)), []
    for slot in sorted([*matched, *tagged], key=strength, reverse=True):
        taken = layers[slot.type.name in trust.inner]
        if 1 not in taken[slot.start : slot.end]:
            taken[slot.start : slot.end] = b"\1" * (slot.end - slot.start)
            kept.append(slot)
    return sorted(kept, key=lambda slot: (slot.start, -slot.end))
