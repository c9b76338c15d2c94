"""Typed slots that are found alongside the others, as Duckling's are in Rasa, whatever the examples mark.

A bot that had such an entity built in had no reason to mark it, so its examples cannot say how far to trust the type.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from newleaf.model.prediction import PredictedSlot, Prediction

if TYPE_CHECKING:
    from newleaf.model.model import Model


def with_slots_alongside(model: "Model", answer: Prediction) -> Prediction:
    """Add these typed slots to a finished answer.

    Each replaces any slot of the same name that it overlaps, and keeps that one's role and group. It may overlap slots
    of other names, which is why it does not go through `settle`.
    """
    if not (model.lexicon.alongside and answer.ranking):
        return answer
    text, slots = model.preparer.prepare(answer.input), dict.fromkeys(answer.slots)
    slot_at = {(slot.name, place): slot for slot in slots for place in range(slot.start, slot.end)}
    for match in model.lexicon.typed(text.text, alongside=True):
        start, end = text.to_given(match.start, match.end)
        words = answer.input[start:end]
        for name in match.slots:
            tagged = [slot_at[name, place] for place in range(start, end) if (name, place) in slot_at]
            role, group = (tagged[0].role, tagged[0].group) if tagged else (None, None)
            for slot in tagged:
                slots.pop(slot, None)
            slots[PredictedSlot(name, start, end, words, words, 1.0, role, group)] = None
    return replace(answer, slots=sorted(slots, key=lambda slot: (slot.start, -slot.end)))
