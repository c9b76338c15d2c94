"""Few labels: five examples a class, or only the names, with all of train as unlabelled traffic.

The messy traffic is skewed, and a third of it is from hidden classes and strays. With --dev, the scores are of rows
held out of train, and the method was chosen on those.
"""

import random
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common

import newleaf
from newleaf import Example

ROUNDS, LABELS = 6, 50
HIDDEN_SHARE, DEV_ROWS = 0.2, 2000


def rows_of(data: Path, dev: bool) -> tuple[list[Example], list[Example], list[Example]]:
    """The examples, the traffic with its true labels, and the rows to score."""
    five, traffic = common.read(data, "train_5"), common.read(data, "train")
    if not dev:
        return five, traffic, common.read(data, "test")
    traffic, given = random.Random(0).sample(traffic, len(traffic)), set(five)
    return five, traffic[DEV_ROWS:], [example for example in traffic[:DEV_ROWS] if example not in given]


def scored(project: newleaf.Project, outcome: Any, test: list[Example]) -> dict[str, Any]:
    """Of the live release, so a refusal costs what it would cost a user."""
    if outcome.refused:
        print("Refused:", [damage.message for damage in outcome.gate.damage], flush=True)
    return {"accuracy": common.percent(project.evaluate(test).accuracy), "gate": outcome.gate.verdict}


def from_five(data: Path, dev: bool) -> dict[str, Any]:
    (five, traffic, test), results = rows_of(data, dev), {}
    truth = {example.text: example.label for example in traffic}
    with common.scratch_project() as start:
        results["5 a class"] = scored(start, start.train(five), test)
        start.discover(list(truth))
        with common.scratch_project(start) as project:
            results["with traffic"] = scored(project, project.grow(self_train=True), test)
        for way in ("teach", "random"):
            drawn = random.Random(0).sample(sorted(truth.keys() - {e.text for e in five}), ROUNDS * LABELS)
            with common.scratch_project(start) as project:
                for turn in range(ROUNDS):
                    asked = [q.input for q in project.teach(LABELS).inputs] if way == "teach" else drawn[turn::ROUNDS]
                    labelled = scored(project, project.grow([Example(text, truth[text]) for text in asked]), test)
                results[f"300 labels, {way}"] = labelled | {"refused": len(project.set_aside()) // LABELS}
                results[f"with traffic and 300 labels, {way}"] = scored(project, project.grow(self_train=True), test)
    return results


def from_names(data: Path, dev: bool) -> dict[str, Any]:
    five, traffic, test = rows_of(data, dev)
    with common.scratch_project() as project:
        names = [Example(label.replace("_", " "), label) for label in {example.label for example in five}]
        alone = scored(project, project.train(names), test)
        project.discover([example.text for example in traffic])
        return {"names alone": alone, "with traffic": scored(project, project.grow(self_train=True), test)}


def messy(data: Path, dev: bool) -> dict[str, Any]:
    (five, traffic, test), chance = rows_of(data, dev), random.Random(0)
    labels = sorted({example.label for example in five})
    chance.shuffle(labels)
    hidden, known = set(labels[: (count := round(HIDDEN_SHARE * len(labels)))]), labels[count:]
    kept = {label: min(1, 3 / (1 + 20 * rank / len(known))) for rank, label in enumerate(known)}
    inside = [example for example in traffic if chance.random() < kept.get(example.label, 0)]
    strays = common.read(data.parent / "clinc150", "out_of_scope_dev")
    others = [example for example in traffic if example.label in hidden]
    others = chance.sample(others, min(len(others), len(inside) // 2 - len(strays)))
    truth = {example.text: example.label for example in inside + others + strays}
    outside = [example.text for example in test if example.label in hidden]

    def measured(project: newleaf.Project, outcome: Any, *poured: list[str]) -> dict[str, Any]:
        groups = [Counter(map(truth.get, c.members)) for c in project.discover(*poured).candidates if c.is_new]
        found = {label for g in groups for label, n in g.most_common(1) if n >= max(8, 0.8 * g.total())} & hidden
        return scored(project, outcome, [example for example in test if example.label not in hidden]) | {
            "hidden_unknown": common.percent(mean(answer.label is None for answer in project.predict(outside))),
            "hidden_found": f"{len(found)} of {len(hidden)}",
        }

    with common.scratch_project() as project:
        before = measured(project, project.train([e for e in five if e.label not in hidden]), list(truth))
        return {"5 a class": before, "with traffic": measured(project, project.grow(self_train=True))}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    runs = {
        f"{name}, {protocol.__name__}": partial(protocol, options.data / name, options.dev)
        for protocol in (from_five, from_names, messy)
        for name in ("banking77", "clinc150")
    }
    common.run("few_labels_dev" if options.dev else "few_labels", runs, options.again, workers=2)
