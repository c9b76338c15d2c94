"""LUIS apps, of schema versions 1 to 7."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import regex
from pydantic import Field

from newleaf.data.formats.export import AZURE_NONE, Part, from_utf16
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.system_entities import LUIS, add_type
from newleaf.data.text import UNSPACED
from newleaf.errors import NewleafError

_UNUSED = {
    "patterns": "patterns",
    "phraselists": "phrase lists",
    "model_features": "phrase lists",
    "regex_features": "regex features",
}
_WORD = rf"(?:[\p{{L}}--[{UNSPACED}]]++|[0-9]++)"
_PLAIN_TOKEN = regex.compile(rf"\s*({_WORD}(?=[,.?!]?(?:\s|$))|[,.?!](?=\s|$))", regex.V1)


class _Mark(Part):
    entity: str
    start_pos: int
    end_pos: int  # inclusive
    role: str = ""
    children: list["_Mark"] = []


class _Utterance(Part):
    text: str
    intent: str
    entities: list[_Mark] = []


class _Feature(Part):
    model_name: str = ""


class _Values(Part):
    canonical_form: str
    texts: list[str] = Field([], alias="list")


class _Entity(Part):
    name: str
    children: list["_Entity | str"] = []
    instance_of: str = ""
    features: list[_Feature] = []
    sub_lists: list[_Values] = []
    regex_pattern: str = ""


class _App(Part):
    utterances: list[_Utterance]
    intents: list[_Entity] = []
    entities: list[_Entity] = []
    hierarchicals: list[_Entity] = []
    composites: list[_Entity] = []
    pattern_any_entities: list[_Entity] = []
    prebuilt_entities: list[_Entity] = []
    bing_entities: list[str] = []  # the prebuilt ones of the first schemas
    culture: str = ""
    closed_lists: list[_Entity] = []
    regex_entities: list[_Entity] = []


def read(file: str, document: dict[str, Any], intake: Intake) -> Iterator[Row]:
    app = _App.of(document, "LUIS export")
    span = _by_tokens if str(document["luis_schema_version"]).partition(".")[0] in ("0", "1") else _by_characters
    for row, utterance in enumerate(app.utterances, 1):
        try:
            slots = [
                {"name": mark.entity, "role": mark.role or None, **span(utterance.text, mark)}
                for mark in _with_children(utterance.entities if intake.labelled else [])
            ]
        except NewleafError as error:
            intake.fault(file, row, error)
            continue
        label = None if utterance.intent == AZURE_NONE else utterance.intent
        yield Row(file, row, {"text": utterance.text, "label": label, "slots": slots})
    learnt = list(_with_children([*app.entities, *app.hierarchicals, *app.composites]))
    intake.declared_slots.update(entity.name for entity in [*learnt, *app.pattern_any_entities, *app.prebuilt_entities])
    intake.declared_classes.update(intent.name for intent in app.intents if intent.name != AZURE_NONE)
    intake.passed_over.update({what: len(document[key]) for key, what in _UNUSED.items() if document.get(key)})
    users = defaultdict(list)  # a list or regex serves the entities that are built on it, or else is one itself
    for entity in learnt:
        for name in (entity.instance_of, *(feature.model_name for feature in entity.features if not entity.children)):
            users[name].append(entity.name)
    for entity in [*app.closed_lists, *app.regex_entities]:
        for slot in users[entity.name] or [entity.name]:
            intake.add_terms("regex", [entity.regex_pattern], slot)
            for entry in entity.sub_lists:
                intake.add_terms("lookup", [entry.canonical_form, *entry.texts], slot, entry.canonical_form)
    marked = {mark.entity for utterance in app.utterances for mark in _with_children(utterance.entities)}
    for name in [*(entity.name for entity in app.prebuilt_entities), *app.bing_entities]:
        for slot in {*users[name], *marked & {name}} or [name]:
            add_type(slot, name, LUIS, intake)
        intake.alongside.add(name)
        intake.declared_slots -= {name} if users[name] else set()
    intake.set_locale(app.culture)


def _by_characters(text: str, mark: _Mark) -> dict[str, int]:
    offset = from_utf16(text)
    return {"start": offset(mark.start_pos), "end": offset(mark.end_pos + 1)}


def _by_tokens(text: str, mark: _Mark) -> dict[str, int]:
    """A mark's offsets in the first schema, which counts tokens. Those are certain only in a run of plain words."""
    spans = [(0, 0)]
    while token := _PLAIN_TOKEN.match(text, spans[-1][1]):
        spans.append(token.span(1))
    if not 0 <= mark.start_pos <= mark.end_pos < len(spans) - 1:
        raise NewleafError(
            f"LUIS's schema 1 places {mark.entity!r} by counting tokens, and it is unclear how LUIS split this text. "
            "Remove the mark, or give the example in JSON Lines"
        )
    return {"start": spans[mark.start_pos + 1][0], "end": spans[mark.end_pos + 1][1]}


def _with_children(items: list[Any]) -> Iterator[Any]:
    for item in items:
        if not isinstance(item, str):
            yield item
            yield from _with_children(item.children)
