"""A labelling tool's export that Python has already loaded, as a list or as a data frame."""

from collections.abc import Mapping, Sequence
from typing import Any

from newleaf.data.fields import is_missing
from newleaf.data.formats import labelling
from newleaf.data.formats.intake import Intake, Row, blaming

# A frame that has none of these columns is no export, so its other columns need not be read.
TELLING = {"annotation_id", "annotations", "completions", "Comments", "_task_hash", "_input_hash", "accept", "cats"}
_DEEPEST = 20  # levels of a record that are copied


def rows_in_list(name: str, items: Sequence[Any], intake: Intake) -> list[Row] | None:
    """The rows of a list of exported records, or None if no labelling tool wrote them."""
    tools = (labelling.tool_of(_as_json(item), intake) for item in items[: labelling.SAMPLE])
    return _rows(tool, name, list(map(_as_json, items)), intake) if (tool := next(filter(None, tools), None)) else None


def rows_in_frame(name: str, header: list[str], columns: Sequence[list[Any]], intake: Intake) -> list[Row] | None:
    """The rows of an export that was loaded into a frame, or None if no labelling tool wrote it.

    A missing value stands for a table's empty cell, or for a key that a record lacks.
    """
    records = [dict(zip(header, map(_as_json, values), strict=True)) for values in zip(*columns, strict=True)]
    if tool := labelling.tool_of_table(header):
        return _rows(
            tool, name, [{key: _as_cell(value) for key, value in record.items()} for record in records], intake
        )
    present = [
        {key: value for key, value in record.items() if value is not None or key == "text"} for record in records
    ]
    return rows_in_list(name, present, intake)


def _rows(tool: str, name: str, items: list[Any], intake: Intake) -> list[Row]:
    from newleaf.data.formats.labelling.votes import settled

    with blaming(name):
        rows = list(labelling.read(tool, name, list(enumerate(items, 1)), intake))
    return settled(rows, intake) if intake.labelled else rows


def _as_json(value: Any, depth: int = _DEEPEST) -> Any:
    """A copy with lists for tuples and arrays, and with the whole numbers that pandas has turned into floats."""
    if isinstance(value, str) or not depth:
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _as_json(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, depth - 1) for item in value]
    if is_missing(value):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_cell(value: Any) -> Any:
    return value if isinstance(value, list | dict) else "" if value is None else str(value)
