"""The large jobs that speed.py lacks: many classes, an inbox of near copies, many releases and batch. Linux or macOS.

No public data set is that large, so CLINC150 is multiplied. Each copy belongs to a department: its texts end in one of
that department's words and one word of noise. A class is an intent, or an intent in one department.
"""

import random
import re
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import common
from workloads import written

import newleaf

TIMES, WORDS_OF_EACH, RELEASES, ROWS = 10, 5, 50, 100_000
Row = dict[str, Any]


def multiplied(data: Path, split: str, copies: int, *, apart: bool) -> list[Row]:
    """With `apart`, each department has classes of its own."""
    reviews = " ".join(example.text for example in common.read(data / "amazon-reviews", "train"))
    words, chooser = sorted(set(re.findall(r"\b[a-z]{4,9}\b", reviews))), random.Random(0)
    chooser.shuffle(words)
    examples, noise = common.read(data / "clinc150", split), words[TIMES * WORDS_OF_EACH :]
    return [
        {
            "text": f"{example.text} {chooser.choice(words[copy % TIMES :: TIMES][:WORDS_OF_EACH])} "
            f"{chooser.choice(noise)}",
            "label": f"{example.label}_{copy}" if apart else example.label,
        }
        for copy in range(copies)
        for example in examples
    ]


def cost(name: str, *arguments: object) -> tuple[dict[str, Any], dict[str, Any]]:
    output, seconds, megabytes = common.timed_command(*arguments)
    return output, {f"{name}_seconds": round(seconds, 1), f"{name}_megabytes": round(megabytes)}


def megabytes_in(folder: Path) -> int:
    return round(common.megabytes_of(folder.rglob("*")))


def classes(data: Path) -> dict[str, Any]:
    """Train on all but ten of 1,500 classes, and grow with those."""
    rows, test = (multiplied(data, split, TIMES, apart=True) for split in ("train", "test"))
    labels = sorted({row["label"] for row in rows})
    new, test = set(labels[:: len(labels) // 10]), test[::TIMES]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old = written((row for row in rows if row["label"] not in new), folder / "old.jsonl")
        _, trained = cost("train", "train", project := folder / "project", old)
        outcome, grown = cost("grow", "grow", project, written((r for r in rows if r["label"] in new), old))
        model, seconds, right = newleaf.load(project, outcome["release"]), [], []
        for row in test:
            started = time.perf_counter()
            right.append(model.predict(row["text"]).best_guess == row["label"])
            seconds.append(time.perf_counter() - started)
        return {
            **trained,
            **grown,
            "gate": outcome["gate"]["verdict"],
            "accuracy": common.percent(statistics.mean(right)),
            "one_ms": round(1000 * statistics.median(seconds), 2),
            "release_megabytes": megabytes_in(project / "releases" / str(outcome["release"])),
        }


def inbox(data: Path, size: int) -> dict[str, Any]:
    """The traffic is made from the dev and test rows of all the intents, ten of which the project lacks."""
    copies, traffic = multiplied(data, "train", TIMES, apart=False), []
    count = len(copies) // TIMES
    rows = [copies[row % TIMES * count + row] for row in range(count)]  # one of each text, from all the departments
    for split in ("dev", "test"):
        traffic += multiplied(data, split, 14, apart=False)
    hidden = set(sorted({row["label"] for row in rows})[::15])
    truth = {row["text"]: row["label"] for row in random.Random(0).sample(traffic, size)}
    with tempfile.TemporaryDirectory() as name:
        newleaf.Project(project := Path(name) / "project").train([row for row in rows if row["label"] not in hidden])
        found, figures = cost(
            "discover", "discover", project, written(({"text": t} for t in truth), Path(name) / "t.jsonl")
        )
    groups = [[truth[member] for member in own["members"]] for own in found["candidates"] if own["is_new"]]
    pure = {label for own in groups if own.count(label := statistics.mode(own)) >= 0.8 * len(own)}
    return figures | {"found": len(pure & hidden), "proposed": len(groups)}


def releases(data: Path) -> dict[str, Any]:
    """CLINC150 as it is, with one more intent in each release."""
    rows = common.read(data / "clinc150", "train")
    later = random.Random(0).sample(sorted({example.label for example in rows}), RELEASES - 1)
    with tempfile.TemporaryDirectory() as name:
        project, seconds, refused = newleaf.Project(name), [], 0
        project.train([example for example in rows if example.label not in later])
        for label in later:
            started = time.perf_counter()
            outcome = project.grow([example for example in rows if example.label == label], force=True)
            seconds.append(round(time.perf_counter() - started, 2))
            refused += outcome.gate.verdict != "passed"
        figures = {
            "first_grow_seconds": seconds[0],
            "last_grow_seconds": seconds[-1],
            "gate_objected": refused,
            "accuracy": common.percent(project.evaluate(common.file(data / "clinc150", "test")).accuracy),
            "encoder_megabytes": megabytes_in(project.path / "encoders"),
            "megabytes": megabytes_in(project.path),
        }
        project.prune()
        return figures | {"pruned_megabytes": megabytes_in(project.path)}


def predictions(data: Path) -> dict[str, Any]:
    """One file, answered by `predict` and by `batch`, whose memory is in other processes."""
    rows = multiplied(data, "train", TIMES, apart=False)[:ROWS]
    with tempfile.TemporaryDirectory() as name:
        newleaf.Project(project := Path(name) / "project").train(common.file(data / "clinc150", "train"))
        file = written(({"text": row["text"]} for row in rows), Path(name) / "rows.jsonl")
        _, seconds, megabytes = common.timed_command("predict", project, "--file", file, lines=ROWS)
        _, on_ray, _ = common.timed_command("batch", project, file, Path(name) / "answers.jsonl")
    return {"seconds": round(seconds, 1), "megabytes": round(megabytes), "batch_seconds": round(on_ray, 1)}


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    runs = {
        "ten times the examples and classes": partial(classes, options.data),
        **{f"inbox of {size}": partial(inbox, options.data, size) for size in (10_000, 100_000)},
        f"{RELEASES} releases": partial(releases, options.data),
        f"{ROWS} predictions": partial(predictions, options.data),
    }
    common.run("scale", runs, options.again)
