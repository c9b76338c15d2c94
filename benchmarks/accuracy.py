"""Accuracy: train on all of a data set's training rows with default settings, and score on its test rows."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import common

import newleaf


def measure(data: Path, training: dict[str, int]) -> dict[str, Any]:
    """`training` maps each data set to n, for every n-th training row. Each is scored on its own test rows."""
    with tempfile.TemporaryDirectory() as folder:
        project = newleaf.Project(folder)
        project.train(*(common.read(data / name, "train")[::step] for name, step in training.items()))
        results: dict[str, Any] = {"encoder": project.model().encoder.spec.name}
        for name in training:
            report = project.evaluate(data / name / "test.jsonl")
            results[name] = {"accuracy": common.percent(report.accuracy)}
            if report.slot_f1 is not None:
                for figure in ("slot_f1", "exact_match", "semer"):
                    results[name][figure] = common.percent(getattr(report, figure))
    return results


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    names = "banking77", "hint3-sofmattress", "massive-de", "snips"
    runs = {name: partial(measure, options.data, {name: 1}) for name in names}
    runs["massive-en with a quarter of massive-de"] = partial(measure, options.data, {"massive-en": 1, "massive-de": 4})
    common.run("accuracy", runs, options.again)
