"""newleaf beside five peers, with few examples: five a class, typos and real traffic. Nothing is timed. Linux only."""

import random
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common
import peers
from text_as_typed import with_typos
from traffic import REAL


def trained_on(data: Path, split: str, name: str, home: Path, which: str, **job: Any) -> dict[str, Any]:
    job["train"] = [{"text": example.text, "label": example.label} for example in common.read(data, split)]
    with tempfile.TemporaryDirectory() as folder:
        return peers.step(name, home, folder, which, job, cores=1)


def share_right(answers: list[str | None], labels: list[str | None]) -> float:
    return common.percent(mean(answer == label for answer, label in zip(answers, labels, strict=True)))


def five_a_class(data: Path, name: str, home: Path) -> dict[str, Any]:
    """The accuracy of the best label, on the test as it is and with typos."""
    test, chance = common.read(data, "test"), random.Random(1)
    tests = {"accuracy": [row.text for row in test], "with_typos": [with_typos(row.text, chance) for row in test]}
    guesses = trained_on(data, "train_5", name, home, "few_examples", tests=tests)
    labels = [row.label for row in test]
    return {key: share_right([label for label, _ in guesses[key]], labels) for key in tests}


def real_traffic(data: Path, name: str, home: Path) -> dict[str, Any]:
    """Unknown is right only for a null label. `best_in_hindsight` is what no threshold on the score can beat."""
    test = common.read(data, "test")
    strays = [row.text for row in common.read(data.parent / "clinc150", "out_of_scope_dev")]
    given = trained_on(data, "train", name, home, "traffic", test=[row.text for row in test], strays=strays)
    labels, scores = [row.label for row in test], [score for _, score in given["guesses"]]
    cuts = ([label if score >= cut else None for label, score in given["guesses"]] for cut in {*scores, float("inf")})
    return {
        "answered_right": share_right(given["answers"], labels),
        "answered": common.percent(mean(answer is not None for answer in given["answers"])),
        **peers.aurocs([label is not None for label in labels], scores, given["ood_scores"]),
        "best_in_hindsight": max(share_right(answers, labels) for answers in cuts),
    }


if __name__ == "__main__":
    options, homes = peers.set_up(__doc__)
    runs = {
        f"{name}: {task}": partial(measure, options.data / task, name, home)
        for name, home in homes.items()
        for task, measure in {"banking77": five_a_class, **dict.fromkeys(REAL, real_traffic)}.items()
    }
    common.run("peers_few_examples", runs, options.again)
