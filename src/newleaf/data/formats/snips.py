"""Snips data sets."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from newleaf.data.formats import markup
from newleaf.data.formats.export import Part
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.system_entities import SNIPS, add_type


class _Stretch(Part):
    text: str
    entity: str = ""
    slot_name: str = ""


class _Utterance(Part):
    data: list[_Stretch]


class _Intent(Part):
    utterances: list[_Utterance]


class _Entry(Part):
    value: str
    synonyms: list[str] = []


class _Entity(Part):
    data: list[_Entry] = []
    use_synonyms: bool = True


class _DataSet(Part):
    intents: dict[str, _Intent]
    entities: dict[str, _Entity]
    language: str = ""


def read(file: str, document: dict[str, Any], intake: Intake) -> Iterator[Row]:
    data_set, slots_of = _DataSet.of(document, "Snips data set, though it has the same keys"), defaultdict(set)
    utterances = [
        (label, utterance.data) for label, intent in data_set.intents.items() for utterance in intent.utterances
    ]
    for row, (label, stretches) in enumerate(utterances, 1):
        text, slots = markup.joined((stretch.slot_name or stretch.entity, stretch.text) for stretch in stretches)
        for stretch in stretches:
            slots_of[stretch.entity].add(stretch.slot_name or stretch.entity)
        yield Row(file, row, {"text": text, "label": label, "slots": slots})
    intake.declared_classes.update(data_set.intents)
    for name, entity in data_set.entities.items():
        for slot in sorted(slots_of[name]) or [name]:
            intake.declared_slots.add(slot)
            add_type(slot, name, SNIPS, intake)
            for entry in entity.data:
                intake.add_terms("lookup", [entry.value, *(entry.synonyms * entity.use_synonyms)], slot, entry.value)
    intake.set_locale(data_set.language)
