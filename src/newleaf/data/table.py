"""CSV and TSV. The header decides the separator: it is the one under which the columns have known names."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

from newleaf.data.lines import RowError, split_lines
from newleaf.data.text import excerpt, normalised
from newleaf.errors import NewleafError

_COLUMNS = {
    "text": ("text", "sentence", "utterance", "query", "message", "input"),
    "image": ("image", "image_path", "photo", "picture"),
    "label": ("label", "intent", "category", "class"),
    "group": ("group",),
    "reviewed": ("reviewed",),
}
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # in a file of one column, a comma is part of the text
_HEADER_WITHIN = 30
_TRUTH = {"": True, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_records(content: str, labelled: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))  # the limit on texts has a better message
    header_row, separator, header = _find_header(content, labelled)
    fields = _name_columns(header, header_row, labelled)
    reader = csv.reader(
        islice(io.StringIO(content, newline=""), header_row, None),
        delimiter=separator,
        strict=True,
        skipinitialspace=True,
    )
    while True:
        row = header_row + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise RowError(row, f"a quotation mark is unclosed or out of place ({error})") from None
        if cells is None:
            return
        if not "".join(cells).strip() or [cell.lstrip("\ufeff") for cell in cells] == header:
            continue
        if "".join(cells[len(header) :]).strip():
            cause = f"there are {len(cells)} cells under {len(header)} columns. Quote a text that holds {separator!r}"
            raise RowError(row, cause)
        record = dict(zip(fields, cells + [""] * len(fields), strict=False))
        record.pop("", None)
        yield row, _with_labels(record, row) if labelled else record


def _find_header(content: str, labelled: bool) -> tuple[int, str, list[str]]:
    needed = {"text or image": _COLUMNS["text"] + _COLUMNS["image"]}
    if labelled:
        needed["label"] = _COLUMNS["label"]
    lines = list(islice(split_lines(content), _HEADER_WITHIN))
    for row, line in enumerate(lines, 1):
        for separator in _SEPARATORS if any(mark in line for mark in _SEPARATORS) else _NO_SEPARATOR:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = set(map(normalised, cells))
            if all(map(names.intersection, needed.values())):
                return row, separator, cells
    wanted = " and ".join(f"a {field} column ({', '.join(names)})" for field, names in needed.items())
    raise RowError(1, f"found {excerpt(lines[0]) if lines else 'nothing'}, not a header with {wanted}")


def _name_columns(header: list[str], row: int, labelled: bool) -> list[str]:
    fields = [normalised(cell) for cell in header]
    for field in _COLUMNS if labelled else ["text", "image"]:
        matches = [i for i, name in enumerate(fields) if name == field] or [
            i
            for i, name in enumerate(fields)
            if name in _COLUMNS[field] and not (field == "image" and "text" in fields)
        ]
        if len(matches) > 1:
            rivals = " and ".join(repr(header[i]) for i in matches)
            raise RowError(row, f"the columns {rivals} could each be the {field}. Name just one of them {field!r}")
        if matches:
            fields[matches[0]] = field
    if labelled and "slots" in fields:
        raise NewleafError("a table cannot hold a slots column. Give examples with slots as JSON Lines")
    return fields


def _with_labels(cells: dict[str, str], row: int) -> dict[str, Any]:
    label = cells["label"].strip()
    if not label:
        raise RowError(row, 'the label is empty. For an input that fits no class, use JSON Lines and "label": null')
    reviewed = _TRUTH.get(cells.get("reviewed", "").strip().lower())
    # A table marks no slots, which is not the same as saying that there are none.
    return {**cells, "label": label, "slots": None, "group": cells.get("group", "").strip(), "reviewed": reviewed}
