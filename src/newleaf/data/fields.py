"""A ticket is an input of several fields, such as a subject and a body. Once they are joined, it is a text like any."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from newleaf.data.example import whole_offset
from newleaf.data.text import excerpt, is_blank
from newleaf.errors import NewleafError

SEPARATOR = "\n\n"  # between the fields of a joined text
_LINE_BREAK = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def joined(fields: Sequence[str]) -> str:
    """The fields that are not blank, as one text. The first of several is the title, and becomes one line."""
    if len(fields) == 1:
        return fields[0]
    title = _LINE_BREAK.sub(" ", fields[0])  # of the same length, so that offsets hold
    return SEPARATOR.join(field for field in (title, *fields[1:]) if not is_blank(field))


def is_missing(value: object) -> bool:
    """Whether a value is None, or one of pandas' missing values: NaN, NA or NaT."""
    if isinstance(value, str):
        return False
    return (
        value is None or (isinstance(value, Real) and value != value) or type(value).__name__ in ("NAType", "NaTType")
    )


def is_text(key: str) -> bool:
    """Whether a row has a part of its text under this key."""
    return key == "text" or key.startswith("field ")


@dataclass(frozen=True)
class Ticket:
    """The columns that make up a row's text, in the order in which they are joined. Most often there is only one."""

    names: tuple[str, ...] = ()
    places: tuple[int | None, ...] = ()  # None for a column that is expected, and not there
    body: int = 0  # which of them the offsets of a row's slots count in

    @cached_property
    def columns(self) -> dict[str, int]:
        """The place of each column that is there, by the key that its value has in a row."""
        return {key: place for key, place in zip(self._keys, self.places, strict=True) if place is not None}

    @cached_property
    def missing(self) -> list[str]:
        return [name for name, place in zip(self.names, self.places, strict=True) if place is None]

    def join(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row with all its fields in "text", and its slots moved so that they mark the same words."""
        if len(self.names) < 2 or row.get("image"):
            return row
        starts, fields = zip(*self.parts(row), strict=True)
        row = {key: value for key, value in row.items() if key not in self.columns} | {"text": joined(fields)}
        if isinstance(row.get("slots"), list):
            row["slots"] = [_moved(slot, starts[self.body]) for slot in row["slots"]]
        return row

    def parts(self, row: Mapping[str, Any]) -> list[tuple[int, str]]:
        """Where each of the row's fields starts in the joined text, and the field."""
        parts, start = [], 0
        for name, key in zip(self.names, self._keys, strict=True):
            parts.append((start, field := _as_text(name, row.get(key))))
            start += 0 if is_blank(field) else len(field) + len(SEPARATOR)
        return parts

    def text_in(self, record: Mapping[Any, Any], keys: Sequence[Any]) -> Any:
        """The text of a record whose keys are `keys`. A lone column's value is returned without a check of its type."""
        return self.join({key: record.get(keys[place]) for key, place in self.columns.items()})["text"]

    @cached_property
    def _keys(self) -> list[str]:
        return ["text" if index == self.body else f"field {index + 1}" for index in range(len(self.names))]


def _as_text(name: str, value: object) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, str | int | float):  # a title may well be 404
        raise NewleafError(f"{excerpt(name)} must be one string, not {excerpt(json.dumps(value, default=repr))}")
    return str(value)


def _moved(slot: Any, shift: int) -> Any:
    """A slot's record with its offsets shifted. A faulty one stays as it is, for `Example` to refuse."""
    if not isinstance(slot, Mapping):
        return slot
    start, end = whole_offset(slot.get("start")), whole_offset(slot.get("end"))
    return (
        {**slot, "start": start + shift, "end": end + shift} if type(start) is type(end) is int and start >= 0 else slot
    )
