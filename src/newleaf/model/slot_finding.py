"""A text's slots, from what the tagger found and what the terms match."""

from typing import TYPE_CHECKING

from newleaf.data.text import MappedText, normalised
from newleaf.model.lexicon import LEAST_TRUST, Match
from newleaf.model.prediction import PredictedSlot
from newleaf.model.slots import FoundSlot, settle
from newleaf.model.tagger import Tagging

if TYPE_CHECKING:
    from newleaf.model.model import Model

_LIKELY, _CONCEIVABLE = 0.4, 0.02  # the tagger's belief in a match


def slots_of(model: "Model", tagging: Tagging, given: str, text: MappedText) -> list[PredictedSlot]:
    trust, lexicon = model.heads.trust, model.lexicon
    tagged = [s._replace(probability=model.calibration.slot_confidence(s.probability)) for s in tagging.slots]
    matches = [m for m in lexicon.find(text.text) if trust.of(m) > LEAST_TRUST and _fits(model, tagging, m, text.text)]
    matched = [FoundSlot(kind, m.start, m.end, trust.of(m)) for m in matches if (kind := tagging.type_of(m))]
    slots = []
    for (name, role, group), first, last, confidence in settle(tagged, matched, trust):
        start, end = text.to_given(first, last)
        as_read, as_typed = text.text[first:last], given[start:end]
        value = lexicon.value(name, as_read)
        if not value and as_read.casefold() != normalised(as_typed):
            value = lexicon.entry(name, as_read)
        slots.append(
            PredictedSlot(name, start, end, as_typed, value or as_typed, confidence, role or None, group or None)
        )
    return slots


def _fits(model: "Model", tagging: Tagging, match: Match, text: str) -> bool:
    """Whether the context allows a match. It is asked of everyday words and bare numbers, which are often no slot."""
    if not match.slots:
        return True
    slot, words = match.slots[0], text[match.start : match.end]
    if set(match.slots) <= set(
        model.heads.trust.unmarked
    ):  # the tagger knows only that other slots' words are not this
        return not (
            match.is_typed and any(s.start <= match.start and match.end <= s.end for s in tagging.overlapping(match))
        )
    entry, speller = model.lexicon.entry(slot, words), model.preparer.speller
    is_everyday = bool(entry and speller and speller.is_everyday(words))
    if is_everyday and words.islower() and entry and entry[0].isupper():  # "nice", where the list has "Nice"
        return (tagging.belief_in(match) or 0) >= _LIKELY
    if is_everyday or (match.is_typed and model.lexicon.types[slot] in ("number", "ordinal")):
        return (belief := tagging.belief_in(match)) is None or belief >= _CONCEIVABLE
    return True
