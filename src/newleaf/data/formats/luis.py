"""LUIS apps, of schema versions 2 to 7."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from newleaf.data.formats.export import AZURE_NONE, Part, from_utf16
from newleaf.data.formats.intake import Intake, Row

_UNUSED = {
    "patterns": "patterns",
    "phraselists": "phrase lists",
    "model_features": "phrase lists",
    "regex_features": "regex features",
}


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
    closed_lists: list[_Entity] = []
    regex_entities: list[_Entity] = []


def read(file: str, document: dict[str, Any], intake: Intake) -> Iterator[Row]:
    app = _App.of(document, "LUIS export")
    for row, utterance in enumerate(app.utterances, 1):
        offset = from_utf16(utterance.text)
        slots = [
            {
                "name": mark.entity,
                "start": offset(mark.start_pos),
                "end": offset(mark.end_pos + 1),
                "role": mark.role or None,
            }
            for mark in _with_children(utterance.entities)
        ]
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


def _with_children(items: list[Any]) -> Iterator[Any]:
    for item in items:
        if not isinstance(item, str):
            yield item
            yield from _with_children(item.children)
