"""Give the typed slots of a finished prediction their values."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from newleaf.data.clock import Clock
from newleaf.data.locales import Locale
from newleaf.model.prediction import PredictedSlot, Prediction

if TYPE_CHECKING:
    from newleaf.model.model import Model
    from newleaf.values import Value

_AROUND = 100  # characters on each side of a slot, of which the reader takes what it needs


def resolved(model: "Model", answer: Prediction, clock: Clock) -> Prediction:
    """The answer with its typed slots resolved by this `clock`, in place of any earlier result."""
    types = model.lexicon.types
    if not (types and answer.slots):
        return answer
    from newleaf.values import as_json

    now = clock.local(model.lexicon.timezone)

    def with_value(slot: PredictedSlot) -> PredictedSlot:
        type = types[slot.name]
        return replace(slot, type=type, resolved=as_json(type, value_of(model, answer, slot, now)))

    return replace(answer, slots=[with_value(slot) if slot.name in types else slot for slot in answer.slots])


def value_of(model: "Model", answer: Prediction, slot: PredictedSlot, now: datetime) -> "Value | None":
    """The value of a typed slot, with more detail than its `resolved` shows."""
    from newleaf.values import Context, read

    before, after = answer.input[max(0, slot.start - _AROUND) : slot.start], answer.input[slot.end : slot.end + _AROUND]
    context = Context(now, Locale.of(model.lexicon.locale), before, after)
    values = (read(model.lexicon.types[slot.name], words, context) for words in _wordings(model, slot))
    return next((value for value in values if value is not None), None)


def _wordings(model: "Model", slot: PredictedSlot) -> Iterator[str]:
    """The texts to try reading a value from: any that a synonym or example gives, the slot's words, then respelt."""
    yield from dict.fromkeys([slot.value, slot.text])
    if (as_read := model.preparer.prepare(slot.text).text) != slot.text:
        yield as_read
