"""The slot types that a user asks for. They are settings, so a train keeps them, and become terms of each release."""

from collections.abc import Mapping, Sequence
from typing import Any

from newleaf.data import Example, Reading, Term
from newleaf.data.formats.dicts import meant_by
from newleaf.data.terms import NO_TYPE
from newleaf.errors import NewleafError
from newleaf.settings import Settings

SlotTypes = Mapping[str, str | None]


def type_options(reading: Reading, types: SlotTypes | None, locale: str | None, timezone: str | None) -> dict[str, Any]:
    """The settings that a command changes. A bot's own locale and time zone count where no option is given."""
    return {
        "slot_types": {slot: type or NO_TYPE for slot, type in types.items()} if types else None,
        "locale": (reading.locale or None) if locale is None else locale,
        "timezone": (reading.timezone or None) if timezone is None else timezone,
    }


def with_earlier_types(options: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """The options with the settings' slot types added, so that naming one slot's type keeps the others'."""
    return {**options, "slot_types": settings.slot_types | (options.get("slot_types") or {})}


def with_types(terms: Sequence[Term], types: Mapping[str, str]) -> Sequence[Term]:
    """The terms with the settings' slot types, which take the place of those that came with the data."""
    if not types:
        return terms
    kept = [term for term in terms if term.kind != "type" or types.get(term.slot, term.text) == term.text]
    typed = {term.slot for term in kept if term.kind == "type"}
    return sorted(
        [*kept, *(Term("type", types[slot], slot) for slot in types.keys() - typed if types[slot] != NO_TYPE)]
    )


def check_types(asked: Mapping[str, str], examples: Sequence[Example], terms: Sequence[Term]) -> list[str]:
    """Refuse types for images, and give a note on each slot that looks misspelt. `terms` are before the change."""
    if not asked:
        return []
    if not examples[0].text and set(asked.values()) != {NO_TYPE}:
        raise NewleafError("Only a model of texts has slots, so a model of images takes no slot type.")
    known = {slot.name for example in examples for slot in example.slots or ()} | {term.slot for term in terms} - {""}
    return [
        f"No example marks the slot {name!r}, which was given the type {asked[name]}. Did you mean {meant!r}?"
        for name in sorted(asked.keys() - known)
        if (meant := meant_by(name, sorted(known - asked.keys())))
    ]
