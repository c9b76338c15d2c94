"""Slot F1 from few examples: twenty random training rows of each class, in three draws, and the standard small sets.

With --dev, the scores are of dev rows or of rows held out of train, and the tagger was chosen on those.
"""

import random
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common

from newleaf import Example

EACH, DRAWS, DEV_ROWS = 20, 3, 1200


def draws(data: Path, split: str) -> list[list[Example]]:
    if split != f"{EACH} a class":
        return [common.read(data, split)]
    by_label = defaultdict(list)
    for example in common.read(data, "train"):
        by_label[example.label].append(example)
    chances = map(random.Random, range(DRAWS))
    return [[e for rows in by_label.values() for e in c.sample(rows, min(EACH, len(rows)))] for c in chances]


def scored_rows(data: Path, dev: bool, taught: list[Example]) -> list[Example]:
    if not dev or (data / "dev.jsonl").exists():
        return common.read(data, "dev")[:DEV_ROWS] if dev else common.read(data, "test")
    texts = {example.text for example in taught}
    return random.Random(0).sample([e for e in common.read(data, "train") if e.text not in texts], DEV_ROWS)


def measure(data: Path, split: str, dev: bool) -> dict[str, Any]:
    scores, seconds = [], []
    for examples in draws(data, split):
        with common.scratch_project() as project:
            started = time.perf_counter()
            project.train(examples)
            seconds.append(time.perf_counter() - started)
            scores.append(common.percent(project.evaluate(scored_rows(data, dev, examples)).slot_f1))
    return {"slot_f1": round(mean(scores), 2), "draws": scores, "seconds": round(mean(seconds), 1)}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    sets = [(name, f"{EACH} a class") for name in ("snips", "massive-en")]
    sets += [("restaurants8k", "train_128"), ("restaurants8k", "train_512")]
    runs = {f"{n}, {split}": partial(measure, options.data / n, split, options.dev) for n, split in sets}
    common.run("slots_dev" if options.dev else "slots", runs, options.again)
