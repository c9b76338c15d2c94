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
    """The slots of one input, with their values. `given` is its text as typed, and `text` as prepared."""
    trust, lexicon = model.heads.trust, model.lexicon
    tagged = [s._replace(probability=model.calibration.slot_confidence(s.probability)) for s in tagging.slots]
    matched = []
    for match in lexicon.find(text.text):
        if match.is_typed and (whole := _made_whole(tagging, match)):
            matched.append(whole)
        elif (
            trust.of(match) > LEAST_TRUST
            and _fits(model, tagging, match, text.text)
            and (kind := tagging.type_of(match))
        ):
            matched.append(FoundSlot(kind, match.start, match.end, trust.of(match)))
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


def _made_whole(tagging: Tagging, match: Match) -> FoundSlot | None:
    """The slot for a typed match of which the tagger found only pieces, such as the "six" of "thirty six".

    The type then wins, however little it is trusted.
    """
    pieces = [slot for slot in tagging.overlapping(match) if slot.type.name in match.slots]
    is_cut = any(match.start < slot.start < match.end or match.start < slot.end < match.end for slot in pieces)
    if is_cut and match.start <= pieces[0].start and pieces[-1].end <= match.end:
        return FoundSlot(max(pieces, key=lambda slot: slot.probability).type, match.start, match.end, 1.0)
    return None


def _fits(model: "Model", tagging: Tagging, match: Match, text: str) -> bool:
    """Whether the context allows a match. Only types and everyday words are doubted, as they are often no slot."""
    if not match.slots:
        return True
    slot, words = match.slots[0], text[match.start : match.end]
    is_unmarked = set(match.slots) <= set(model.heads.trust.unmarked)
    if match.is_typed:
        others = tagging.overlapping(match)
        names = {other.type.name for other in others}
        is_taken = any(other.start <= match.start and match.end <= other.end for other in others)
        if is_unmarked:
            return not is_taken
        if names.isdisjoint(match.slots) and (is_taken or tagging.lacks(match)):
            return False
    elif is_unmarked:
        return True
    entry, speller = model.lexicon.entry(slot, words), model.preparer.speller
    is_everyday = bool(entry and speller and speller.is_everyday(words))
    if is_everyday and words.islower() and entry and entry[0].isupper():  # "nice", where the list has "Nice"
        return (tagging.belief_in(match) or 0) >= _LIKELY
    if is_everyday or (match.is_typed and model.lexicon.types[slot] in ("number", "ordinal")):
        return (belief := tagging.belief_in(match)) is None or belief >= _CONCEIVABLE
    return True
