"""How well check ranks swapped labels, and how the time to read a file grows with its rows."""

import random
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import common

import newleaf

SWAPPED, LOOKED_AT = 0.02, 0.04
SIZES = 100_000, 1_000_000


def swapped_labels(data: Path, seed: int) -> dict[str, Any]:
    examples, chance = common.read(data, "train"), random.Random(seed)
    labels = sorted({example.label for example in examples})
    swapped = set(chance.sample(range(len(examples)), round(SWAPPED * len(examples))))
    for place in sorted(swapped):
        others = [label for label in labels if label != examples[place].label]
        examples[place] = replace(examples[place], label=chance.choice(others))
    checkup, rows = newleaf.check(examples), {examples[place].row for place in swapped}
    top = {doubt.row for doubt in checkup.ranking[: round(LOOKED_AT * len(examples))]}
    flagged = {finding.rows[0].row for finding in checkup.findings if finding.kind == "wrong label"}
    return {
        "swapped": len(rows),
        "in_top": common.percent(len(rows & top) / len(rows)),
        "flagged": len(flagged),
        "swapped_and_flagged": len(rows & flagged),
    }


def reading(data: Path, suffix: str) -> dict[str, Any]:
    """CPU seconds. Each file repeats the data set, with a number after each text."""
    given, seconds = common.read(data, "train"), {}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            file, repeated = Path(folder, f"rows.{suffix}"), (given[row % len(given)] for row in range(size))
            newleaf.write_examples(file, (replace(e, input=f"{e.text} {row}") for row, e in enumerate(repeated)))
            started = time.process_time()
            count = len(newleaf.read_examples(file).examples)
            seconds[count] = round(time.process_time() - started, 1)
    return seconds


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    runs = {f"check, seed {seed}": partial(swapped_labels, options.data / "banking77", seed) for seed in (1, 2, 3)}
    runs |= {
        f"read {own}": partial(reading, options.data / "massive-en", own) for own in ("jsonl", "csv", "yml", "xlsx")
    }
    common.run("own_data", runs, options.again)
