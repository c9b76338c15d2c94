"""Real traffic: train on a bot's examples, pour half of its traffic into the inbox, and score on the other half.

With labels, four rounds of `teach` are answered with the true ones, each followed by `grow`. With --dev the bots are
made up, and the method was chosen on those.
"""

import random
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common
from made_up_bots import examples_and_halves

import newleaf
from newleaf import Example

ROUNDS, LABELS = 4, 25
REAL = "hint3-sofmattress", "hint3-curekart"
MADE_UP = [
    (name, seed) for name, count in [("banking77", 3), ("clinc150", 1), ("massive-en", 2)] for seed in range(count)
]


def scores(project: newleaf.Project, test: list[Example]) -> dict[str, float]:
    pairs = list(zip(test, project.predict([example.text for example in test]), strict=True))
    given = [(example, answer) for example, answer in pairs if answer.label]
    precision = mean(answer.label == example.label for example, answer in given) if given else 1
    return {
        "answered_right": mean(answer.label == example.label for example, answer in pairs),
        "in_scope": mean(answer.label == example.label for example, answer in pairs if example.label),
        "precision": precision,
        "overconfidence": mean(answer.confidence for _, answer in given) - precision if given else 0,
        "answered": len(given) / len(pairs),
    }


def one_half(examples: list[Example], poured: list[Example], test: list[Example]) -> dict[str, dict[str, float]]:
    truth, results, refusals = {example.text: example.label for example in poured}, {}, []

    def grow(project: newleaf.Project, texts: list[str], **options: Any) -> None:
        """A refused release stays refused, and is counted."""
        outcome = project.grow([{"text": text, "label": truth[text]} for text in texts], **options)
        refusals.append(outcome.refused)
        if outcome.refused:
            print("Refused:", options, [damage.message for damage in outcome.gate.damage], flush=True)

    def record(name: str, project: newleaf.Project, **more: float) -> None:
        results[name] = scores(project, test) | more | {"refused": sum(refusals) / max(1, len(refusals))}
        refusals.clear()

    with common.scratch_project() as start:
        start.train(examples)
        start.discover([example.text for example in poured])
        record("no labels", start)
        with common.scratch_project(start) as project:
            grow(project, [], self_train=True)
            record("no labels, self-trained", project)
        with common.scratch_project(start) as project:
            drawn = random.Random(0).sample(sorted(truth), ROUNDS * LABELS)
            for turn in range(ROUNDS):
                grow(project, drawn[turn::ROUNDS])
            record("random labels", project)
        with common.scratch_project(start) as project:
            for _ in range(ROUNDS):
                grow(project, [question.input for question in project.teach(LABELS).inputs])
            estimate = project.evaluate().on_traffic
            record("teach", project, estimate=estimate.answered_right.value if estimate else 0)
            with common.scratch_project(project) as strict:
                grow(strict, [], min_precision=0.9)
                record("teach, at least 90% right", strict)
            grow(project, [], self_train=True)
            record("teach, self-trained", project)
    return results


def measure(data: Path, name: str, seed: int | None) -> dict[str, Any]:
    examples, first, second = examples_and_halves(data, name, seed)
    halves = one_half(examples, first, second), one_half(examples, second, first)
    means = {
        way: {key: round(50 * sum(h[way][key] for h in halves), 1) for key in row} for way, row in halves[0].items()
    }
    return means


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    bots = MADE_UP if options.dev else [(name, None) for name in REAL]
    runs = {
        name if seed is None else f"{name} {seed}": partial(measure, options.data, name, seed) for name, seed in bots
    }
    common.run("traffic_dev" if options.dev else "traffic", runs, options.again, workers=2)
