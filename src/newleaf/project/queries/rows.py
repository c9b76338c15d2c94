"""An input as the page shows it."""

from collections.abc import Sequence
from typing import Any

from newleaf.data import Image, Input
from newleaf.data.inputs import name_of, text_of
from newleaf.data.text import shortened
from newleaf.model import Model
from newleaf.project.inbox.suggest import suggested
from newleaf.store import inputs

Row = dict[str, Any]
_SHOWN_CHARACTERS = 2000
_SUGGESTED_CHARACTERS = 20_000  # of a list's rows in all, whose slots the model suggests


def row_of(given: Input) -> Row:
    text = text_of(given)
    return {
        "id": inputs.id_of(given),
        "name": shortened(name_of(given)),
        "text": text[:_SHOWN_CHARACTERS],
        "is_cut": len(text) > _SHOWN_CHARACTERS,
        "image": given.digest if isinstance(given, Image) else None,
        "slots": None,
    }


def suggest_slots(rows: Sequence[Row], model: Model) -> None:
    """Add the model's slots to the first rows that nobody has marked."""
    if model.finds_slots:
        budget = _SUGGESTED_CHARACTERS
        unmarked = [row for row in rows if row["slots"] is None and (budget := budget - len(row["text"])) > 0]
        for row, answer in zip(unmarked, model.predict([row["text"] for row in unmarked]), strict=True):
            row["suggested"] = suggested(answer)
