"""JSON records under the usual names, one a line or in a list. JSON Lines is the native format."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, count, product
from typing import Any

from newleaf.data.archive import File
from newleaf.data.decoding import split_lines
from newleaf.data.fields import Ticket
from newleaf.data.formats import labelling, markup
from newleaf.data.formats.columns import (
    MARKS,
    find_columns,
    find_ticket,
    has_title,
    is_header,
    is_massive,
    is_rejected,
    unrelated_fields,
    unused,
    wanted_columns,
)
from newleaf.data.formats.intake import Intake, Row, rows_from
from newleaf.data.formats.json_text import RepeatedKeyError, decoder, well_formed
from newleaf.data.formats.labels import has_one_label
from newleaf.data.formats.tickets import note_fields
from newleaf.data.text import excerpt, listing
from newleaf.errors import NewleafError

TOO_DEEP = "is nested too deeply or holds too long a number"
_SLOT_NAMES = "name", "entity", "label", "type", "slot"
_FOREIGN_NAMES = frozenset(_SLOT_NAMES[1:])
_LINES_AT_ONCE = 500  # an odd line slows only these


@dataclass(frozen=True)
class _Layout:
    """How to read the records that have the same keys."""

    keys: dict[str, str]  # by the field that each holds
    ticket: Ticket
    is_joined: bool
    is_renamed: bool
    is_massive: bool
    slots_key: str | None
    is_unmarked: bool  # it has no slots, and only the native form says by its silence that there are none

    def native(self, item: dict[str, Any], intake: Intake) -> dict[str, Any]:
        record = {field: item[key] for field, key in self.keys.items()} if self.is_renamed else item
        if self.is_massive and isinstance(record["text"], str):
            record["text"], record["slots"] = markup.parse_massive(record["text"])
        elif self.slots_key and (self.slots_key != "slots" or (record["slots"] and _are_foreign(record["slots"]))):
            record["slots"] = foreign_slots(record["slots"], record.get("text"), intake)
        elif self.is_unmarked:
            record["slots"] = None
        return self.ticket.join(record) if self.is_joined else record


def read_lines(file: File, intake: Intake) -> Iterator[Row]:
    return read(file.name, parsed_lines(file.name, intake.text(file), intake), intake)


def parsed_lines(file: str, content: str, intake: Intake) -> list[tuple[int, Any]]:
    lines, items = split_lines(content), list[tuple[int, Any]]()
    rows = list(compress(count(1), filled := list(map(str.strip, lines))))
    lines = list(compress(lines, filled))
    for start in range(0, len(rows), _LINES_AT_ONCE):
        numbers, texts = rows[start : start + _LINES_AT_ONCE], lines[start : start + _LINES_AT_ONCE]
        values = well_formed(texts)
        items += (
            zip(numbers, values, strict=True)
            if values
            else _each_parsed(file, zip(numbers, texts, strict=True), intake)
        )
    return items


def _each_parsed(file: str, lines: Iterable[tuple[int, str]], intake: Intake) -> Iterator[tuple[int, Any]]:
    decode = decoder(intake).decode
    for row, line in lines:
        try:
            yield row, decode(line)
        except json.JSONDecodeError as error:
            intake.fault(file, row, f"this is not a line of JSON ({error.msg}: column {error.colno})")
        except RepeatedKeyError as error:
            intake.fault(file, row, error)
        except (RecursionError, ValueError):
            intake.fault(file, row, f"this line of JSON {TOO_DEEP}")


def read(file: str, items: list[tuple[int, Any]], intake: Intake) -> Iterator[Row]:
    """The rows of a file whose values are `items`, each with its row number. The values may be changed in place."""
    tools = (labelling.tool_of(item, intake) for _, item in items[: labelling.SAMPLE])
    tool = next(filter(None, tools), None)
    return labelling.read(tool, file, items, intake) if tool else iter(_read_plain(file, items, intake))


def _read_plain(file: str, items: list[tuple[int, Any]], intake: Intake) -> list[Row]:
    layouts: dict[tuple[str, ...], _Layout] = {}
    others: dict[str, None] = {}
    numbers, records, has_lists = [], [], False
    for row, item in _with_bodies(items, intake):
        try:
            if not isinstance(item, dict):
                if intake.labelled or not isinstance(item, str):
                    raise NewleafError('each must be one object, like {"text": "hello", "label": "greet"}')
                item = {"text": item}
            if not (layout := layouts.get(keys := tuple(item))):
                layout = layouts[keys] = _layout_of(keys, others, intake)
            records.append(record := layout.native(item, intake))
        except NewleafError as error:
            intake.fault(file, row, error)
        else:
            numbers.append(row)
            has_lists |= type(record.get("label")) is list
    rows = rows_from(file, numbers, records)
    if marks := {(f, key) for layout in layouts.values() for f, key in layout.keys.items() if f in MARKS}:
        rows = _without_rejected(rows, sorted(marks), others, intake)
    note_fields(file, [layout.ticket for layout in layouts.values()], intake)
    note_unused(file, list(others), intake)
    return _with_one_label(rows, intake) if has_lists else rows


def _layout_of(keys: tuple[str, ...], others: dict[str, None], intake: Intake) -> _Layout:
    """Work out how to read records with these keys. The keys that are not read are added to `others`."""
    if not is_header(keys, intake):
        raise NewleafError(f"found only {excerpt(', '.join(keys))}, not {wanted_columns(intake)}")
    columns, ticket = find_columns(keys, intake), find_ticket(keys, intake.options)
    others.update(dict.fromkeys(unused(keys, columns)))
    fields = {field: keys[place] for field, place in columns.items()}
    text, label = fields.get("text", ""), fields.get("label", "")
    return _Layout(
        fields,
        ticket,
        is_joined=len(ticket.names) > 1,
        is_renamed=fields != {key: key for key in keys},
        is_massive=is_massive(text),
        slots_key=fields.get("slots"),
        is_unmarked="slots" not in fields and (text.lower(), label.lower()) != ("text", "label"),
    )


def _without_rejected(
    rows: list[Row], marks: Iterable[tuple[str, str]], others: dict[str, None], intake: Intake
) -> list[Row]:
    """Leave out the rows whose label an annotator turned down.

    `marks` are the fields of MARKS, with their keys. A key that means something else is added to `others`.
    """
    unrelated = unrelated_fields([row.record for row in rows])
    for row, field in product(rows, unrelated):
        row.record.pop(field, None)
    kept = [row for row in rows if not is_rejected(row.record, intake)]
    for field, key in marks:
        if field in unrelated:
            others[key] = None
        elif field == "answer" and len(kept) < len(rows):
            others.pop(key, None)
    return kept


def _with_one_label(rows: list[Row], intake: Intake) -> list[Row]:
    kept = []
    for row in rows:
        try:
            kept += [row] * has_one_label(row.record, intake)
        except NewleafError as error:
            intake.fault(row.file, row.row, error)
    return kept


def _with_bodies(items: list[tuple[int, Any]], intake: Intake) -> list[tuple[int, Any]]:
    """Give an empty body to the tickets that have only a title, since some exports leave out its key."""
    layouts = dict.fromkeys([tuple(item) for _, item in items if isinstance(item, dict)])
    whole = next((keys for keys in layouts if is_header(keys, intake)), None)
    lacking = {keys for keys in layouts if has_title(keys, intake.options.fields) and not is_header(keys, intake)}
    if not (whole and lacking) or "text" not in (columns := find_columns(whole, intake)):
        return items
    body = {whole[columns["text"]]: None}
    return [(row, body | item if isinstance(item, dict) and tuple(item) in lacking else item) for row, item in items]


def note_unused(file: str, names: list[str], intake: Intake) -> None:
    if names and intake.labelled:
        intake.notes.append(f"{file}: newleaf does not use {listing(list(map(excerpt, names)), 20)}.")


def foreign_slots(listed: Any, text: Any, intake: Intake, *, keep_values: bool = False) -> list[dict[str, Any]] | None:
    """Native slots from objects with a start and an end, or spaCy's triples. Anything else gives None: not marked."""
    slots = []
    for item in listed if isinstance(listed, list) else [listed] * (listed is not None):
        if isinstance(item, list) and len(item) == 3:
            item = dict(zip(("start", "end", "name"), item, strict=True))
        if not (isinstance(item, dict) and {"start", "end"} <= item.keys()):
            intake.passed_over["slots that give no start and end"] += 1
            return None
        name, start, end = next((item[key] for key in _SLOT_NAMES if key in item), None), item["start"], item["end"]
        marks = isinstance(text, str) and type(start) is type(end) is int and not (keep_values and "name" in item)
        slots.append(markup.slot_record(item, name, start, end, text[start:end] if marks else None))
    return None if listed is None else slots


def _are_foreign(slots: Any) -> bool:
    """Whether the slots are in another tool's form, to judge by the first."""
    first = slots[0] if isinstance(slots, list) else None
    return not _FOREIGN_NAMES.isdisjoint(first) if isinstance(first, dict) else isinstance(first, list)
