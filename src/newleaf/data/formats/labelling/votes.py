"""One label and one set of slots for each task, from all its annotations."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.labelling import TASK
from newleaf.data.formats.labelling.tasks import Annotation
from newleaf.data.formats.labels import NO_LABEL, is_list_of_labels, one_label
from newleaf.data.formats.unclassed import ONE_CLASS
from newleaf.data.image import Image
from newleaf.errors import NewleafError

_OUTVOTED = "annotations that were overruled"


def settled(rows: Sequence[Row], intake: Intake) -> list[Row]:
    """One labelled row for each task, from the rows of `tasks.rows_of`, in which a task may come several times."""
    tasks: dict[tuple[object, ...], tuple[Row, list[Annotation]]] = {}
    for row in rows:
        task = row.record.pop(TASK)
        image = row.record.get("image")
        content = (image.path or image.content()) if isinstance(image, Image) else str(image or row.record.get("text"))
        key = str(task.id), content
        tasks.setdefault(key, (row, []))[1].extend(task.annotations)
    all_annotations = [annotation for _, annotations in tasks.values() for annotation in annotations]
    has_spans, has_labels = any(a.spans for a in all_annotations), any(a.labels for a in all_annotations)
    from_data = not has_labels and any("label" in row.record for row in rows)  # the class came with the text
    kept = []
    for (file, number, record), annotations in tasks.values():
        if truth := [annotation for annotation in annotations if annotation.ground_truth]:
            intake.passed_over[_OUTVOTED] += len(annotations) - len(truth)
            annotations = truth
        try:
            if from_data:
                in_data = record.pop("label", [])
                label = _single(in_data if is_list_of_labels(in_data) else [in_data], intake)
            elif has_labels or not has_spans:
                label = _voted_label(annotations, intake)
            else:
                label = _single([ONE_CLASS] * any(a.spans is not None for a in annotations), intake)
                intake.unclassed.add(file)
        except NewleafError as error:
            intake.fault(file, number, error)
            continue
        if label:
            slots = _voted_slots(annotations, intake) if has_spans else record.get("slots")
            kept.append(Row(file, number, record | label | {"slots": slots}))
    return kept


def _voted_label(annotations: Sequence[Annotation], intake: Intake) -> dict[str, Any]:
    """The record's label: that for which more annotations speak than against. Empty if the task is left out."""
    voters = [annotation for annotation in annotations if annotation.labels]
    proposed = dict.fromkeys(label for a in voters if a.verdict is not False for label in a.labels)
    winners = [label for label in proposed if sum(_vote(annotation, label) for annotation in voters) > 0]
    if not winners:
        # A task with only refusals, skips or predictions was counted where those were read.
        if proposed or (annotations and not voters):
            intake.passed_over["tasks on whose label the annotators disagree" if proposed else NO_LABEL] += 1
        return {}
    intake.passed_over[_OUTVOTED] += sum(a.verdict is not False and not set(a.labels) <= set(winners) for a in voters)
    unreviewed = {} if any(annotation.reviewed for annotation in voters) else {"reviewed": False}
    label = {"label": None} if winners == [None] else _single(list(filter(None, winners)), intake)
    return label and label | unreviewed


def _vote(annotation: Annotation, label: str | None) -> int:
    if annotation.verdict is None:
        return 1 if label in annotation.labels else -1
    return (1 if annotation.verdict else -1) * (label in annotation.labels)


def _single(labels: Sequence[str], intake: Intake) -> dict[str, Any]:
    return {} if (label := one_label(labels, intake)) is None else {"label": label}


def _voted_slots(annotations: Sequence[Annotation], intake: Intake) -> list[dict[str, Any]] | None:
    """The spans that most annotations have exactly. Without such a majority, the text counts as not marked."""
    marks = Counter(frozenset(annotation.spans) for annotation in annotations if annotation.spans is not None)
    if not marks:
        return None
    ((spans, count),) = marks.most_common(1)
    if 2 * count <= marks.total() + sum(annotation.lost_spans for annotation in annotations):
        intake.passed_over["the spans of tasks on which the annotators disagree"] += 1
        return None
    intake.passed_over["sets of spans that were overruled"] += marks.total() - count
    return [{"name": span.name, "start": span.start, "end": span.end} for span in sorted(spans)]
