"""doccano's exports. Those of one project may be a file for each annotator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import regex

from newleaf.data.formats.export import from_utf16
from newleaf.data.formats.intake import Intake
from newleaf.data.formats.labelling.spans import spans_in
from newleaf.data.formats.labelling.tasks import Annotation, Span, Task, each_read, takes_own_label, without
from newleaf.data.formats.labels import is_list_of_labels
from newleaf.errors import NewleafError

_LABELS = "label", "labels", "cats"
_INPUTS = {"data": "text", "filename": "image"}
_WORD_START, _WORD_END = regex.compile(r"(?<!\w)\S"), regex.compile(r"(?<=\S)(?!\w)")


def tasks_in(file: str, items: Sequence[tuple[int, Any]], intake: Intake) -> Iterator[Task]:
    cells = (item.get("label") for _, item in items if isinstance(item, dict))
    label_cells = {cell.strip() for cell in cells if isinstance(cell, str)}
    tasks = list(each_read(file, items, partial(_task, label_cells, takes_own_label(_LABELS, intake), intake), intake))
    readings = [_readings(task) for task in tasks]
    totals = [sum(fits) for fits in zip(*([fit for fit, _ in by_unit] for by_unit in readings if by_unit), strict=True)]
    for task, by_unit in zip(tasks, readings, strict=True):
        if by_unit:
            best = max(range(len(by_unit)), key=lambda unit: (by_unit[unit][0], totals[unit]))
            task = replace(task, annotations=[replace(task.annotations[0], spans=by_unit[best][1])])
        yield task


def _task(label_cells: set[str], own_label: bool, intake: Intake, row: int, item: dict[str, Any]) -> Task:
    """The task of one record. `label_cells` are all the cells of the column of labels, if the file is a table."""
    keys = [key for key in _LABELS if isinstance(item.get(key), list)] or ["label"]
    labels, spans = list[str](), spans_in(item.get("entities"))
    for entry in (item.get(key) or [] for key in keys):
        if isinstance(entry, str):
            labels += _labels_in_cell(entry.strip(), label_cells, intake)
        elif is_list_of_labels(entry):
            labels += map(str, entry)
        elif isinstance(entry, list):
            spans = spans_in(entry)
        else:
            raise NewleafError('"label" must be a list of classes, or of spans like [7, 11, "city"]')
    if intake.labelled:
        intake.passed_over["relations"] += len(item["relations"]) if isinstance(item.get("relations"), list) else 0
        intake.passed_over["comments"] += bool(item.get("Comments"))
    data = without(item, ("id", "entities", "relations", "Comments", *keys))
    data = data if "text" in data else {_INPUTS.get(key, key): value for key, value in data.items()}
    # Every text is exported, so one with no mark at all may never have been looked at.
    return Task(row, data, [Annotation(labels * own_label, spans if labels or spans else None)], item.get("id", row))


def _labels_in_cell(cell: str, label_cells: set[str], intake: Intake) -> list[str]:
    """The labels in a cell. CSV sorts a row's labels and joins them with #, which may also be a part of one."""
    parts = cell.split("#")
    are_labels = intake.options.several_labels or (parts == sorted(parts) and not label_cells.isdisjoint(parts))
    return parts if all(parts) and are_labels else [cell] * bool(cell)


def _readings(task: Task) -> list[tuple[int, list[Span]]]:
    """The spans in each unit that doccano may have counted in, with how many of their ends are those of words.

    Its editor counts as UTF-16 does, or in graphemes if the project is set so. Imported spans keep their own numbers.
    """
    text, spans = task.data.get("text"), task.annotations[0].spans
    if not spans or not isinstance(text, str) or (text.isascii() and "\r\n" not in text):
        return []
    by_unit = []
    for offset in (from_utf16(text), int, _from_graphemes(text)):
        moved = [span._replace(start=offset(span.start), end=offset(span.end)) for span in spans]
        inside = [span for span in moved if 0 <= span.start < span.end <= len(text)]
        fit = sum(bool(_WORD_START.match(text, s.start)) + bool(_WORD_END.match(text, s.end)) for s in inside)
        by_unit.append((fit + 3 * len(inside), moved))  # a span inside the text outweighs its two ends
    return by_unit


def _from_graphemes(text: str) -> Callable[[int], int]:
    starts = [0, *accumulate(map(len, regex.findall(r"\X", text)))]
    return lambda offset: starts[offset] if 0 <= offset < len(starts) else len(text) + 1
