"""Tuning: accuracy with --tune, what it does to classes that come later, and tuning again for a new release."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import common
import discovery
import grow

import newleaf


def accuracy(data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        outcome, seconds, megabytes = common.timed_command("train", folder, data / "train.jsonl", "--tune")
        report = newleaf.Project(folder).evaluate(data / "test.jsonl")
    figures = ["accuracy", "slot_f1", "exact_match", "semer"] if report.slot_f1 else ["accuracy"]
    return {name: common.percent(getattr(report, name)) for name in figures} | {
        "in_scope_rejected": common.percent(report.unknown.in_scope_rejected),
        "epochs": outcome["tuning"]["epochs"],
        "device": outcome["tuning"]["device"],
        "seconds": round(seconds),
        "peak_megabytes": round(megabytes),
    }


def later_classes(data: Path, name: str, tune: bool) -> dict[str, Any]:
    """Ten hidden classes are first called unknown, then discovered, and then grown with no more tuning."""
    training, traffic, later = discovery.split(data, name)
    hidden = {example.label for example in later}
    with tempfile.TemporaryDirectory() as folder:
        project = newleaf.Project(folder)
        project.train(training, tune=tune)
        test = [replace(e, label=None) if e.label in hidden else e for e in common.read(data / name, "test")]
        unknown = {key: common.percent(share) for key, share in vars(project.evaluate(test).unknown).items()}
        found = discovery.discover(project, traffic)
        project.grow(later)
        return {"unknown": unknown, "discovery": found, "grown": grow.compare(project, 2, data / name)}


def releases(data: Path) -> dict[str, Any]:
    """The Grow protocol on a tuned release: once without tuning again, and once with."""
    with tempfile.TemporaryDirectory() as name:
        project, (old_file, new_file) = newleaf.Project(Path(name, "project")), grow.write_split(data, Path(name))
        project.train(old_file, tune=True)
        results = {}
        for words in ("grow", "grow --tune", "grow --tune --blend 1"):
            outcome, seconds, _ = common.timed_command(*words.split(), project.path, new_file, "--no-promote")
            results[words] = grow.compare(project, outcome["release"], data) | {"seconds": round(seconds)}
        return results


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--workers", type=int, default=2, help="runs at once")
    options = parser.parse_args()
    names = "massive-de", "snips", "massive-en", "clinc150", "banking77"
    runs = {name: partial(accuracy, options.data / name) for name in names}
    runs["releases, massive-en"] = partial(releases, options.data / "massive-en")
    for name in ("clinc150", "banking77"):
        for tune, word in [(True, "tuned"), (False, "untuned")]:
            runs[f"later classes, {name}, {word}"] = partial(later_classes, options.data, name, tune)
    common.run("tuning", runs, options.again, options.workers)
