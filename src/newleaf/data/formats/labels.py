"""Labels that need interpreting: a list of them, where an input takes one, and the words for no class."""

import json
from collections.abc import Iterable
from typing import Any

from newleaf.data.formats.intake import Intake
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

NO_LABEL = "rows with no label"
_MARKS = 0, 1, "0", "1", "0.0", "1.0"


def says_out_of_scope(label: str | None) -> bool:
    """Whether these are the words that teach asks for, which stand for the null label in a row of traffic."""
    return label is not None and label.casefold() == "out of scope"


def is_list_of_labels(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(label, str | int) for label in value)


def is_multi_hot(value: Any) -> bool:
    """Whether it may be a 0 or 1 for each class. Only the other rows can tell [0, 1] from the classes 0 and 1."""
    is_long = isinstance(value, list | tuple) and len(value) > 1
    return is_long and all(isinstance(mark, int | float | str) and mark in _MARKS for mark in value)


def marked(marks: Iterable[float | str]) -> list[int]:
    """The positions of the 1s."""
    return [place for place, mark in enumerate(marks) if float(mark)]


def as_cell(marks: Iterable[float | str], intake: Intake) -> str:
    """A multi-hot list as the text that `label_cells` settles, once it has all the rows."""
    intake.list_cells.add(cell := json.dumps([int(float(mark)) for mark in marks]))
    return cell


def has_one_label(record: dict[str, Any], intake: Intake) -> bool:
    """Put one label in the place of a record's list of them. False if the record is left out."""
    if intake.labelled and is_multi_hot(record.get("label")):
        record["label"] = as_cell(record["label"], intake)
    if not (intake.labelled and is_list_of_labels(record.get("label"))):
        return True
    record["label"] = one_label(record["label"], intake)
    return record["label"] is not None


def one_label(listed: Iterable[str | int], intake: Intake, default: str | None = None) -> str | None:
    """The row's label, or None if the row is left out, which is counted. `default` stands in for the user's choice."""
    labels, choice = list(dict.fromkeys(map(str, listed))), intake.options.several_labels or default
    if len(labels) == 1:
        return labels[0]
    if labels:
        intake.options_used.add("several_labels")
    joined = "+".join(sorted(labels))
    if not labels or choice == "skip":
        intake.passed_over["rows with several labels" if labels else NO_LABEL] += 1
        return None
    if choice == "first":
        intake.passed_over["labels after a row's first"] += len(labels) - 1
        return labels[0]
    if choice == "join":
        intake.joined_labels += 1
        return joined
    raise NewleafError(
        f"it has the labels {excerpt(', '.join(labels))}, and an input takes one. Keep one, or settle all such rows "
        "with newleaf convert DATA new.jsonl --several-labels HOW (several_labels= in read_examples): "
        f"join makes the class {excerpt(joined)}, first keeps {excerpt(labels[0])}, and skip leaves the row out"
    )
