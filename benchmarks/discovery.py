"""Discovery: hide ten classes, mix their rows into unlabelled traffic, and run discover once."""

import random
import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import common

import newleaf
from newleaf import Example

HIDDEN, HIDDEN_ROWS, KNOWN_ROWS = 10, 50, 15


def split(data: Path, name: str, hide: bool = True) -> tuple[list[Example], list[Example], list[Example]]:
    """The rows to train on, the traffic, and all rows of the hidden classes."""
    rows = defaultdict(list)
    for example in common.read(data / name, "train"):
        rows[example.label].append(example)
    labels = sorted(rows)
    hidden = [labels[i * len(labels) // HIDDEN] for i in range(HIDDEN)]

    shuffler = random.Random(0)
    training, traffic = [], common.read(data / "clinc150", "out_of_scope_dev")
    for label in labels:
        shuffler.shuffle(rows[label])
        if label not in hidden:
            traffic += rows[label][:KNOWN_ROWS]
            training += rows[label][KNOWN_ROWS:]
        elif hide:
            traffic += rows[label][:HIDDEN_ROWS]
    return training, traffic, [example for label in hidden for example in rows[label]]


def discover(project: newleaf.Project, traffic: list[Example]) -> dict[str, Any]:
    candidates = [c for c in project.discover([example.text for example in traffic]).candidates if c.is_new]
    hidden = {example.label for example in traffic} - {None, *project.model().classes}
    if not hidden:
        return {"proposed": len(candidates)}

    truth = {example.text: example.label for example in traffic}
    gathered, names = Counter(), {}
    for candidate in candidates:
        label, count = Counter(truth[text] for text in candidate.members).most_common(1)[0]
        if label in hidden and count >= max(8, 0.8 * candidate.size) and count > gathered[label]:
            gathered[label], names[label] = count, candidate.name
    return {
        "found": len(gathered),
        "proposed": len(candidates),
        "gathered": common.percent(gathered.total() / sum(example.label in hidden for example in traffic)),
        "names": names,
    }


def measure(data: Path, name: str, hide: bool = True) -> dict[str, Any]:
    training, traffic, _ = split(data, name, hide)
    with tempfile.TemporaryDirectory() as folder:
        project = newleaf.Project(folder)
        project.train(training)
        return discover(project, traffic)


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    runs = {name: partial(measure, options.data, name) for name in ("clinc150", "banking77")}
    runs["clinc150, nothing new in the traffic"] = partial(measure, options.data, "clinc150", hide=False)
    common.run("discovery", runs, options.again)
