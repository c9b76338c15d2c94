"""TEXTOIR's protocols: telling unknown classes from known ones, and clustering a test set with few labels."""

import random
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import f1_score
from sklearn.metrics.cluster import contingency_matrix

from newleaf import Example

DATA_SETS, KNOWN_SHARES, SEEDS = ("clinc150", "banking77"), (0.25, 0.5, 0.75), (0, 1, 2)
REJECT_SHARE = 0.1  # for all six cells; `--dev` shows what the others give
DEV_SHARES = 0.06, 0.08, 0.1, 0.12, 0.14
LARGER_ENCODER = "sentence-transformers/all-mpnet-base-v2"


def rows(data: Path, dev: bool) -> tuple[list[Example], list[Example]]:
    """To train on, and to score. BANKING77 has no dev split, so a fifth of train stands in."""
    training = common.read(data, "train")
    if data.name == "clinc150":
        outside = common.read(data, "out_of_scope_dev")
        if dev:  # repeated, to be the share that they are of the test set
            return training, common.read(data, "dev") + 4 * outside
        return training, common.read(data, "test") + outside + common.read(data, "out_of_scope_test")
    if not dev:
        return training, common.read(data, "test")
    random.Random(0).shuffle(training)
    return training[len(training) // 5 :], training[: len(training) // 5]


def known_classes(training: list[Example], share: float, seed: int) -> list[str]:
    labels = sorted({example.label for example in training})
    return random.Random(seed).sample(labels, round(share * len(labels)))


def detection(data: Path, known_share: float, seed: int, dev: bool, encoder: str | None = None) -> dict[str, Any]:
    training, test = rows(data, dev)
    known, results = set(known_classes(training, known_share, seed)), {}
    truth = [example.label if example.label in known else "" for example in test]
    with common.scratch_project() as project:
        project.train([e for e in training if e.label in known], reject_share=REJECT_SHARE, encoder=encoder)
        features = project.model().features(texts := [example.text for example in test])
        for share in DEV_SHARES if dev else [REJECT_SHARE]:
            project.grow(reject_share=share, force=True)
            answers = [answer.label or "" for answer in project.model().answer(texts, features)]
            accuracy = mean(own == answer for own, answer in zip(truth, answers, strict=True))
            results[share] = [common.percent(accuracy), common.percent(f1_score(truth, answers, average="macro"))]
    return results if dev else dict(zip(("accuracy", "macro_f1"), results[REJECT_SHARE], strict=True))


def matched_accuracy(test: list[Example], clusters: Any) -> float | None:
    shared = contingency_matrix([example.label for example in test], clusters)
    return common.percent(shared[linear_sum_assignment(shared, maximize=True)].sum() / len(test))


def clustering(data: Path, seed: int, scored_on: str = "test") -> dict[str, Any]:
    """75% of the classes are known, from a tenth of their rows. The rest of train is traffic."""
    training, test, by_class = common.read(data, "train"), common.read(data, scored_on), defaultdict(list)
    random.Random(seed).shuffle(training)
    for example in training:
        by_class[example.label].append(example)
    labelled = [
        e for label in known_classes(training, 0.75, seed) for e in by_class[label][: round(len(by_class[label]) / 10)]
    ]
    with common.scratch_project() as project:
        project.train(labelled)
        project.discover([example.text for example in training], accept_all=True)
        outcome = project.grow()
        model, texts = project.model(outcome.release), [example.text for example in test]
        features = model.features(texts)
        guesses = [answer.best_guess for answer in model.answer(texts, features)]
    return {
        "newleaf": matched_accuracy(test, guesses),
        "classes": len(Counter(guesses)),
        "gate": outcome.gate.verdict,
        "damage": [damage.message for damage in outcome.gate.damage],
        "k-means": matched_accuracy(
            test, KMeans(len(by_class), n_init=3, random_state=0).fit_predict(features.embeddings)
        ),
        "hdbscan": matched_accuracy(test, HDBSCAN(8, 3, copy=True).fit_predict(features.embeddings)),
    }


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--dev", action="store_true", help="score each rejection share on dev data")
    options, runs = parser.parse_args(), {}
    for name in DATA_SETS:
        for seed in [3] if options.dev else SEEDS:
            for share in KNOWN_SHARES:
                runs[f"{name} {share} {seed}"] = partial(detection, options.data / name, share, seed, options.dev)
                if not options.dev:
                    runs[f"{name} {share} {seed} larger"] = partial(runs[f"{name} {share} {seed}"], LARGER_ENCODER)
            if not options.dev:
                runs[f"{name} clustering {seed}"] = partial(clustering, options.data / name, seed)
    common.run("unknowns_dev" if options.dev else "unknowns", runs, options.again, workers=2)
