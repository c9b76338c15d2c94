"""Data frames, data sets and dicts of columns. Their libraries agree on what is needed, so none is imported."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from numbers import Real
from typing import Any

from newleaf.data.fields import is_text
from newleaf.data.formats import hugging_face, typed
from newleaf.data.formats.columns import has_input, is_header, names_a_field
from newleaf.data.formats.intake import ALL, ONE, SPLITS, Intake, Row, blaming, default_split, rows_from
from newleaf.data.formats.labelling import loaded
from newleaf.data.inputs import AS_PILLOW, is_frame, is_one
from newleaf.data.text import excerpt, listing
from newleaf.errors import NewleafError

NAME = "the data frame"
_AS_FRAME = (
    "To join several columns, pass a data frame. "
    'A step of scikit-learn gives one after .set_output(transform="pandas"), '
    "and a ColumnTransformer keeps the columns' names with verbose_feature_names_out=False"
)


def read(frame: Any, intake: Intake, usual_split: str = ONE) -> list[Row]:
    """The rows of a frame. Of a dict of frames, they are those of `usual_split` unless the options name another."""
    if not _has_splits(frame):
        return _rows(frame, NAME, intake)
    chosen = _chosen_splits(list(frame), usual_split, intake)
    return [row for split in chosen for row in _rows(frame[split], f"the split {split}", intake)]


def values_of(column: Any) -> list[Any]:
    """A column's values as Python's objects, with None for a missing one."""
    if hasattr(column, "isna"):  # pandas has several missing values
        return [None if missing else value for value, missing in zip(column, column.isna(), strict=True)]
    if getattr(column, "ndim", 1) > 1:
        if column.shape[1:] != (1,):
            is_table = column.ndim == 2 and getattr(column.dtype, "kind", "") in ("O", "U", "T")
            raise NewleafError(
                f"an array of inputs has one column, and this one has the shape {tuple(column.shape)}. "
                + (_AS_FRAME if is_table else AS_PILLOW)
            )
        column = column[:, 0]
    method = next((name for name in ("to_pylist", "to_list", "tolist") if hasattr(column, name)), None)
    return getattr(column, method)() if method else list(column)


def inputs_in(column: Any, intake: Intake) -> list[Row]:
    """A row for each value of a column. Numbers and dates become texts, unless the column looks like one of ids."""
    values = values_of(column)
    if any(issubclass(kind, Real | date) for kind in set(map(type, values))) and (
        has_input([str(getattr(column, "name", ""))], intake.options) or not _are_numbers(values)
    ):
        values = [str(value) if isinstance(value, Real | date) and value == value else value for value in values]
    return rows_from(NAME, range(1, len(values) + 1), [{"text": value} for value in values])


def _rows(frame: Any, name: str, intake: Intake) -> list[Row]:
    frame = frame.collect() if hasattr(type(frame), "collect") else frame  # a lazy one
    frame = _with_index(frame, intake)
    keys = _keys(frame)
    header = list(map(str, keys))
    with blaming(name):
        if not loaded.TELLING.isdisjoint(header):
            exported = loaded.rows_in_frame(name, header, _columns(frame, keys), intake)
            if exported is not None:
                return exported
        is_named = is_header(header, intake) or intake.labelled or intake.options.text_columns
        columns = _places(header, intake) if is_named else {"text": 0}
        values = _columns(frame, [keys[place] for place in columns.values()]) if is_named or len(keys) == 1 else []
        if not is_named and not (values and not _are_numbers(values[0])):
            found = excerpt(", ".join(header))
            raise NewleafError(f"found {found}, and no column such as text. Pass the one to read, as frame['name']")
        values = [
            column if is_text(field) else list(map(_whole, column))
            for field, column in zip(columns, values, strict=True)
        ]
        if (
            intake.labelled
            and "label" in columns
            and hugging_face.has_lost_names(frame, values[[*columns].index("label")])
        ):
            intake.notes.append(
                f"{name}: the labels are numbers, and the data set has no features to name them. An IterableDataset "
                "loses the names of a ClassLabel in map(), unless you pass it features=data_set.features."
            )
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))
        return typed.read(name, header, columns, rows, _metadata(frame), intake)


def _places(header: list[str], intake: Intake) -> dict[str, int]:
    """The place of each field's column. An error names the options as Python does, since a frame comes from there."""
    try:
        return typed.columns_in(header, intake)
    except NewleafError as error:
        raise NewleafError(re.sub("--(text|label)-column", r"\1_column=", str(error))) from None


def _has_splits(frame: Any) -> bool:
    parts = frame.values() if isinstance(frame, Mapping) else ()
    return bool(parts) and all(is_frame(part) and not isinstance(part, Mapping) for part in parts)


def _chosen_splits(names: list[Any], usual_split: str, intake: Intake) -> list[Any]:
    """The names of the splits to read. They are chosen before any is read, since a test split often has no labels."""
    marks = {name: SPLITS.get(plain := str(name).lower(), plain) for name in names}
    asked = (intake.options.split or "").lower()
    wanted = SPLITS.get(asked, asked) or default_split(usual_split, marks.values())
    chosen = [name for name in names if wanted in (ALL, marks[name]) or (len(names) == 1 and not asked)]
    held = listing(list(map(str, names)))
    if not chosen:
        raise NewleafError(f"The data has the splits {held}. Pass the one to read, as data[{names[0]!r}].")
    intake.notes.append(f"The data has the splits {held}. Read {listing(list(map(str, chosen)))}.")
    return chosen


def _with_index(frame: Any, intake: Intake) -> Any:
    """The frame with any text or label that pandas holds in its index moved into a column."""
    levels = frame.index.names if hasattr(type(frame), "reset_index") else []
    wanted = [name for name in levels if isinstance(name, str) and name not in frame and names_a_field(name, intake)]
    return frame.reset_index(wanted) if wanted else frame


def _keys(frame: Any) -> list[Any]:
    if hugging_face.is_data_set(frame):
        return hugging_face.column_names(frame)
    if isinstance(frame, Mapping):
        return list(frame)
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)  # Arrow's are the values


def _columns(frame: Any, keys: list[Any]) -> list[list[Any]]:
    if hugging_face.is_data_set(frame):
        return hugging_face.columns_of(frame, keys)
    return _aligned([frame[key] for key in keys])


def _metadata(frame: Any) -> Any:
    if hugging_face.is_data_set(frame):
        return hugging_face.metadata_of(frame)
    return getattr(frame.schema, "metadata", None) if hasattr(type(frame), "schema") else None


def _are_numbers(values: Iterable[Any]) -> bool:
    """Whether all the values that are present are numbers, as in a column of ids."""
    present = [value for value in values if value is not None and value == value]
    return bool(present) and all(isinstance(value, Real) for value in present)


def _whole(value: Any) -> Any:
    """Turn 7.0 back into 7, since one missing value makes floats of a column of whole numbers."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _aligned(columns: list[Any]) -> list[list[Any]]:
    """The columns as lists of one length. A dict may be one record, or hold each column by pandas' row index."""
    if any(map(is_one, columns)):
        return [[value] for value in columns]
    if all(isinstance(column, Mapping) for column in columns):
        index = dict.fromkeys(row for column in columns for row in column)
        return [[column.get(row) for row in index] for column in columns]
    values = list(map(values_of, columns))
    if len({len(column) for column in values}) > 1:
        raise NewleafError("its columns differ in length")
    return values
