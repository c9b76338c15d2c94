"""What CSV, Excel and Parquet share: cells under a header, to records and back."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from newleaf.data.example import Example
from newleaf.data.formats import annotated, labelling, markup
from newleaf.data.formats.columns import (
    MARKS,
    TRUTH,
    find_columns,
    find_ticket,
    is_massive,
    is_numbered,
    is_rejected,
    unrelated_fields,
    unused,
)
from newleaf.data.formats.columns import is_header as has_usual_names
from newleaf.data.formats.intake import Intake, Row, rows_from
from newleaf.data.formats.labels import says_out_of_scope
from newleaf.data.formats.records import foreign_slots, note_unused
from newleaf.data.formats.tickets import note_fields
from newleaf.data.inputs import checked_text
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError, RowError

HEADER_WITHIN = 30  # rows


def read(
    file: str, header_row: int, header: Sequence[str], rows: Iterable[tuple[int, Sequence[str]]], intake: Intake
) -> Iterator[Row]:
    """The rows of a table that people lay out, which may have a title, blank rows and a repeated header."""
    tool = None if is_numbered(intake) else labelling.tool_of_table(header)
    columns = {} if tool else columns_under(header_row, header, intake)
    if not header_row and is_numbered(intake):
        intake.notes.append(f"{file}: the columns were given by number, so the first row is read as an example too.")
    intake.passed_over["rows above the header"] += max(header_row - 1, 0)
    filled, width, names = [], len(header), [name.strip().lower() for name in header]
    for row, cells in rows:
        if not "".join(cells).strip():
            continue
        if _bare(cells[0]) == names[0] and list(map(_bare, cells[:width])) == names:
            intake.passed_over["repeated headers"] += 1
        elif len(cells) > width and "".join(cells[width:]).strip():
            cause = f"there are {len(cells)} cells under {width} columns. Quote a text that holds the separator"
            intake.fault(file, row, cause)
        else:
            filled.append((row, cells if len(cells) >= width else [*cells, *[""] * (width - len(cells))]))
    if tool == "doccano" and annotated.slot_names([cells[1] for _, cells in filled]):  # a person has added markup
        tool, columns = None, columns_under(header_row, header, intake)
    if tool:
        columns = {name.strip(): at for at, name in enumerate(header) if name.strip()}
    named: list[tuple[int, dict[str, Any]]] = [(row, {}) for row, _ in filled]
    for field, at in columns.items():
        for (_, record), (_, cells) in zip(named, filled, strict=True):
            record[field] = cells[at]
    if tool:
        return labelling.read(tool, file, named, intake)
    return iter(records(file, header, columns, named, intake, has_names=bool(header_row)))


def is_header(cells: Sequence[str], intake: Intake) -> bool:
    return has_usual_names(cells, intake) or bool(labelling.tool_of_table(cells))


def columns_under(header_row: int, header: Sequence[str], intake: Intake) -> dict[str, int]:
    try:
        return find_columns(header, intake)
    except NewleafError as error:
        raise RowError(header_row, str(error)) from None


def records(
    file: str,
    header: Sequence[str],
    columns: dict[str, int],
    rows: Sequence[tuple[int, dict[str, Any]]],
    intake: Intake,
    *,
    has_names: bool = True,
) -> list[Row]:
    """Turn each row's cells, keyed by field, into its record in place. All cells but an image are strings."""
    if columns.keys() & MARKS and (unrelated := unrelated_fields([cells for _, cells in rows])):
        columns = {field: place for field, place in columns.items() if field not in unrelated}
        rows = [(row, {field: cells[field] for field in columns}) for row, cells in rows]
    kept = [(row, cells) for row, cells in rows if not is_rejected(cells, intake)] if "answer" in columns else rows
    verdicts = header[columns["answer"]].strip() if len(kept) < len(rows) else None
    if "traffic" in columns:
        kept = [(row, cells) for row, cells in kept if not _is_unanswered(cells, intake)]
    ticket = find_ticket(header, intake.options)
    note_fields(file, [ticket], intake, has_names=has_names)
    note_unused(
        file,
        [name for name in unused(header, columns) if name not in (verdicts, *["guess"] * ("traffic" in columns))],
        intake,
    )
    massive, is_joined = "text" in columns and is_massive(header[columns["text"]]), len(ticket.names) > 1
    to_parse = [_text_to_parse(ticket.join(cells) if is_joined else cells) for _, cells in kept]
    names = set() if massive else annotated.slot_names(to_parse)
    numbers, parsed, inline = [], [], set[str]()
    for (row, record), text in zip(kept, to_parse, strict=True):
        try:
            _interpret(record, intake)
            record = ticket.join(record) if is_joined else record
            if text:
                record["text"], slots = markup.parse_massive(text) if massive else markup.parse(text, names)
                record |= {"slots": slots} if slots else {}
                inline.update([str(slot["name"]) for slot in slots])
        except NewleafError as error:
            intake.fault(file, row, error)
        else:
            numbers.append(row)
            parsed.append(record)
    if intake.labelled and not massive:
        as_typed = () if names else ((row, text) for (row, _), text in zip(kept, to_parse, strict=True) if text)
        _note_markup(file, inline, as_typed, intake)
    for record in parsed:
        # A table that marks no slots is not saying that there are none.
        record.setdefault("slots", [] if inline else None)
    return rows_from(file, numbers, parsed)


def cells_of(examples: Sequence[Example], images: Sequence[str | None]) -> list[list[str]]:
    """The header, and a row for each example. `images` are their paths."""
    marked = [_marked(example) for example in examples]
    names = annotated.slot_names([text if cell is None else "" for text, cell in marked])
    for index, (example, (text, cell)) in enumerate(zip(examples, marked, strict=True)):
        if example.slots and cell is None and markup.parse(text, names)[0] != example.text:
            marked[index] = example.text, _slots_cell(example)  # the table would not show that it is annotated
    inline = any(example.slots and cell is None for example, (_, cell) in zip(examples, marked, strict=True))
    any_slots = any(example.slots or example.suggested_slots for example in examples)
    implied = () if inline else None
    columns = {
        "text": [text for text, _ in marked],
        "image": [image or "" for image in images],
        "label": [example.label or "" for example in examples],
        "slots": [
            cell or (_slots_cell(e) if any_slots and not e.slots and e.slots != implied else "")
            for e, (_, cell) in zip(examples, marked, strict=True)
        ],
        "group": [example.group or "" for example in examples],
        "reviewed": ["" if example.reviewed else "false" for example in examples],
        "traffic": ["true" if example.traffic else "" for example in examples],
        "out_of_scope": ["true" if example.label is None else "" for example in examples],
    }
    needed = {"label", "image" if any(images) else "text"}
    kept = {name: cells for name, cells in columns.items() if name in needed or any(cells)}
    return [list(kept), *map(list, zip(*kept.values(), strict=True))]


def _text_to_parse(cells: dict[str, Any]) -> str:
    """The text if it may hold markup. Traffic has none, and a text that lists its slots is just as it stands."""
    if "[" not in (text := cells.get("text", "")) or "label" not in cells or cells.get("slots", "").strip():
        return ""
    return "" if TRUTH.get(cells.get("traffic", "").strip().lower()) else text


def _note_markup(file: str, inline: set[str], as_typed: Iterable[tuple[int, str]], intake: Intake) -> None:
    if inline:
        intake.notes.append(f"{file}: read the markup of {excerpt(', '.join(sorted(inline)))} as slots.")
    elif row := next((row for row, text in as_typed if annotated.could_be_slot(text)), None):
        intake.notes.append(
            f"{file}: the table does not look annotated, so the brackets in row {row} are read as text. "
            'If they mark a slot, write it like [Paris]{"entity": "city"}.'
        )


def _interpret(record: dict[str, Any], intake: Intake) -> None:
    """Replace the cells of the slots, the label and the true-or-false columns with the values that they mean."""
    if "slots" in record and (listed := record.pop("slots").strip()):
        record["slots"] = _listed_slots(listed, record.get("text", ""), intake)
    if not intake.labelled:
        return
    label = record.get("label", "").strip()
    out_of_scope = "out_of_scope" in record and _truth(record, "out_of_scope", False)
    if label and out_of_scope:
        raise NewleafError("it has a label, and is out_of_scope too. Empty one of the two")
    if not label and not out_of_scope:
        raise NewleafError("the label is empty. For an input that fits no class, write true in a column out_of_scope")
    if "group" in record:
        record["group"] = record["group"].strip()
    if "reviewed" in record:
        record["reviewed"] = _truth(record, "reviewed", True)
    if "traffic" in record:
        record["traffic"] = _truth(record, "traffic", False)
    record["label"] = None if record.get("traffic") and says_out_of_scope(label) else label or None


def _is_unanswered(cells: dict[str, Any], intake: Intake) -> bool:
    """Whether it is a row of traffic that nobody has labelled yet, as on a sheet from teach. If so, it is counted."""
    label, out_of_scope, traffic = (
        cells.get(field, "").strip().lower() for field in ("label", "out_of_scope", "traffic")
    )
    if unanswered := bool(
        intake.labelled and TRUTH.get(traffic) and not label and not TRUTH.get(out_of_scope, out_of_scope)
    ):
        intake.passed_over["rows of traffic with no label"] += 1
    return unanswered


def _listed_slots(cell: str, text: str, intake: Intake) -> Any:
    try:
        listed = json.loads(cell)
    except (ValueError, RecursionError):
        listed = cell
    return foreign_slots(listed, text, intake, keep_values=True)


def _bare(cell: str) -> str:
    """A cell in the form that is compared with the header, which joined files repeat in any case or behind a BOM."""
    return cell.strip('\ufeff" ').lower()


def _truth(cells: dict[str, Any], field: str, default: bool) -> bool:
    if (cell := cells.get(field, "").strip().lower()) and cell not in TRUTH:
        raise NewleafError(f"{field} must be true or false, not {excerpt(cell)}")
    return TRUTH.get(cell, default)


def _marked(example: Example) -> tuple[str, str | None]:
    """The text cell and, where markup would not read back the same, the slots cell."""
    if example.suggested_slots:  # markup would make them a person's
        return example.text, _slots_cell(example)
    if not example.slots and "[" not in example.text:
        return example.text, None
    if example.traffic:  # which is never read as markup
        return example.text, _slots_cell(example)
    marked, _ = markup.write(example)
    try:
        names = {match["name"] for match in markup.IN_TABLE.finditer(marked)}
        text, slots = markup.parse(marked, names)
        if text == example.text and slots == (example.slot_records or []):
            return checked_text(marked), None
    except NewleafError:
        pass
    return example.text, _slots_cell(example)


def _slots_cell(example: Example) -> str:
    return json.dumps(example.slot_records, ensure_ascii=False)
