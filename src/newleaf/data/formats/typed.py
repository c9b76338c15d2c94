"""What Parquet and data frames share: columns of typed values, in which every row counts."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from newleaf.data.example import place
from newleaf.data.fields import is_text
from newleaf.data.formats import table
from newleaf.data.formats.columns import find_columns, is_header, is_numbered, wanted_columns
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.labels import as_cell, is_multi_hot, marked, one_label
from newleaf.data.image import Image
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError


def columns_in(header: Sequence[str], intake: Intake) -> dict[str, int]:
    columns = find_columns(header, intake) if is_header(header, intake) or is_numbered(intake) else {}
    if columns.keys().isdisjoint(("text", "image")):
        raise NewleafError(f"found {excerpt(', '.join(header))}, not {wanted_columns(intake)}")
    return columns


def read(
    file: str,
    header: Sequence[str],
    columns: dict[str, int],
    rows: Iterable[Mapping[str, Any]],
    metadata: Mapping[bytes, bytes] | None,
    intake: Intake,
) -> list[Row]:
    """The rows of a typed table. `rows` have their values by field, and `metadata` is that of an Arrow schema."""
    names = _class_names(metadata or {})
    classes, kept = {field: names.get(header[at], {}) for field, at in columns.items()}, []
    for row, values in enumerate(rows, 1):
        try:
            cells = {field: _cell(field, value, classes[field], intake) for field, value in values.items()}
            if isinstance(cells.get("image"), bytes | dict):
                cells["image"] = _stored_image(cells["image"], place(file, row))
        except NewleafError as error:
            intake.fault(file, row, error)
            continue
        if cells.get("label", "") is None:  # its list of labels has left it out
            continue
        if any(cells.values()) or not intake.labelled:  # each row of traffic gets an answer
            kept.append((row, cells))
    return table.records(file, header, columns, kept, intake)


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Each column's class names by their numbers, which the datasets library stores in the schema's metadata."""

    def names(feature: Any) -> list[str]:
        feature = feature[0] if isinstance(feature, list) else feature  # a list of classes has had two forms
        return names(feature["feature"]) if "feature" in feature else feature.get("names", [])

    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {column: dict(enumerate(names(feature))) for column, feature in features.items()}
    except (AttributeError, LookupError, TypeError, ValueError):
        return {}


def _stored_image(given: bytes | dict[str, Any], place: str) -> Image | str:
    """The image in a cell: a file's bytes, or the datasets library's bytes and path. With no bytes, just the path."""
    content, path = (given.get("bytes"), given.get("path")) if isinstance(given, dict) else (given, None)
    if isinstance(content, bytes):
        return Image(content, f"{place} ({path})" if path else place)
    if content is None and path and isinstance(path, str):
        return path
    raise NewleafError("the image has no bytes and no path")


def _cell(field: str, value: Any, classes: dict[int, str], intake: Intake) -> Any:
    """A typed value as the string that a CSV cell would hold. An image stays, and None leaves the row out."""
    if isinstance(value, str):
        return str(value)
    if field == "image" and not isinstance(value, float | None):
        return value
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's
    if field == "label" and intake.labelled and isinstance(value, list | tuple):
        if is_multi_hot(value):
            if len(value) == len(classes) > 2:
                value = marked(value)
            elif not classes or len(value) > 2:
                return as_cell(value, intake)
        return one_label([_cell(field, item, classes, intake) for item in value], intake)
    if value is None or value != value:  # pandas writes a missing number as NaN
        return ""
    if isinstance(value, list | tuple | dict | bool):
        written = json.dumps(value, default=str)
        if not isinstance(value, bool) and (is_text(field) or (field == "label" and intake.labelled)):
            what = field if field in ("text", "label") else f"text's {field}"
            raise NewleafError(f"the {what} must be one string, not {excerpt(written)}")
        return written
    if isinstance(value, int) and classes:
        return classes.get(value, "")
    return value.decode() if isinstance(value, bytes) else str(value)
