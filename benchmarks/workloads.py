"""The inputs that speed.py times: texts, slots, tickets and images, each small, usual and ten times the usual size.

The small and the large ones come from data that no speed was tuned on. Where a data set is too small for its size, its
rows are repeated with two more words at the end of each.
"""

import csv
import json
import random
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path, PurePosixPath

SMALL, USUAL, LARGE = SIZES = "small", "usual", "ten times"
# The data sets of each workload, and how many examples and inputs of traffic it has.
WORKLOADS = {
    ("texts", SMALL): (["hint3-sofmattress"], 300, 300),
    ("texts", USUAL): (["clinc150"], 15_000, 7500),
    ("texts", LARGE): (["banking77", "clinc150"], 150_000, 75_000),
    ("slots", SMALL): (["snips"], 150, 300),
    ("slots", USUAL): (["massive-en"], 11_514, 5000),
    ("slots", LARGE): (["snips", "massive-en"], 115_000, 50_000),
    ("tickets", SMALL): (["issues-vscode"], 45, 45),
    ("tickets", USUAL): (["issues-react"], 300, 300),
    ("tickets", LARGE): (["issues-vscode", "issues-react"], 3000, 3000),
    ("images", SMALL): (["tiny-imagenet"], 40, 20),
    ("images", USUAL): (["caltech101"], 200, 100),
    ("images", LARGE): (["tiny-imagenet"], 2000, 1000),
}
SINGLES = 3  # grows by one example, whose median counts; a large project has one
_LONGEST = 200_000  # characters; the released version refuses a longer ticket


@dataclass(frozen=True)
class Workload:
    """Files of JSON Lines. `old` lacks the classes that are in `new`, and each of `singles` has one more example."""

    old: Path
    new: Path
    singles: list[Path]
    test: Path
    traffic: Path
    first_traffic: Path  # 12% of it,
    more_traffic: Path  # and a tenth as much again
    one_input: str


def written(rows: Iterable[dict], path: Path) -> Path:
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def workload(data: Path, kind: str, size: str, folder: Path) -> Workload:
    names, examples, inputs = WORKLOADS[kind, size]
    training, test = (rows_of(data, names, splits, folder) for splits in (["train"], ["dev", "test"]))
    if kind == "images":
        kept = sorted({row["label"] for row in training})[: max(4, examples // 20)]
        training, test = ([row for row in rows if row["label"] in kept] for rows in (training, test))
    training, test = sized(data, training, examples), sized(data, [row for row in test if row["label"]], inputs)
    new = set(sorted({row["label"] for row in training})[::15])
    singles = [row for row in test if row["label"] not in new][: 1 if size == LARGE else SINGLES]
    traffic, first = [{key: row[key] for key in ("text", "image") if key in row} for row in test], 12 * inputs // 100
    return Workload(
        written([row for row in training if row["label"] not in new], folder / "old.jsonl"),
        written([row for row in training if row["label"] in new], folder / "new.jsonl"),
        [written([row], folder / f"single{number}.jsonl") for number, row in enumerate(singles)],
        written(test, folder / "test.jsonl"),
        written(traffic, folder / "traffic.jsonl"),
        written(traffic[:first], folder / "first.jsonl"),
        written(traffic[first : first + max(1, first // 10)], folder / "more.jsonl"),
        test[-1].get("text") or str(folder / test[-1]["image"]),
    )


def rows_of(data: Path, names: list[str], splits: list[str], folder: Path) -> list[dict]:
    """Shuffled. Images are unpacked into the folder."""
    rows = []
    for file in (file for name in names for split in splits for file in (data / name).glob(f"{split}.*")):
        if file.suffix == ".zip":
            with zipfile.ZipFile(file) as archive:
                archive.extractall(folder / file.stem)
                paths = [PurePosixPath(file.stem, name) for name in archive.namelist() if not name.endswith("/")]
            rows += [{"image": str(path), "label": path.parent.name} for path in paths]
        elif file.suffix == ".csv":
            csv.field_size_limit(10 * _LONGEST)
            with file.open(newline="", encoding="utf-8") as lines:
                tickets = [(f"{row['title']}\n\n{row['body']}", row["label"]) for row in csv.DictReader(lines)]
            rows += [{"text": text[: _LONGEST - 100], "label": label} for text, label in tickets]
        else:
            rows += map(json.loads, file.read_bytes().splitlines())
    random.Random(0).shuffle(rows)
    return rows


def sized(data: Path, rows: list[dict], count: int) -> list[dict]:
    if count <= len(rows):
        return rows[:count]
    reviews = (data / "amazon-reviews/train.jsonl").read_text(encoding="utf-8")
    words, chooser = sorted(set(re.findall(r"\b[a-z]{4,9}\b", reviews))), random.Random(0)
    copies = islice(cycle(rows), count - len(rows))
    return rows + [row | {"text": " ".join([row["text"], *chooser.choices(words, k=2)])} for row in copies]
