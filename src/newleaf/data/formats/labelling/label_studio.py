"""Label Studio's JSON, which has a record for each task, and its JSON-MIN and CSV, with one for each annotation."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from newleaf.data.example import whole_offset
from newleaf.data.formats.columns import has_input, is_label_name, label_columns, plain_name
from newleaf.data.formats.export import Part
from newleaf.data.formats.intake import Intake
from newleaf.data.formats.labelling.tasks import Annotation, Span, Task, each_read, without
from newleaf.data.text import excerpt, listing
from newleaf.errors import NewleafError

_BOOKKEEPING = "id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history"
_TEMPLATE_CHOICES = "choice", "choices", "sentiment", "taxonomy"  # what its templates call the class
_RENAMED = "_data_"  # CSV puts it before a field that has the name of a control


class _Value(Part):
    choices: list[str] = []
    taxonomy: list[list[str]] = []
    labels: list[str] = []
    start: Any = None  # in HTML or a dialogue, these are paths and not offsets
    end: Any = None
    text: Any = None

    @property
    def classes(self) -> list[str]:
        """The choices and the taxonomy's deepest paths. Empty for a choice that was made about one span."""
        parents = {tuple(path[:end]) for path in self.taxonomy for end in range(len(path))}
        paths = ["/".join(path) for path in self.taxonomy if tuple(path) not in parents]
        return [*self.choices, *paths] if self.start is None else []


class _Result(Part):
    from_name: str = ""  # the control in which it was entered
    to_name: str = ""  # the text or image that it is about
    type: str = ""
    value: _Value = _Value()


class _Annotation(Part):
    result: list[_Result] = []
    was_cancelled: bool = False
    skipped: bool = False
    ground_truth: bool = False
    last_action: str = ""


class _Task(Part):
    id: Any = None
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # their name before version 1.0
    predictions: list[Any] = []
    drafts: list[Any] = []


def tasks_in(file: str, items: Sequence[tuple[int, Any]], intake: Intake) -> Iterator[Task]:
    items = _with_own_names(items)
    records = [item for _, item in items if isinstance(item, dict)]
    is_flat = any("annotation_id" in record for record in records)
    controls = _flat_controls(records, intake) if is_flat else []

    def parsed(row: int, item: dict[str, Any]) -> tuple[int, _Task]:
        return row, _Task.of(_nested(item, controls) if is_flat else item, "Label Studio task")

    tasks = list(each_read(file, items, parsed, intake))
    results = [
        result
        for _, task in tasks
        for annotation in task.annotations + task.completions
        for result in annotation.result
    ]
    control = _class_control(file, results, tasks, intake) if intake.labelled else None
    shown = {result.to_name for result in results}
    with_input = {keys for keys in {tuple(task.data) for _, task in tasks} if has_input(keys, intake.options)}
    for row, task in tasks:
        data = task.data if tuple(task.data) in with_input else _with_text(task.data, shown)
        annotations = _annotations(task, control, intake) if intake.labelled else []
        yield Task(row, data, annotations, row if task.id is None else task.id)


def classes_in(cell: str) -> list[str]:
    """The choices in a cell of its CSV, if that holds them as JSON."""
    try:
        return [name for value in _regions(cell) for name in _Value.of(value, "Label Studio result").classes]
    except NewleafError:
        return []


def _annotations(task: _Task, control: str | None, intake: Intake) -> list[Annotation]:
    exported, annotations = task.annotations + task.completions, []
    intake.passed_over.update({"predictions": len(task.predictions), "drafts": len(task.drafts)})
    intake.passed_over["tasks that nobody has annotated"] += not exported
    for annotation in exported:
        if annotation.was_cancelled or annotation.skipped or annotation.last_action == "rejected":
            intake.passed_over["annotations that were skipped or rejected"] += 1
            continue
        labels, spans = list[str](), list[Span]()
        for result in annotation.result:
            value = result.value
            start, end = whole_offset(value.start), whole_offset(value.end)
            if result.from_name == control and value.classes:
                labels += value.classes
            elif value.labels and type(start) is type(end) is int:
                words = value.text if isinstance(value.text, str) else ""
                spans += [Span(name, start, end, words, result.to_name) for name in value.labels]
            else:
                intake.passed_over[f"results of {excerpt(result.from_name or result.type)}"] += 1
        annotations.append(Annotation(labels, spans, ground_truth=annotation.ground_truth))
    return annotations


def _class_control(
    file: str, results: Sequence[_Result], tasks: Sequence[tuple[int, _Task]], intake: Intake
) -> str | None:
    """The control whose choices are the classes. None if there is none, or if the user names a field of the data."""
    names = list(dict.fromkeys(result.from_name for result in results if result.value.classes))
    if (asked := intake.options.label_column) is not None:
        if chosen := label_columns(names, intake.options):
            intake.options_used.add("label_column")
            return chosen[0]
        if label_columns(list({key for _, task in tasks for key in task.data}), intake.options):
            return None
        raise NewleafError(f"there are no choices or field {asked!r}, only {listing(list(map(excerpt, names)))}")
    usual = names if len(names) == 1 else list(filter(is_label_name, names))
    if len(names) > 1 and len(usual) != 1:
        raise _unclear(names)
    if usual and not is_label_name(usual[0]):
        intake.notes.append(f"{file}: the labels are the choices of {excerpt(usual[0])}.")
    return usual[0] if usual else None


def _unclear(names: Sequence[str]) -> NewleafError:
    return NewleafError(f"{listing(list(map(excerpt, names)))} could each be the label. Choose with --label-column")


def _with_text(data: dict[str, Any], shown: set[str]) -> dict[str, Any]:
    """The data with one field renamed to "text": the string that was annotated, or else the only string."""
    strings = [key for key, value in data.items() if isinstance(value, str)]
    names = [key for key in strings if key in shown] or strings
    return {"text": data[names[0]], **without(data, names)} if len(names) == 1 else data


def _with_own_names(items: Sequence[tuple[int, Any]]) -> Sequence[tuple[int, Any]]:
    """Restore the names of Label Studio's own columns, since a spreadsheet may have Lead Time for lead_time."""
    keys = {key for _, item in items if isinstance(item, dict) for key in item}
    if not (names := {key: name for key in keys if (name := plain_name(key)) in _BOOKKEEPING and name != key}):
        return items
    return [(row, {names.get(k, k): v for k, v in i.items()} if isinstance(i, dict) else i) for row, i in items]


def _flat_controls(records: Sequence[dict[str, Any]], intake: Intake) -> list[str]:
    """The keys that hold what annotators entered. A single choice is a plain string, just as a field of the data is."""
    keys = list({key: None for record in records for key in record if key not in _BOOKKEEPING})
    regions = list({key: None for record in records for key, value in record.items() if _regions(value)})
    others = [key for key in keys if key not in regions and not has_input((key,), intake.options)]
    regions += [key for key in keys if _RENAMED + key in keys and key not in regions]
    if entered := {key for layout in set(map(tuple, records)) for key in _after_the_data(layout, intake)}:
        return [key for key in keys if key in entered or key in regions]
    if not intake.labelled or intake.options.label_column is not None:
        return regions + label_columns(others, intake.options)
    usual = [key for key in others if is_label_name(key) or key.lower() in _TEMPLATE_CHOICES]
    if len(choices := usual or ([] if regions else others)) > 1:
        raise _unclear(choices)
    return regions + choices


def _after_the_data(keys: Sequence[str], intake: Intake) -> list[str]:
    """The controls' keys, found by their place in a JSON-MIN record: after the data and id, before the annotator.

    The list is empty if the keys are in another order, as when the data has an id of its own.
    """
    start, end, last = (keys.index(key) if key in keys else 0 for key in ("id", "annotator", "lead_time"))
    is_in_order = 0 < start < end < last and not has_input(tuple(keys[start:]), intake.options)
    return [key for key in keys[start:end] if key not in _BOOKKEEPING] if is_in_order else []


def _nested(record: dict[str, Any], controls: Sequence[str]) -> dict[str, Any]:
    """An annotation's record in the form of a task."""
    entered = {name: record[name] for name in controls if record.get(name) not in (None, "")}
    results = [
        {"from_name": name, "value": value}
        for name, given in entered.items()
        for value in _regions(given) or [{"choices": [given.strip()] if isinstance(given, str) else [given]}]
        if not isinstance(given, list) or _regions(given)
    ]
    data = {key.removeprefix(_RENAMED): value for key, value in without(record, (*_BOOKKEEPING, *controls)).items()}
    is_annotated = bool(results) or record.get("annotation_id") not in (None, "")
    return {"id": record.get("id"), "data": data, "annotations": [{"result": results}] * is_annotated}


def _regions(given: Any) -> list[dict[str, Any]]:
    """The values of a control's results, unless it holds a single choice. CSV has them as JSON in a cell."""
    if isinstance(given, str) and given.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    if not isinstance(given, list | dict):
        return []
    values = given if isinstance(given, list) else [given]
    known = (
        isinstance(v, dict) and not v.keys().isdisjoint(("choices", "taxonomy", "labels", "start")) for v in values
    )
    return [value if isinstance(value, dict) else {} for value in values] if any(known) else []
