"""Rasa's YAML. It is read as nodes, which keep their line and the string that was typed."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError

from newleaf.data.archive import File
from newleaf.data.formats import markup
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.system_entities import DUCKLING
from newleaf.data.terms import Term
from newleaf.data.text import listing
from newleaf.errors import NewleafError, RowError

FALLBACK = "nlu_fallback"
# newleaf's own keys, which Rasa ignores
TERM_SLOTS, SLOT_TYPES, SLOTS_ALONGSIDE = "slots_from_terms", "slot_types", "slots_alongside"
_OF_A_CONFIG = "recipe", "assistant_id", "language", "policies"
_TERMS_FILES = "terms.yml", "terms.yaml"
_KINDS = "intent", "synonym", "regex", "lookup"
_OWN_METADATA = "reviewed", "traffic", "group", "slots_marked", "more_slots", "suggested_slots"
_MOST_USES = 100  # of one block, through aliases
_BUILT_IN = {FALLBACK, "restart", "session_start", "back"}


def label_of(intent: str) -> str | None:
    return None if intent == FALLBACK else intent


def declare(file: File, kind: str, name: str, intake: Intake) -> None:
    """Take note of an intent, or of the slot that a regex or a lookup is named after."""
    if kind == "intent":
        intake.declared_classes.update({name} - _BUILT_IN)
    elif kind != "synonym" and name:
        (intake.term_slots if file.name.endswith(_TERMS_FILES) else intake.rasa_features).add(name)


def add_terms(kind: str, name: str, texts: list[str], intake: Intake) -> None:
    slot, value = ("", name) if kind == "synonym" else (name, "")
    intake.add_terms(kind, texts, slot, value)  # type: ignore[arg-type]


def read(file: File, intake: Intake) -> Iterator[Row]:
    uses, keys = Counter[int](), list(_top_level(_unescaped(intake.text(file))))
    for key, node in keys:
        if key == "nlu":
            for item in _items(node):
                yield from _read_item(file, item, uses, intake)
        elif key == TERM_SLOTS:
            intake.term_slots.update(map(_scalar, _items(node)))
        elif key == SLOT_TYPES:
            _read_types(node, intake)
        elif key == SLOTS_ALONGSIDE:
            intake.alongside.update(map(_scalar, _items(node)))
        elif key == "pipeline":
            _read_pipeline(node, dict(keys).get("language"), intake)
        elif key in ("entities", "intents"):
            names = {
                _scalar(item.value[0][0] if isinstance(item, MappingNode) and item.value else item)
                for item in _items(node)
            }
            declared = intake.declared_slots if key == "entities" else intake.declared_classes
            declared.update(names - _BUILT_IN)
        elif key not in ("version", *_OF_A_CONFIG):
            # A domain's slots are the dialogue's memory, not the slots of a text.
            what = "dialogue slots" if key == "slots" else key
            intake.passed_over[what] += 1 if isinstance(node, ScalarNode) else len(node.value)


def _read_types(node: Node, intake: Intake) -> None:
    if node.value and not isinstance(node, MappingNode):
        raise RowError(_row(node), f"expected a slot and its type on each line under {SLOT_TYPES}:, as in when: date")
    for slot, type in node.value or []:
        try:
            term = Term("type", _scalar(type), _scalar(slot))
        except NewleafError as error:
            raise RowError(_row(type), str(error)) from None
        intake.slot_types[term.slot].add(term.text)


def _read_pipeline(pipeline: Node, language: Node | None, intake: Intake) -> None:
    """Each dimension that a bot asks Duckling for is a typed slot. With none named, it asks for all."""
    for component in pipeline.value if isinstance(pipeline, SequenceNode) else []:
        settings = _fields(component) if isinstance(component, MappingNode) else {}
        settings = {key: node for key, node in settings.items() if not str(node.tag).endswith(":null")}
        if "name" not in settings or "Duckling" not in _scalar(settings["name"]):
            continue
        dimensions = set(map(_scalar, _items(settings["dimensions"]))) if "dimensions" in settings else set()
        for dimension in DUCKLING.keys() & (dimensions or DUCKLING):
            intake.slot_types[dimension].add(DUCKLING[dimension])
            intake.alongside.add(dimension)
        if others := sorted(dimensions - DUCKLING.keys()):
            intake.notes.append(f"No slot type stands for Duckling's {listing(others)}. Those need serve --duckling.")
        locale_and_zone = settings.get("locale", language), settings.get("timezone")
        intake.set_locale(*(_scalar(node) if node else "" for node in locale_and_zone))


def _unescaped(content: str) -> str:
    """Decode the Unicode escapes of a file that is all ASCII, as Rasa does even inside a block."""
    if content.isascii():
        with suppress(UnicodeError):  # Rasa cannot load such a file, so it can only be meant as typed
            return content.encode().decode("raw_unicode_escape").encode("utf-16", "surrogatepass").decode("utf-16")
    return content


def _top_level(content: str) -> Iterator[tuple[str, Node]]:
    try:
        documents = list(YAML(typ="safe", pure=True).compose_all(content))
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        row = mark.line if mark else content.count("\n", 0, getattr(error, "position", 0))
        raise RowError(row + 1, f"this is not valid YAML ({problem or str(error).splitlines()[0]})") from None
    except (RecursionError, ValueError, AssertionError):
        raise NewleafError("this YAML is nested too deeply, or is of an unknown version") from None
    for document in documents:
        if isinstance(document, MappingNode):
            yield from ((_scalar(key), value) for key, value in document.value)
        elif document.value:
            raise RowError(_row(document), "this is not Rasa's YAML, which has its examples under nlu:")


def _read_item(file: File, item: Node, uses: Counter[int], intake: Intake) -> Iterator[Row]:
    fields = _fields(item)
    kind = next((kind for kind in _KINDS if kind in fields), None)
    if kind is None:
        raise RowError(_row(item), f"an item under nlu: must be one of {', '.join(_KINDS)}")
    name, examples = _scalar(fields[kind]).strip(), fields.get("examples")
    uses[id(examples)] += examples is not None
    if uses[id(examples)] > _MOST_USES:
        raise RowError(_row(item), f"aliases repeat one block of examples, and the limit is {_MOST_USES} times")
    intake.passed_over.update(f"{key} keys" for key in fields if key not in (kind, "examples", "metadata"))
    lines = list(_examples(examples, intake)) if examples else []
    declare(file, kind, name, intake)
    if kind != "intent":
        return add_terms(kind, name, [text for _, text, _ in lines], intake)
    intake.rasa_examples |= bool(lines)
    shared = _metadata(fields, intake)
    for row, marked, of_example in lines:
        metadata = shared | of_example
        try:
            text, slots = markup.parse(marked)
        except NewleafError as error:
            intake.fault(file.name, row, error)
            continue
        slots += metadata.get("more_slots", [])
        slots = slots or [slot | {"reviewed": False} for slot in metadata.get("suggested_slots", [])]
        unmarked = not slots and metadata.get("slots_marked", "").lower() == "false"
        record = {"text": text, "label": label_of(name), "slots": None if unmarked else slots}
        reviewed = metadata.get("reviewed", "").lower() != "false"
        marks = {"reviewed": reviewed, "traffic": metadata.get("traffic", "").lower() == "true"}
        yield Row(file.name, row, record | {"group": metadata.get("group"), **marks})


def _examples(node: Node, intake: Intake) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """The row, the marked text and the metadata of each example in a block or a list."""
    if not isinstance(node, ScalarNode):
        for item in _items(node):
            fields: dict[str, Node] = {"text": item} if isinstance(item, ScalarNode) else _fields(item)
            text = _scalar(given := fields.get("text", item))
            yield _row(item), text if getattr(given, "style", None) == '"' else text.strip(), _metadata(fields, intake)
        return
    if node.style != "|" and node.end_mark.line > node.start_mark.line and "\n" not in node.value.strip():
        raise RowError(_row(node), "YAML joins these lines into one. Write examples: |")
    for row, line in enumerate(_scalar(node).split("\n"), _row(node) + (node.style == "|")):
        if (line := line.strip()).startswith("-") and line[1:]:
            yield row, line[1:].strip(), {}
        elif line and line != "-":
            intake.passed_over["comments" if line[0] == "#" else "lines that do not start with a dash"] += 1


def _metadata(fields: dict[str, Node], intake: Intake) -> dict[str, Any]:
    """The values of newleaf's keys under metadata. Any other key is counted as passed over."""
    node = fields.get("metadata")
    entries = _fields(node) if isinstance(node, MappingNode) else {}
    ours = {key: entries[key] for key in _OWN_METADATA if key in entries}
    intake.passed_over["metadata"] += node is not None and not (ours and len(ours) == len(entries))
    return {
        key: [{name: _scalar(v) for name, v in _fields(slot).items()} for slot in _items(value)]
        if key in ("more_slots", "suggested_slots")
        else _scalar(value)
        for key, value in ours.items()
    }


def _fields(node: Node) -> dict[str, Node]:
    if not isinstance(node, MappingNode):
        raise RowError(_row(node), "expected keys here, such as intent: and examples:")
    fields = {}
    for key, value in node.value:
        if (name := _scalar(key)) in fields:
            raise RowError(_row(key), f"{name}: comes twice in one item. Is a dash missing?")
        fields[name] = value
    return fields


def _items(node: Node) -> list[Node]:
    if node.value and not isinstance(node, SequenceNode):
        raise RowError(_row(node), "expected a list here, with a dash before each item")
    return node.value or []


def _scalar(node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise RowError(_row(node), "expected a text here. If it holds a colon or brackets, put it under examples: |")
    # Some tools write an emoji as two escapes.
    return re.sub(
        "[\ud800-\udbff][\udc00-\udfff]", lambda m: m[0].encode("utf-16", "surrogatepass").decode("utf-16"), node.value
    )


def _row(node: Node) -> int:
    return node.start_mark.line + 1
