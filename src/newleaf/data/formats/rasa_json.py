"""Rasa's older JSON."""

from collections.abc import Iterator
from typing import Any

from newleaf.data.formats.export import Part
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.rasa import label_of
from newleaf.data.formats.records import foreign_slots


class _Example(Part):
    text: str
    intent: str = ""
    entities: list[Any] = []


class _Regex(Part):
    name: str
    pattern: str


class _Synonyms(Part):
    value: str
    synonyms: list[str]


class _Lookup(Part):
    name: str
    elements: list[str] | str


class _Data(Part):
    common_examples: list[_Example] = []
    intent_examples: list[_Example] = []
    entity_examples: list[_Example] = []
    regex_features: list[_Regex] = []
    entity_synonyms: list[_Synonyms] = []
    lookup_tables: list[_Lookup] = []


def read(file: str, document: dict[str, Any], intake: Intake) -> Iterator[Row]:
    data = _Data.of(document["rasa_nlu_data"], "Rasa file")
    for row, example in enumerate([*data.common_examples, *data.intent_examples, *data.entity_examples], 1):
        if example.intent or not intake.labelled:
            slots = foreign_slots(example.entities, example.text, intake)
            yield Row(file, row, {"text": example.text, "label": label_of(example.intent), "slots": slots})
        else:
            intake.passed_over["examples with no intent"] += 1
    intake.rasa_examples |= bool(data.common_examples or data.intent_examples or data.entity_examples)
    intake.rasa_features.update(feature.name for feature in data.regex_features)
    intake.rasa_features.update(lookup.name for lookup in data.lookup_tables)
    for feature in data.regex_features:
        intake.add_terms("regex", [feature.pattern], feature.name)
    for entry in data.entity_synonyms:
        intake.add_terms("synonym", entry.synonyms, value=entry.value)
    for lookup in data.lookup_tables:
        if isinstance(lookup.elements, str):
            intake.passed_over["lookup tables that are kept in other files"] += 1
        else:
            intake.add_terms("lookup", lookup.elements, lookup.name)
