"""Grow: train without some classes, add them with grow, and score both releases on the whole test set."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common

import newleaf
from newleaf import Example, Prediction


def exact(example: Example, answer: Prediction) -> bool:
    expected, found = ({(s.name, s.start, s.end) for s in slots} for slots in (example.slots, answer.slots))
    return answer.best_guess == example.label and expected == found


def measure(data: Path, new_classes: slice) -> dict[str, Any]:
    training, test = common.read(data, "train"), common.read(data, "test")
    new = set(sorted({example.label for example in training})[new_classes])
    outside = common.read(data, "out_of_scope_test") if (data / "out_of_scope_test.jsonl").exists() else []

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old_file, new_file = folder / "old.jsonl", folder / "new.jsonl"
        newleaf.write_examples(old_file, (e for e in training if e.label not in new))
        newleaf.write_examples(new_file, (e for e in training if e.label in new))
        newleaf.Project(folder / "download").train([Example("hello", "greet")])  # keeps the download out of the times
        _, train_seconds, train_megabytes = common.timed_command("train", folder / "project", old_file)
        grown, grow_seconds, _ = common.timed_command("grow", folder / "project", new_file)

        project = newleaf.Project(folder / "project")
        before, after = (project.predict([example.text for example in test], release) for release in (1, 2))
        report = project.evaluate(test, outside, release=2)

    answers = list(zip(test, before, after, strict=True))
    figures = {
        "accuracy": report.accuracy,
        "new_class_accuracy": mean(b.best_guess == e.label for e, _, b in answers if e.label in new),
        "slot_f1": report.slot_f1,
        "exact_match": report.exact_match,
        "flips": mean(exact(e, a) and not exact(e, b) for e, a, b in answers if e.label not in new),
        "mean_confidence": mean(answer.confidence for answer in after),
        **vars(report.unknown),
    }
    return {
        "gate": grown["gate"]["verdict"],
        **{name: common.percent(share) for name, share in figures.items() if share is not None},
        "train_seconds": round(train_seconds, 1),
        "grow_seconds": round(grow_seconds, 1),
        "train_peak_megabytes": round(train_megabytes),
    }


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    splits = {"clinc150": slice(0, None, 15), "massive-en": slice(3, None, 10)}
    runs = {name: partial(measure, options.data / name, split) for name, split in splits.items()}
    common.run("grow", runs, options.again)
