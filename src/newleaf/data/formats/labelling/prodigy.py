"""Prodigy's answers, as db-out writes them. A text has one for each question and each annotator."""

import base64
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from newleaf.data.example import place
from newleaf.data.formats.export import Part
from newleaf.data.formats.intake import Intake
from newleaf.data.formats.labelling.spans import spans_in
from newleaf.data.formats.labelling.tasks import Annotation, Span, Task, each_read, takes_own_label, without
from newleaf.data.image import Image
from newleaf.data.text import excerpt, normalised
from newleaf.errors import NewleafError

_OWN_KEYS = "answer", "accept", "label", "options", "spans", "tokens", "config", "versions", "sessions", "view_id"
_MARKING_VIEWS = "ner_manual", "spans_manual", "relations"  # in which the annotator marks every span of the text
_OPEN_VIEWS = "", "blocks", "review"  # which may hold one of those


class _Option(Part):
    id: Any = None
    text: str = ""


class _Answer(Part):
    answer: str = ""
    accept: list[str | int] | None = None
    label: str | None = None
    options: list[_Option] = []


def tasks_in(file: str, items: Sequence[tuple[int, Any]], intake: Intake) -> Iterator[Task]:
    own_label = takes_own_label(("accept", "label", "answer"), intake)
    return each_read(file, items, partial(_task, file, own_label, intake), intake)


def _task(file: str, own_label: bool, intake: Intake, row: int, item: dict[str, Any]) -> Task:
    data = {key: value for key, value in without(item, _OWN_KEYS).items() if not key.startswith("_")}
    if isinstance(image := data.get("image"), str):  # the text beside it is only the file's name
        data = without(data, ["text"]) | {"image": _embedded(image, place(file, row))}
    if not intake.labelled:
        return Task(row, data)
    parsed = _Answer.of(item, "Prodigy answer")
    is_question = parsed.accept is None and "label" in item and own_label
    if (answer := normalised(parsed.answer)) not in ("accept", "reject", "ignore", ""):
        raise NewleafError(f"the answer is {excerpt(parsed.answer)}, and must be accept, reject or ignore")
    if intake.options.label_column == "answer" and answer in ("accept", "reject"):
        return Task(row, data, [Annotation([answer])])
    if answer != "accept":
        intake.passed_over[f"rows whose answer is {answer or 'missing'}"] += 1
        return Task(row, data, [Annotation([parsed.label], verdict=False)] * (is_question and answer == "reject"))
    if is_question:
        return Task(row, data, [Annotation([parsed.label], _spans(item, intake), verdict=True)])
    shown = {option.id: option.text for option in parsed.options if isinstance(option.id, int) and option.text}
    labels = [shown.get(chosen, str(chosen)) for chosen in parsed.accept or ()]  # type: ignore[arg-type]
    return Task(row, data, [Annotation(labels * own_label, _spans(item, intake))])


def _spans(item: dict[str, Any], intake: Intake) -> list[Span] | None:
    """The accepted spans, or None unless the annotator was asked for all. Other views only show or ask about one."""
    view, listed = item.get("view_id") or item.get("_view_id") or "", item.get("spans")
    if isinstance(listed, list):
        listed = [span for span in listed if not (isinstance(span, dict) and span.get("answer", "accept") != "accept")]
        intake.passed_over["spans that were turned down"] += len(item["spans"]) - len(listed)
    if view in _MARKING_VIEWS or (view in _OPEN_VIEWS and (listed is not None or "tokens" in item)):
        return spans_in(listed or [])
    intake.passed_over["spans that were only shown, or judged one by one"] += len(spans_in(listed) or ())
    return None


def _embedded(image: str, name: str) -> Image | str:
    """The image that Prodigy stored in an answer as a data URL. A path stays as it is."""
    if not image.startswith("data:"):
        return image
    try:
        return Image(base64.b64decode(image.partition(",")[2]), name)
    except ValueError:
        raise NewleafError("the image is not valid base64") from None
