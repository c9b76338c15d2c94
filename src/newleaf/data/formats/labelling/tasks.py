"""What the labelling tools share: a task is one input, with what each annotator said of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from newleaf.data.fields import Ticket, is_text
from newleaf.data.formats.columns import TRUTH, find_columns, find_ticket, unused
from newleaf.data.formats.export import from_utf16
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.labelling import TASK
from newleaf.data.formats.records import note_unused
from newleaf.data.formats.tickets import note_fields
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

T = TypeVar("T")


class Span(NamedTuple):
    name: str
    start: int
    end: int
    text: str = ""  # the marked words, if the tool repeats them
    column: str = ""  # the field that it lies in, if the tool says so


@dataclass(frozen=True)
class Annotation:
    labels: Sequence[str | None] = ()  # empty if it does not speak of the class
    spans: Sequence[Span] | None = None  # None if it does not speak of the slots
    verdict: bool | None = None  # for a yes or no to its labels, which says nothing of any other label
    ground_truth: bool = False
    reviewed: bool = True
    lost_spans: bool = False  # it has spans, but they could not be placed


@dataclass(frozen=True)
class Task:
    row: int
    data: dict[str, Any]  # what was given to the tool. Its keys are read as a table's columns are.
    annotations: list[Annotation] = field(default_factory=list)
    id: object = None  # rows with the same id and input are one task


def each_read(
    file: str, items: Iterable[tuple[int, Any]], read: Callable[[int, dict[str, Any]], T], intake: Intake
) -> Iterator[T]:
    """Apply `read` to each record and its row. An error is that row's fault."""
    for row, item in items:
        try:
            if not isinstance(item, dict):
                raise NewleafError("each record of this export must be one object")
            result = read(row, item)
        except NewleafError as error:
            intake.fault(file, row, error)
        else:
            yield result


def takes_own_label(keys: Sequence[str], intake: Intake) -> bool:
    """Whether the label is under one of the tool's own keys, and not in a column that the user names."""
    if named := intake.options.label_column in keys:
        intake.options_used.add("label_column")
    return named or intake.options.label_column is None


def without(item: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    rest = dict(item)
    for key in keys:
        rest.pop(key, None)
    return rest


def rows_of(file: str, tasks: Iterable[Task], intake: Intake) -> Iterator[Row]:
    """Each task's input, with the task under TASK. Its spans then count code points in the row's text."""
    layouts: dict[tuple[str, ...], tuple[dict[str, int], Ticket]] = {}
    for task in tasks:
        try:
            if (keys := tuple(task.data)) not in layouts:
                layouts[keys] = _layout(keys, intake)
            columns, ticket = layouts[keys]
            fields = _fields(task.data, {name: keys[place] for name, place in columns.items()})
            record = ticket.join(fields)
        except NewleafError as error:
            intake.fault(file, task.row, error)
            continue
        if intake.labelled:
            placed = [_placed(annotation, task, ticket, fields, intake) for annotation in task.annotations]
            record[TASK] = replace(task, annotations=placed)
        yield Row(file, task.row, record)
    note_fields(file, [ticket for _, ticket in layouts.values()], intake)
    others = {name: None for keys, (columns, _) in layouts.items() for name in unused(keys, columns)}
    note_unused(file, list(others), intake)


def _layout(keys: tuple[str, ...], intake: Intake) -> tuple[dict[str, int], Ticket]:
    columns = {name: place for name, place in find_columns(keys, intake).items() if name != "answer"}
    if "slots" in columns and keys[columns["slots"]] != "slots":  # a model's guesses, for all one knows
        del columns["slots"]
    if columns.keys().isdisjoint(("text", "image")):
        found = excerpt(", ".join(keys)) if keys else "the annotation"
        raise NewleafError(f"found only {found}, and no text or image. Name the text's field with --text-column")
    return columns, find_ticket(keys, intake.options)


def _fields(data: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    """A task's values by field. One from a table has true and false as words, and an empty cell for a missing value."""
    fields = {name: data[key] for name, key in keys.items() if is_text(name) or data[key] not in (None, "")}
    if not isinstance(fields.get("slots", []), list):
        del fields["slots"]
    for name in fields.keys() & {"reviewed", "traffic"}:
        if (truth := TRUTH.get(str(fields.pop(name)).strip().lower())) is not None:
            fields[name] = truth
    return fields


def _placed(annotation: Annotation, task: Task, ticket: Ticket, fields: dict[str, Any], intake: Intake) -> Annotation:
    """The annotation with its spans' offsets in the joined text. If one span cannot be placed, all are dropped."""
    if not annotation.spans or not isinstance(fields.get("text"), str):
        return replace(annotation, spans=None) if annotation.spans else annotation
    parts, spans = ticket.parts(fields), []
    for span in annotation.spans:
        if span.column in task.data and span.column not in ticket.names:
            intake.passed_over[f"spans in {excerpt(span.column)}"] += 1
            continue
        first = ticket.names.index(span.column) if span.column in ticket.names else ticket.body
        places = (place for shift, text in (parts[first], *parts) for place in _places(span, text, shift))
        if not (place := next(places, None) or _only_place(span.text, parts)):
            intake.passed_over["the spans of annotations in which one is not where its words are"] += 1
            return replace(annotation, spans=None, lost_spans=True)
        spans.append(Span(span.name, *place))
    return replace(annotation, spans=spans)


def _places(span: Span, text: str, shift: int) -> Iterator[tuple[int, int]]:
    """Where the span has its words. Label Studio counts code points, and in early versions counted as UTF-16 does."""
    if not span.text or _squeezed(text[span.start : span.end]) == _squeezed(span.text):
        yield span.start + shift, span.end + shift
    start, end = map(from_utf16(text), (span.start, span.end))
    if _squeezed(text[start:end]) == _squeezed(span.text):
        yield start + shift, end + shift


def _only_place(words: str, parts: Sequence[tuple[int, str]]) -> tuple[int, int] | None:
    """Where the words are, if they occur just once. Offsets can be off, since a browser changes line ends."""
    if sum(text.count(words) for _, text in parts) != 1:
        return None
    start = next(shift + text.index(words) for shift, text in parts if words in text)
    return start, start + len(words)


def _squeezed(words: str) -> str:
    """The words without whitespace, or the backslash and n that Label Studio writes for a line break in a span."""
    return "".join(words.replace("\\n", "").split())
