"""The exports of labelling tools. This module tells them apart, and imports a tool's reader only when it is needed."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from newleaf.data.formats.columns import has_input, is_header, plain_name
from newleaf.data.formats.intake import Intake, Row

SAMPLE = 200  # records that are enough to tell whose a file is
TASK = "task"  # the key under which a row carries its annotations, until `votes.settled` makes a label of them
_FLAT_LABEL_STUDIO = {"annotator", "annotation_id", "lead_time"}


def tool_of(item: Any, intake: Intake) -> str | None:
    """The module that reads this JSON value, if a labelling tool wrote it."""
    if not isinstance(item, dict):
        return "spacy" if is_pair(item) else None
    keys = item.keys()
    if keys >= _FLAT_LABEL_STUDIO:
        return "label_studio"
    if isinstance(item.get("data"), dict) and not keys.isdisjoint(("annotations", "completions", "predictions")):
        return None if has_input(tuple(keys), intake.options) else "label_studio"
    if "answer" in keys and ("_task_hash" in keys or "_input_hash" in keys or isinstance(item.get("accept"), list)):
        return "prodigy"
    if "label" in keys and not isinstance(item["label"], list):
        return None
    if _is_doccano(item):
        return "doccano"
    is_paragraph = {"raw", "sentences"} <= keys
    if is_paragraph or isinstance(item.get("cats"), dict) or _holds(item.get("paragraphs"), "sentences"):
        return "spacy"
    if not keys.isdisjoint(("ents", "entities", "spans")) and intake.labelled and not is_header(tuple(keys), intake):
        return "prodigy" if "answer" in keys else "spacy"
    return None


def tool_of_table(header: Sequence[str]) -> str | None:
    names = [name.strip() for name in header if name.strip()]
    if set(map(plain_name, names)) >= _FLAT_LABEL_STUDIO:
        return "label_studio"
    return "doccano" if names[:2] == ["id", "text"] and names[-2:] == ["label", "Comments"] else None


def read(tool: str, file: str, items: Sequence[tuple[int, Any]], intake: Intake) -> Iterator[Row]:
    """The rows of a `tool`'s export. `items` are the file's records, each with its row number."""
    from newleaf.data.formats.labelling import tasks

    return tasks.rows_of(file, import_module(f"{__name__}.{tool}").tasks_in(file, items, intake), intake)


def is_pair(item: Any) -> bool:
    """Whether this is one of spaCy's pairs, such as ["a text", {"cats": ...}]."""
    is_two = isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], dict)
    return is_two and not item[1].keys().isdisjoint(("cats", "entities", "spans"))


def _is_doccano(item: dict[str, Any]) -> bool:
    labels, cats = item.get("label", item.get("labels")), item.get("cats")
    if isinstance(cats, list) and "sentences" not in item:
        return isinstance(item.get("entities"), list) or bool(cats) or "Comments" in item
    if not isinstance(labels, list):
        return labels is None and _holds(item.get("entities"), "start_offset")
    has_triples = any(isinstance(label, list) and len(label) == 3 for label in labels)
    return has_triples or "Comments" in item or ("text" not in item and isinstance(item.get("data"), str))


def _holds(listed: Any, key: str) -> bool:
    return isinstance(listed, list) and any(isinstance(item, dict) and key in item for item in listed)
