"""Projects of Azure's conversational language understanding."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from newleaf.data.formats.export import AZURE_NONE, Part, from_utf16
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.system_entities import CLU, add_type


class _Mark(Part):
    category: str
    offset: int
    length: int


class _Utterance(Part):
    text: str
    intent: str
    language: str = ""
    dataset: str = ""
    entities: list[_Mark] = []


class _Synonyms(Part):
    language: str = ""
    values: list[str] = []


class _Entry(Part):
    list_key: str
    synonyms: list[_Synonyms] = []


class _Expression(Part):
    language: str = ""
    regex_pattern: str


class _Component(Part):
    sublists: list[_Entry] = []
    expressions: list[_Expression] = []


class _Prebuilt(Part):
    category: str = ""


class _Declared(Part):
    category: str
    prebuilts: list[_Prebuilt] = []
    listed: _Component = Field(_Component(), alias="list")
    regex: _Component = _Component()


class _Assets(Part):
    utterances: list[_Utterance]
    intents: list[_Declared] = []
    entities: list[_Declared] = []


class _Metadata(Part):
    language: str


class _Project(Part):
    string_index_type: str = "Utf16CodeUnit"
    metadata: _Metadata
    assets: _Assets


def read(file: str, document: dict[str, Any], intake: Intake) -> Iterator[Row]:
    project = _Project.of(document, "CLU export")
    assets, default = project.assets, project.metadata.language
    languages = intake.languages(file, default, {utterance.language or default for utterance in assets.utterances})

    def is_read(part: _Utterance | _Synonyms | _Expression) -> bool:
        return (part.language or default).lower() in languages

    for row, utterance in enumerate(assets.utterances, 1):
        if not is_read(utterance):
            intake.passed_over["examples in other languages"] += 1
            continue
        offset = from_utf16(utterance.text) if project.string_index_type == "Utf16CodeUnit" else int
        slots = [
            {"name": m.category, "start": offset(m.offset), "end": offset(m.offset + m.length)}
            for m in utterance.entities
        ]
        label = None if utterance.intent == AZURE_NONE else utterance.intent
        yield Row(file, row, {"text": utterance.text, "label": label, "slots": slots, "split": utterance.dataset})
    intake.declared_classes.update(intent.category for intent in assets.intents if intent.category != AZURE_NONE)
    for entity in assets.entities:
        intake.declared_slots.add(entity.category)
        for prebuilt in entity.prebuilts:
            intake.passed_over["prebuilt components"] += not add_type(entity.category, prebuilt.category, CLU, intake)
        intake.add_terms(
            "regex",
            [expression.regex_pattern for expression in entity.regex.expressions if is_read(expression)],
            entity.category,
        )
        for entry in entity.listed.sublists:
            texts = [text for synonyms in entry.synonyms if is_read(synonyms) for text in synonyms.values]
            intake.add_terms("lookup", texts, entity.category, entry.list_key)
    intake.set_locale(min(languages) if len(languages) == 1 else "")
