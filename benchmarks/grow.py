"""Grow: train without some classes, add them with grow, and score both releases on the whole test set."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common

import newleaf
from newleaf import Example, Prediction

NEW_CLASSES = {"clinc150": slice(0, None, 15), "massive-en": slice(3, None, 10), "caltech101": slice(0, None, 10)}


def exact(example: Example, answer: Prediction) -> bool:
    expected, found = ({(s.name, s.start, s.end) for s in slots} for slots in (example.slots, answer.slots))
    return answer.best_guess == example.label and expected == found


def write_split(data: Path, folder: Path) -> tuple[Path, Path]:
    """Files of the old classes' training rows, and of the new ones'."""
    training = common.read(data, "train")
    new = set(sorted({example.label for example in training})[NEW_CLASSES[data.name]])
    newleaf.write_examples(folder / "old.jsonl", (e for e in training if e.label not in new))
    newleaf.write_examples(folder / "new.jsonl", (e for e in training if e.label in new))
    return folder / "old.jsonl", folder / "new.jsonl"


def compare(project: newleaf.Project, release: int, data: Path) -> dict[str, Any]:
    """A grown release on the test set, beside release 1."""
    test, old = common.read(data, "test"), project.model(1).classes
    outside = common.read(data, "out_of_scope_test") if (data / "out_of_scope_test.jsonl").exists() else []
    before, after = (project.predict([example.input for example in test], number) for number in (1, release))
    report = project.evaluate(test, outside, release=release)
    answers = list(zip(test, before, after, strict=True))
    figures = {
        "accuracy": report.accuracy,
        "new_class_accuracy": mean(b.best_guess == e.label for e, _, b in answers if e.label not in old),
        "new_classes_rejected": mean(b.label is None for e, _, b in answers if e.label not in old),
        "slot_f1": report.slot_f1,
        "exact_match": report.exact_match,
        "flips": mean(exact(e, a) and not exact(e, b) for e, a, b in answers if e.label in old),
        "mended": mean(exact(e, b) and not exact(e, a) for e, a, b in answers if e.label in old),
        "mean_confidence": mean(answer.confidence for answer in after),
        **vars(report.unknown),
    }
    verdict = project.releases()[release - 1].gate["verdict"]
    return {"gate": verdict, **{name: common.percent(share) for name, share in figures.items() if share is not None}}


def measure(data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old_file, new_file = write_split(data, folder)
        newleaf.Project(folder / "download").train(common.read(data, "train")[:1])  # keeps it out of the times
        _, train_seconds, train_megabytes = common.timed_command("train", folder / "project", old_file)
        _, grow_seconds, _ = common.timed_command("grow", folder / "project", new_file)
        return compare(newleaf.Project(folder / "project"), 2, data) | {
            "train_seconds": round(train_seconds, 1),
            "grow_seconds": round(grow_seconds, 1),
            "train_peak_megabytes": round(train_megabytes),
        }


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    common.run("grow", {name: partial(measure, options.data / name) for name in NEW_CLASSES}, options.again)
