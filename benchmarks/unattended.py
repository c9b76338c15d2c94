"""Unattended growth: discover --accept-all and grow, with no labels.

It runs ten rounds from 50 labelled classes, and one round on half of a real bot's traffic. With --dev it uses other
orders of the classes, the dev split and made-up bots.
"""

import random
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common
from made_up_bots import examples_and_halves
from scipy.optimize import linear_sum_assignment

from newleaf import Example

LABELLED, ROUNDS, NEW, STRAYS = 50, 10, 5, 20
SEEDS, DEV_SEEDS = (0, 1, 2), (3, 4)
REAL_BOTS = "hint3-sofmattress", "hint3-curekart"
MADE_UP_BOTS = [(name, seed) for name in ("clinc150", "massive-en") for seed in range(3)]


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


def one_round(examples: list[Example], poured: list[Example], test: list[Example]) -> dict[str, float]:
    with common.scratch_project() as project:
        project.train(examples)
        known, figures = {example.label for example in examples}, {}
        for when in "before", "after":
            if when == "after":
                proposed = project.discover([example.text for example in poured], accept_all=True).candidates
                figures["refused"] = project.grow().refused
                figures["classes made"] = sum(c.is_new and c.state == "accepted" for c in proposed)
                figures["classes added to"] = sum(not c.is_new and c.state == "accepted" for c in proposed)
            # A class that the machine made is right for a row that fits none of the bot's own.
            answers = [a.label if a.label in known else None for a in project.predict([e.text for e in test])]
            right = [answer == example.label for example, answer in zip(test, answers, strict=True)]
            figures[f"all rows {when}"] = 100 * mean(right)
            figures[f"in scope {when}"] = 100 * mean(r for r, example in zip(right, test, strict=True) if example.label)
    return figures


def measure_bot(data: Path, name: str, seed: int | None) -> dict[str, Any]:
    """Each half of the traffic is poured in once, and the other scored."""
    examples, first, second = examples_and_halves(data, name, seed)
    halves = one_round(examples, first, second), one_round(examples, second, first)
    return {key: round(mean(half[key] for half in halves), 1) for key in halves[0]}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    clinc = options.data / "clinc150"
    if options.dev:
        runs = {f"{name} {seed}": partial(measure_bot, options.data, name, seed) for name, seed in MADE_UP_BOTS}
        runs |= {f"unattended {seed}": partial(measure, clinc, seed, scored_on="dev") for seed in DEV_SEEDS}
    else:
        runs = {name: partial(measure_bot, options.data, name, None) for name in REAL_BOTS}
        for name in "unattended", "true labels":
            runs |= {f"{name} {seed}": partial(measure, clinc, seed, name == "true labels") for seed in SEEDS}
    common.run("unattended_dev" if options.dev else "unattended", runs, options.again, workers=2)
