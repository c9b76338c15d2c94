"""Dialogflow ES agents."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

from newleaf.data.archive import File
from newleaf.data.formats import json_file, markup
from newleaf.data.formats.export import Part
from newleaf.data.formats.intake import Intake, Row, blaming
from newleaf.data.formats.system_entities import DIALOGFLOW, add_type
from newleaf.errors import NewleafError

P = TypeVar("P", bound=Part)


class _Agent(Part):
    language: str = ""
    default_timezone: str = ""
    supported_languages: list[str] = []


class _Stretch(Part):
    text: str = ""
    alias: str = ""
    meta: str = ""

    @property
    def slot(self) -> str:
        return "" if self.meta == "@sys.ignore" else self.alias or self.meta.removeprefix("@")


class _Phrase(Part):
    data: list[_Stretch]
    is_template: bool = False


class _Entry(Part):
    value: str
    synonyms: list[str] = []


class _Intent(Part):
    name: str
    fallback_intent: bool = False
    priority: int = 0  # below 0 is the console's "Ignore": the agent never matches it
    user_says: list[_Phrase] = []
    responses: list[Any] = []
    contexts: list[Any] = []
    events: list[Any] = []


class _Entity(Part):
    name: str
    is_regexp: bool = False
    entries: list[_Entry] = []


def read(agent_file: File, files: list[File], intake: Intake) -> Iterator[Row]:
    root, agent = agent_file.parts[:-1], _load(agent_file, _Agent, intake)
    with blaming(agent_file.name):
        if not agent.language:
            raise NewleafError("this is no Dialogflow ES agent. newleaf does not read those of Dialogflow CX")
        languages = intake.languages(agent_file.name, agent.language, agent.supported_languages)
    default_read, slots_of = agent.language.lower() in languages, defaultdict(set)
    for main, by_language in _files_by_language(files, (*root, "intents"), "_usersays_", intake):
        intent = _load(main, _Intent, intake)
        if intent.priority < 0 and intake.labelled:
            intake.passed_over["intents whose priority is Ignore"] += 1
            continue
        intake.passed_over.update({key: len(getattr(intent, key)) for key in ("responses", "contexts", "events")})
        intake.declared_classes.update([] if intent.fallback_intent else [intent.name])
        # Old exports hold the phrases in the intent's own file, and some hold them in both places.
        lists = {main.name: intent.user_says} if default_read and not by_language else {}
        for language, file in by_language.items():
            if language in languages:
                lists[file.name] = _load_all(file, _Phrase, intake)
            else:
                intake.passed_over["examples in other languages"] += len(_load_all(file, _Phrase, intake))
        for name, phrases in lists.items():
            for row, phrase in enumerate(phrases, 1):
                text, slots = markup.joined((stretch.slot, stretch.text) for stretch in phrase.data)
                if phrase.is_template or not text.strip():
                    intake.passed_over["templates" if phrase.is_template else "empty phrases"] += 1
                    continue
                for stretch in phrase.data:
                    slots_of[stretch.meta.removeprefix("@")].add(stretch.slot)
                yield Row(
                    name, row, {"text": text, "label": None if intent.fallback_intent else intent.name, "slots": slots}
                )
    for main, by_language in _files_by_language(files, (*root, "entities"), "_entries_", intake):
        entity = _load(main, _Entity, intake)
        chosen = [file for language, file in by_language.items() if language in languages]
        entries = [entry for file in chosen for entry in _load_all(file, _Entry, intake)]
        _add_entity(entity, entries or entity.entries * default_read, sorted(slots_of[entity.name]), intake)
    _add_types(slots_of, intake)
    intake.set_locale(min(languages) if len(languages) == 1 else "", agent.default_timezone)


def _add_types(slots_of: dict[str, set[str]], intake: Intake) -> None:
    """Give each slot the type of the system entity that it is built on, and record any other entity that it uses.

    Each intent names its own parameters, so one name may stand for a number here and for a list there.
    """
    uses = [(slot, entity) for entity, slots in slots_of.items() for slot in slots if slot and entity]
    for slot, entity in [use for use in uses if not add_type(*use, DIALOGFLOW, intake)]:
        if slot in intake.slot_types:
            intake.slot_types[slot].add(f"@{entity}")


def _add_entity(entity: _Entity, entries: list[_Entry], slots: list[str], intake: Intake) -> None:
    simple = [entry for entry in entries if entity.is_regexp or not any(w[0] == "@" for w in entry.value.split())]
    intake.passed_over["entries of composite entities"] += len(entries) - len(simple)
    for slot in slots or [entity.name]:
        intake.declared_slots.add(slot)
        for entry in simple:
            if entity.is_regexp:
                intake.add_terms("regex", [entry.value], slot)
            else:
                intake.add_terms("lookup", entry.synonyms or [entry.value], slot, entry.value)


def _files_by_language(
    files: list[File], folder: tuple[str, ...], infix: str, intake: Intake
) -> Iterator[tuple[File, dict[str, File]]]:
    """Each intent's or entity's main file, with its file for each language."""
    by_stem = {
        file.parts[-1][: -len(".json")]: file for file in files if file.parts[:-1] == folder and file.suffix == ".json"
    }
    by_language: dict[str, dict[str, File]] = defaultdict(dict)
    for stem in list(by_stem):
        owner, has_infix, language = stem.rpartition(infix)
        if has_infix and len(language) <= len("zh-hant"):
            by_language[owner][language.lower()] = by_stem.pop(stem)
    intake.passed_over[f"{folder[-1]} that lack their own file"] += len(by_language.keys() - by_stem.keys())
    return ((file, by_language[stem]) for stem, file in by_stem.items())


def _load(file: File, part: type[P], intake: Intake) -> P:
    with blaming(file.name):
        return part.of(json_file.parse(intake.text(file), intake)[0], "Dialogflow file")


def _load_all(file: File, part: type[P], intake: Intake) -> list[P]:
    with blaming(file.name):
        listed = json_file.parse(intake.text(file), intake)[0]
        return [part.of(item, "Dialogflow file") for item in (listed if isinstance(listed, list) else [listed])]
