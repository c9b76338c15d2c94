"""Notes on tickets: which columns were joined, and the empty or overlong texts, which must not stop the rest."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from newleaf.data.example import place
from newleaf.data.fields import Ticket, is_missing
from newleaf.data.formats.intake import Intake, PlacedError, ReadOptions, Row
from newleaf.data.inputs import Document
from newleaf.data.text import MAX_CHARACTERS, excerpt, is_blank

_LEFT_OUT = "Rows with no text, left out"
CUT = f"Texts of over {MAX_CHARACTERS:,} characters, read by their start"


def note_fields(source: str, tickets: Iterable[Ticket], intake: Intake, *, has_names: bool = True) -> None:
    """Say which columns were joined, and keep their names for the model. Of several layouts, the fullest counts."""
    ticket, options = max(tickets, key=lambda layout: len(layout.columns), default=Ticket()), intake.options
    if len(ticket.names) < 2:
        return
    intake.notes.append(f"{source}: {fields_in_words(ticket, options)}")
    if has_names and not ticket.missing and (options.text_columns or not options.fields):
        intake.fields = intake.fields or ticket.names


def fields_in_words(ticket: Ticket, options: ReadOptions) -> str:
    read = " and ".join(excerpt(name) for name in ticket.names if name not in ticket.missing)
    if ticket.missing:
        return f"there is no {' or '.join(map(excerpt, ticket.missing))}, so the text is only {read}."
    advice = "" if options.text_columns or options.fields else " To read only one, name it with --text-column."
    return f"read {read} as one text.{advice}"


def readable(rows: Iterable[Row], intake: Intake) -> list[Row]:
    """Leave out a row with no text, and read an overlong one by its start. Traffic keeps its empty rows."""
    kept, changed = [], defaultdict(list)
    for row in rows:
        record = row.record
        if "text" in record and not record.get("image"):
            is_string = isinstance(text := record["text"], str)
            if intake.labelled and (is_blank(text) if is_string else is_missing(text)):
                changed[_LEFT_OUT].append(row)
                continue
            if not is_string:
                record["text"] = "" if is_missing(text) else text
            elif len(text) > MAX_CHARACTERS:
                _cut(record)
                changed[CUT].append(row)
        kept.append(row)
    if not kept and (empty := changed.get(_LEFT_OUT)):
        raise PlacedError(empty[0].file, empty[0].row, "the text is empty, and no other row has one")
    for what, concerned in changed.items():
        intake.notes.append(f"{what}: {len(concerned):,}. The first is {place(concerned[0].file, concerned[0].row)}.")
    return kept


def _cut(record: dict[str, Any]) -> None:
    text, slots = record["text"], record.get("slots")
    start = text.lstrip()[:MAX_CHARACTERS] if not slots else text[:MAX_CHARACTERS]
    record["text"] = Document.named(start, text.name) if isinstance(text, Document) else start
    if isinstance(slots, list):
        record["slots"] = [slot for slot in slots if not _ends_past_the_limit(slot)]


def _ends_past_the_limit(slot: object) -> bool:
    return isinstance(slot, dict) and isinstance(slot.get("end"), int) and slot["end"] > MAX_CHARACTERS
