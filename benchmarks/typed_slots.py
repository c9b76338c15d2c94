"""Typed slots on NLU++'s banking texts: how many spans are found, and how many of those are resolved rightly."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import common

NOW = "2022-03-15T09:00"  # the data set's values count from it
TYPES = {
    **dict.fromkeys(["date", "date_from", "date_to"], "date"),
    **dict.fromkeys(["time", "time_from", "time_to"], "time"),
    "number": "number",
    "amount_of_money": "money",
}
GROUPS = {"date": "dates", "time": "times", "number": "numbers and money", "money": "numbers and money"}
FOLDS = 3


def rows_of(folder: Path, split: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in common.file(folder, split).read_text(encoding="utf-8").splitlines()]


def counts_on(train: list[dict[str, Any]], test: list[dict[str, Any]], marked: bool) -> Counter[tuple[str, str]]:
    """A span is found if a slot of its type has exactly its place. Spans with no value in the data are left out."""
    examples = [
        row | {"slots": [{key: slot[key] for key in ("name", "start", "end")} for slot in row["slots"] if marked]}
        for row in train
    ]
    with common.scratch_project() as project:
        project.train(examples, slot_types=TYPES if marked else {type: type for type in GROUPS})
        answers = project.predict([row["text"] for row in test], now=NOW)
    counts = Counter[tuple[str, str]]()
    for row, answer in zip(test, answers, strict=True):
        values = {(slot.type, slot.start, slot.end): slot.resolved for slot in answer.slots}
        for slot in (slot for slot in row["slots"] if slot["name"] in TYPES and slot.get("resolved") is not None):
            group, key = GROUPS[TYPES[slot["name"]]], (TYPES[slot["name"]], slot["start"], slot["end"])
            counts[group, "spans"] += 1
            if key in values:
                counts[group, "found"] += 1
                counts[
                    group, "null" if values[key] is None else "right" if values[key] == slot["resolved"] else "wrong"
                ] += 1
    return counts


def measure(folder: Path, dev: bool, marked: bool) -> dict[str, Any]:
    """With `dev`, each third of the training rows is answered by a model of the others."""
    train = rows_of(folder, "train")
    parts = [([row for n, row in enumerate(train) if n % FOLDS != k], train[k::FOLDS]) for k in range(FOLDS)]
    counts = sum(
        (counts_on(*part, marked) for part in (parts if dev else [(train, rows_of(folder, "test"))])), Counter()
    )
    result: dict[str, Any] = {}
    for group in dict.fromkeys(GROUPS.values()):
        own = {what: counts[group, what] for what in ("spans", "found", "right", "null", "wrong")}
        result[group] = own | {
            "right among found": common.percent(own["right"] / own["found"] if own["found"] else None)
        }
    return result


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument(
        "--dev", action="store_true", help="score rows that are held out of train, and not the test rows"
    )
    options = parser.parse_args()
    run = partial(measure, options.data / "nlupp-banking", options.dev)
    runs = {"with marks": partial(run, True), "types alone": partial(run, False)}
    common.run("typed_slots_dev" if options.dev else "typed_slots", runs, options.again)
