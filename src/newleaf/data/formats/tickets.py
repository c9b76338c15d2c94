"""One empty or overlong text among many must not stop the rest."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from newleaf.data.example import place
from newleaf.data.formats.intake import Intake, PlacedError, Row
from newleaf.data.inputs import Document
from newleaf.data.text import MAX_CHARACTERS, is_blank

_STOOD_IN = "Rows with an empty text, read by the ticket's other field"
_LEFT_OUT = "Rows with no text, left out"
CUT = f"Texts of over {MAX_CHARACTERS:,} characters, read by their start"


def readable(rows: Iterable[Row], intake: Intake) -> list[Row]:
    """Read a ticket with no body by its title, and an overlong one by its start. Traffic keeps its empty rows."""
    kept, changed = [], defaultdict(list)
    for row in rows:
        record = row.record
        if "text" in record and not record.get("image"):
            if _is_empty(record["text"]) and isinstance(other := record.get("other_text"), str) and not is_blank(other):
                record.update(text=other, slots=None)
                changed[_STOOD_IN].append(row)
            if _is_empty(record["text"]) and intake.labelled:
                changed[_LEFT_OUT].append(row)
                continue
            if not isinstance(record["text"], str):
                record["text"] = "" if _is_empty(record["text"]) else record["text"]
            elif len(record["text"]) > MAX_CHARACTERS:
                _cut(record)
                changed[CUT].append(row)
        kept.append(row)
    if not kept and (empty := changed.get(_LEFT_OUT)):
        raise PlacedError(empty[0].file, empty[0].row, "the text is empty, and no other row has one")
    for what, concerned in changed.items():
        intake.notes.append(f"{what}: {len(concerned):,}. The first is {place(concerned[0].file, concerned[0].row)}.")
    return kept


def _is_empty(text: object) -> bool:
    return is_blank(text) if isinstance(text, str) else text is None or (isinstance(text, float) and text != text)


def _cut(record: dict[str, Any]) -> None:
    text, slots = record["text"], record.get("slots")
    start = text.lstrip()[:MAX_CHARACTERS] if not slots else text[:MAX_CHARACTERS]
    record["text"] = Document.named(start, text.name) if isinstance(text, Document) else start
    if isinstance(slots, list):
        record["slots"] = [slot for slot in slots if not _ends_past_the_limit(slot)]


def _ends_past_the_limit(slot: object) -> bool:
    return isinstance(slot, dict) and isinstance(slot.get("end"), int) and slot["end"] > MAX_CHARACTERS
