"""Discovery: hide some classes, mix their rows into unlabelled traffic, and run discover once."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import common
import numpy as np
from sklearn.cluster import HDBSCAN, KMeans

import newleaf
from newleaf import Example
from newleaf.data.inputs import name_of
from newleaf.project.features import FeatureSource

HIDDEN, HIDDEN_OF_FEW = 10, 5
CHOICES = 0, 1, 2  # how far the hidden classes are shifted in sorted order


def hidden_among(labels: list[str], choice: int) -> list[str]:
    count = HIDDEN if len(labels) >= 3 * HIDDEN else HIDDEN_OF_FEW
    return [labels[i * len(labels) // count + choice] for i in range(count)]


def split(
    data: Path, name: str, hide: bool = True, choice: int = 0
) -> tuple[list[Example], list[Example], list[Example]]:
    """The rows to train on, the traffic, and all rows of the hidden classes."""
    rows = defaultdict(list)
    for example in common.read(data / name, "train"):
        rows[example.label].append(example)
    labels, are_texts = sorted(rows), bool(example.text)
    hidden = hidden_among(labels, choice)
    of_hidden, of_known = (50, 15) if are_texts else (20, 5)

    shuffler = random.Random(choice)
    training, traffic = [], common.read(data / "clinc150", "out_of_scope_dev") if are_texts else []
    for label in labels:
        shuffler.shuffle(rows[label])
        if label not in hidden:
            traffic += rows[label][:of_known]
            training += rows[label][of_known:]
        elif hide:
            traffic += rows[label][:of_hidden]
    return training, traffic, [example for label in hidden for example in rows[label]]


def score(groups: Sequence[Sequence[str]], traffic: list[Example], known: Sequence[str]) -> dict[str, Any]:
    truth = {name_of(example.input): example.label for example in traffic}
    if not (hidden := set(truth.values()) - {None, *known}):
        return {"proposed": len(groups)}
    gathered = Counter()
    for members in groups:
        label, count = Counter(truth[member] for member in members).most_common(1)[0]
        if label in hidden and count >= max(8, 0.8 * len(members)):
            gathered[label] = max(count, gathered[label])
    share = gathered.total() / sum(example.label in hidden for example in traffic)
    return {"found": len(gathered), "proposed": len(groups), "gathered": common.percent(share)}


def discover(project: newleaf.Project, traffic: list[Example], given: list[Example] | None = None) -> dict[str, Any]:
    candidates = project.discover([example.input for example in given or traffic]).candidates
    known = project.model().classes if project.live else []
    return score([candidate.members for candidate in candidates if candidate.is_new], traffic, known)


def plain_clustering(project: newleaf.Project, traffic: list[Example]) -> dict[str, Any]:
    """All the traffic's embeddings. A cluster of 8 or more is proposed if 70% of it is doubtful."""
    model, inputs = project.model(), [example.input for example in traffic]
    features = model.features(inputs)
    doubtful = np.array([own.novelty > model.calibration.doubtful_above for own in model.answer(inputs, features)])
    classes, results = len({example.label for example in traffic} - {None}), {}
    for name, method in [("hdbscan", HDBSCAN(8, 3, copy=True)), ("k-means", KMeans(classes, n_init=3, random_state=0))]:
        numbers = method.fit_predict(features.embeddings)
        clusters = (np.flatnonzero(numbers == number) for number in range(numbers.max() + 1))
        groups = [
            [name_of(inputs[row]) for row in own] for own in clusters if len(own) >= 8 and doubtful[own].mean() >= 0.7
        ]
        results[name] = score(groups, traffic, model.classes)
    return results


def measure(data: Path, name: str, choice: int) -> dict[str, Any]:
    training, traffic, _ = split(data, name, choice=choice)
    with common.scratch_project() as project, common.scratch_project() as unlabelled:
        project.train(training)
        model, quiet = project.model(), split(data, name, False, choice)[1]
        answers = model.predict([example.input for example in traffic])
        recorded = [
            e for e, own in zip(traffic, answers, strict=True) if own.novelty > model.calibration.doubtful_above
        ]
        results = plain_clustering(project, traffic)
        for variant, whole, given in [
            ("newleaf", traffic, None),
            ("recorded", traffic, recorded),
            ("quiet", quiet, None),
        ]:
            with common.scratch_project(project) as copy:
                results[variant] = discover(copy, whole, given)
        new = [example for example in traffic if example.label not in model.classes]
        return {**results, "no labels": discover(unlabelled, new)}


def second_look(data: Path) -> dict[str, Any]:
    """CPU seconds, once the inputs are encoded, of a look at a whole inbox and of the next, after 90 more inputs."""
    texts = [example.input for split in ("dev", "test") for example in common.read(data / "clinc150", split)]
    texts += [example.input for name in ("massive-en", "banking77") for example in common.read(data / name, "train")]
    arriving = [example.input for example in common.read(data / "clinc150", "out_of_scope_dev")[:90]]
    results = {}
    with common.scratch_project() as project:
        project.train(common.read(data / "clinc150", "train"))
        FeatureSource.of(project.model(), project.path / "cache").features([*texts, *arriving])
        for size in 7_500, 29_000:
            with common.scratch_project(project) as copy:
                for name, traffic in ("whole", texts[:size]), ("90 more", arriving):
                    started = time.process_time()
                    copy.discover(traffic)
                    results[f"{size}, {name}"] = round(time.process_time() - started, 1)
    return results


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    names = "clinc150", "banking77", "amazon-reviews", "caltech101"
    runs = {f"{name} {choice}": partial(measure, options.data, name, choice) for name in names for choice in CHOICES}
    runs["second look"] = partial(second_look, options.data)
    common.run("discovery", runs, options.again, workers=2)
