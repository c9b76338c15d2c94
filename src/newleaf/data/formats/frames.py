"""Data frames and dicts of columns. pandas, Polars and Arrow agree on what is needed, so none is imported."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from newleaf.data.formats import typed
from newleaf.data.formats.columns import is_header, names_a_field
from newleaf.data.formats.intake import Intake, Row, blaming
from newleaf.data.inputs import is_one
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

NAME = "the data frame"


def read(frame: Any, intake: Intake) -> list[Row]:
    frame = frame.collect() if hasattr(type(frame), "collect") else frame  # a lazy one
    frame = _with_index(frame, intake)
    keys = list(frame if isinstance(frame, Mapping) else getattr(frame, _names_attribute(frame)))
    header = list(map(str, keys))
    with blaming(NAME):
        if is_header(header, intake) or intake.labelled or intake.options.text_columns:
            columns = typed.columns_in(header, intake)
        elif len(header) == 1 and not is_one(frame[keys[0]]) and not _are_numbers(frame[keys[0]]):
            columns = {"text": 0}
        else:
            found = excerpt(", ".join(header))
            raise NewleafError(f"found {found}, and no column such as text. Pass the one to read, as frame['name']")
        values = _aligned([frame[keys[place]] for place in columns.values()])
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))
        metadata = getattr(frame.schema, "metadata", None) if hasattr(type(frame), "schema") else None
        return typed.read(NAME, header, columns, rows, metadata, intake)


def values_of(column: Iterable[Any]) -> list[Any]:
    """As Python's objects, with None for a missing one."""
    if hasattr(column, "isna"):  # pandas has several missing values
        return [None if missing else value for value, missing in zip(column, column.isna(), strict=True)]
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def _with_index(frame: Any, intake: Intake) -> Any:
    """pandas may hold the text or the label in its index."""
    levels = frame.index.names if hasattr(type(frame), "reset_index") else []
    wanted = [name for name in levels if isinstance(name, str) and name not in frame and names_a_field(name, intake)]
    return frame.reset_index(wanted) if wanted else frame


def _are_numbers(column: Any) -> bool:
    """A lone column of ids is not the texts."""
    values = list(column.values()) if isinstance(column, Mapping) else values_of(column)
    return bool(values) and all(isinstance(value, Real) for value in values)


def _names_attribute(frame: object) -> str:
    return "column_names" if hasattr(type(frame), "column_names") else "columns"  # Arrow's columns are the values


def _aligned(columns: list[Any]) -> list[list[Any]]:
    """A dict may be one record, or have each column by its rows' index, as pandas gives it."""
    if any(map(is_one, columns)):
        return [[value] for value in columns]
    if all(isinstance(column, Mapping) for column in columns):
        index = dict.fromkeys(row for column in columns for row in column)
        return [[column.get(row) for row in index] for column in columns]
    values = list(map(values_of, columns))
    if len({len(column) for column in values}) > 1:
        raise NewleafError("its columns differ in length")
    return values
