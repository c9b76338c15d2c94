"""Unattended growth: from 50 labelled classes, ten rounds of discover --accept-all and grow, with no labels."""

import random
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common
from scipy.optimize import linear_sum_assignment

from newleaf import Example

LABELLED, ROUNDS, NEW, STRAYS = 50, 10, 5, 20
SEEDS = 0, 1, 2  # settings were chosen on others, and on the dev split


def match(made: dict[str, Counter], taken: set[str | None]) -> dict[str, str]:
    """Pair the new classes with true ones that have no class yet, one to one, for the most rows."""
    free = sorted({label for counts in made.values() for label in counts} - taken - {None})
    shared = [[counts[label] for label in free] for counts in made.values()]
    pairs = zip(*linear_sum_assignment(shared, maximize=True), strict=True) if made and free else []
    return {list(made)[row]: free[column] for row, column in pairs if shared[row][column]}


def measure(data: Path, seed: int, labelled: bool = False, scored_on: str = "test") -> dict[str, Any]:
    """With `labelled`, each round grows with the new classes' true labels instead, which is the ceiling."""
    shuffler, rows, test = random.Random(seed), defaultdict(list), common.read(data, scored_on)
    for example in common.read(data, "train"):
        rows[example.label].append(example)
    order, strays = sorted(rows), common.read(data, "out_of_scope_dev")
    for items in (order, strays, *rows.values()):
        shuffler.shuffle(items)
    later = {label: own[: len(own) * 3 // 10] for label, own in rows.items()}
    first = {label: own[len(later[label]) :] for label, own in rows.items()}
    truth = {example.text: example.label for own in (*rows.values(), strays) for example in own}
    meaning, accuracies, refused = {label: label for label in order[:LABELLED]}, [], 0

    with common.scratch_project() as project:
        project.train([example for label in meaning for example in first[label]])
        for number in range(ROUNDS):
            earlier, new = order[: LABELLED + NEW * number], order[LABELLED + NEW * number :][:NEW]
            arriving: list[Example] = [example for label in new for example in first[label]]
            if labelled:
                outcome, meaning = project.grow(arriving), meaning | dict(zip(new, new, strict=True))
            else:
                arriving += [e for label in earlier for e in later[label][number::ROUNDS]] + strays[number::ROUNDS][
                    :STRAYS
                ]
                project.discover([example.text for example in arriving], accept_all=True)
                before, outcome = set(project.model().classes), project.grow()
                made = {label: Counter() for label in project.model().classes if label not in before}
                for example in project.examples():
                    made.get(example.label, Counter())[truth[example.text]] += 1
                meaning = {label: own for label, own in meaning.items() if label in project.model().classes}
                meaning |= match(made, set(meaning.values()))
            refused += outcome.refused
            scored = [example for example in test if example.label in earlier + new]
            answers = project.predict([example.text for example in scored])
            right = [meaning.get(answer.best_guess) == e.label for e, answer in zip(scored, answers, strict=True)]
            accuracies.append(mean(right))
        return {
            "ila": common.percent(mean(accuracies)),
            "last": common.percent(accuracies[-1]),
            "last_on_labelled": common.percent(
                mean(own for e, own in zip(scored, right, strict=True) if e.label in order[:LABELLED])
            ),
            "made": len(project.model().classes) - LABELLED,
            "matched": len(meaning) - LABELLED,
            "refused": refused,
        }


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    runs = {
        f"{name} {seed}": partial(measure, options.data / "clinc150", seed, name == "true labels")
        for name in ("unattended", "true labels")
        for seed in SEEDS
    }
    common.run("unattended", runs, options.again, workers=2)
