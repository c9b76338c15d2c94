"""Images and documents: accuracy with default settings, the choice of vision encoder, and what tuning it gains."""

import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import common

import newleaf
from newleaf import Example

ENCODERS = "facebook/dinov2-small", "microsoft/resnet-18", "microsoft/resnet-50", "google/vit-base-patch16-224"


def accuracy(data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        _, seconds, megabytes = common.timed_command("train", folder, data / "train.zip")
        report, _, predicting_megabytes = common.timed_command("evaluate", folder, data / "test.zip")
    return {
        "accuracy": common.percent(report["accuracy"]),
        "in_scope_rejected": common.percent(report["unknown"]["in_scope_rejected"]),
        "train_seconds": round(seconds),
        "peak_megabytes": round(max(megabytes, predicting_megabytes)),
    }


def of_each_class(data: Path, start: int, stop: int) -> list[Example]:
    by_class = defaultdict(list)
    for example in common.read(data, "train"):
        by_class[example.label].append(example)
    return [example for examples in by_class.values() for example in examples[start:stop]]


def encoder(data: Path, name: str) -> dict[str, Any]:
    """Five training images of each class teach, and five others score."""
    with tempfile.TemporaryDirectory() as folder:
        project, held_out = newleaf.Project(folder), of_each_class(data, 5, 10)
        project.train(of_each_class(data, 0, 5), encoder=name)
        started = time.process_time()
        report = project.evaluate(held_out)
    milliseconds = 1000 * (time.process_time() - started) / len(held_out)
    return {"accuracy": common.percent(report.accuracy), "cpu_milliseconds_an_image": round(milliseconds)}


def tuned(data: Path) -> dict[str, Any]:
    """Handwriting is far from what the encoder learnt on. Thirty training images of each class."""
    with tempfile.TemporaryDirectory() as name:
        folder, file = Path(name, "project"), Path(name, "train.jsonl")
        newleaf.write_examples(file, of_each_class(data, 0, 30))
        newleaf.Project(folder).train(file)
        outcome, seconds, megabytes = common.timed_command("grow", folder, "--tune")
        before, after = (newleaf.Project(folder).evaluate(data / "test.zip", release=n).accuracy for n in (1, 2))
    figures = {"untuned": common.percent(before), "tuned": common.percent(after), "gate": outcome["gate"]["verdict"]}
    return figures | {
        "epochs": outcome["tuning"]["epochs"],
        "seconds": round(seconds),
        "peak_megabytes": round(megabytes),
    }


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    runs = {name: partial(accuracy, options.data / name) for name in ("caltech101", "ccat50", "cifar100")}
    for name in ("caltech101", "cifar100"):
        runs |= {f"{name}, {own}": partial(encoder, options.data / name, own) for own in ENCODERS}
    runs["emnist, tuned"] = partial(tuned, options.data / "emnist")
    common.run("images", runs, options.again)
