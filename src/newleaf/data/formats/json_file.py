"""A .json file: another tool's export, or records."""

import json
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from newleaf.data.archive import File
from newleaf.data.formats import labelling, records
from newleaf.data.formats.columns import is_header
from newleaf.data.formats.intake import SPLITS, Intake, Row
from newleaf.data.formats.json_text import RepeatedKeyError, decoder, well_formed
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError, RowError

_EXPORTS = {
    "rasa_json": {"rasa_nlu_data"},
    "luis": {"luis_schema_version"},
    "clu": {"assets", "metadata"},
    "snips": {"intents", "entities", "language"},
}


def read(file: File, intake: Intake) -> Iterator[Row]:
    content = intake.text(file)
    document, end = parse(content, intake)
    if content[end:].strip():  # JSON Lines under another name
        return records.read(file.name, records.parsed_lines(file.name, content, intake), intake)
    for module, keys in _EXPORTS.items():
        if isinstance(document, dict) and keys <= document.keys():
            return import_module(f"newleaf.data.formats.{module}").read(file.name, document, intake)
    return records.read(file.name, list(enumerate(_listed(document, intake), 1)), intake)


def parse(content: str, intake: Intake) -> tuple[Any, int]:
    """The first JSON value in the content, and the offset at which it ends."""
    if values := well_formed([content]):
        return values[0], len(content)
    try:
        return decoder(intake).raw_decode(content, len(content) - len(content.lstrip()))
    except json.JSONDecodeError as error:
        raise RowError(error.lineno, f"this is not JSON ({error.msg}: column {error.colno})") from None
    except RepeatedKeyError as error:
        raise RowError(error.line_in(content), str(error)) from None
    except (RecursionError, ValueError):
        raise NewleafError(f"this JSON {records.TOO_DEEP}") from None


def _listed(document: Any, intake: Intake) -> list[Any]:
    """The records of a document: a list, one record, columns, each label's texts, or lists under a key or by split."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if labelling.tool_of(document, intake) and not _are_columns(document):
        return [document]
    if is_header(list(document), intake):
        return _by_rows(document)
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if len(lists) == len(document) and all(isinstance(item, str) for items in lists.values() for item in items):
        return [{"text": text, "label": label, "slots": None} for label, texts in lists.items() for text in texts]
    tables = {key: items for key, items in lists.items() if items and all(isinstance(item, dict) for item in items)}
    tables = tables or {key: items for key, items in lists.items() if any(map(labelling.is_pair, items))}
    if len(tables) != 1 and not (tables and tables.keys() <= SPLITS.keys()):
        raise NewleafError(
            f"this is no export that newleaf knows, nor one list of examples: it has {excerpt(', '.join(document))}"
        )
    intake.passed_over.update(f"values of {key!r}" for key in document if key not in tables)
    return [_with_split(item, key) if len(tables) > 1 else item for key, items in tables.items() for item in items]


def _with_split(item: Any, split: str) -> Any:
    if labelling.is_pair(item):
        return [item[0], _with_split(item[1], split)]
    return {**item, "split": split} if isinstance(item, dict) else item


def _are_columns(document: dict[str, Any]) -> bool:
    return all(isinstance(column, list | dict) for column in document.values())


def _by_rows(document: dict[str, Any]) -> list[Any]:
    """The records of a data frame that was saved column by column. Any other document is one record."""
    if not _are_columns(document):
        return [document]
    columns = {
        name: column if isinstance(column, dict) else dict(enumerate(column)) for name, column in document.items()
    }
    rows = {row: None for column in columns.values() for row in column}
    return [{name: column[row] for name, column in columns.items() if row in column} for row in rows]
