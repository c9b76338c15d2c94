"""Fit discovery's scorers on the tasks of discovery_tasks.py, and write src/newleaf/discovery/weights.json.

With --ablate it writes no weights. It tries each setting's other values, and each scorer without each signal, always on
data sets that the scorers were not fitted on. Change SETTINGS where another value gains a point or more. A signal
whose removal costs next to nothing can go, but one at a time, since a like one may be standing in for it.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import common
import numpy as np
from discovery_tasks import FITTED_ON, Task, tasks_of
from sklearn.linear_model import LogisticRegression

from newleaf.discovery import weights as weights_module
from newleaf.discovery.find import Found, Mapped, group, map_traffic
from newleaf.discovery.groups import one_hot
from newleaf.discovery.inputs import choose_anchors
from newleaf.discovery.weights import Question, Scorer, Settings, Weights, mix_for
from newleaf.parallel import one_blas_thread

# The value in use, and then the others that --ablate tries. Where a rule can be turned off, one of them does that.
SETTINGS: dict[str, Sequence[Any]] = {
    "same_input": (0.93,),
    "copy_containment": (0.8, 9),
    "copies_abound": (0.4, 0),
    "siblings_abound": (0.25, 1),
    "anchors": (40, 20),
    "whitening": (0.4, 0),
    "denoising": (1.0, 0, 2),
    "stronger_denoising": (3.0,),
    "stronger_if_gaining": (0.02, 1),
    "spelling": (0.3, 0),
    "voters": (20, 40),
    "ridge": (0.15, 1.0),
    "linked": (12, 18),
    "smoothing_steps": (4, 0),
    "fragment_size": (5, 8),
    "usual_cohesion": (0.35, 0.5),
    "join_above": (0.45, 0.35, 0.55),
    "join_above_with_no_examples": (0.7, 0.45),
    "new_above": (0.6, 0.5),
    "member_above": (0.45, 0.35),
    "merge_above": (0.4,),
}
CHOSEN = Settings(**{name: values[0] for name, values in SETTINGS.items()})
SCORERS = "same_class", "known_class", "coherent", "member", "known_member"
ROUNDS = 3  # each fits on the questions that came up under the scorers of the round before
_ROWS_OF_A_QUESTION, _HEAVIEST = 150, 33
_PENALTY, _MOST_CASES = 1e-3, 30_000
_LEEWAY = 0.6  # how freely a weight may differ with the size of the project

Prepared = list[tuple[Task, Mapped]]


@dataclass(frozen=True)
class Answered:
    """A question that came up in a task, with its right answers and the weight of each."""

    task: Task
    signals: dict[str, np.ndarray]
    right: np.ndarray
    weights: np.ndarray


class Table(NamedTuple):
    """A row for each case."""

    signals: np.ndarray
    mixes: np.ndarray  # of sizes of project
    right: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Table":
        return Table(*(column[rows] for column in self))


@dataclass(frozen=True)
class Recorder:
    """Stands in for a scorer, and notes its questions. With no scorer yet, it gives the right answers."""

    name: str
    scorer: Scorer | None
    task: Task
    mapped: Mapped
    noted: list[Answered]

    def chances(self, question: Question) -> np.ndarray:
        groups, (first, *second) = question.groups, question.about
        truth = np.append(self.task.truth[self.mapped.in_graph], groups.graph.anchor_classes)
        shares, known = groups.mean_of(one_hot(truth, max(truth.max() + 1, 1))).toarray(), groups.graph.classes.known
        shares[:known] = np.eye(known, shares.shape[1])
        main, purity = shares.argmax(1), shares.max(1)
        if self.name.endswith("member"):
            right, weights = truth[first] == main[second[0]], np.ones(len(first))
        else:
            weights = groups.sizes[first].clip(max=_HEAVIEST)
            if self.name == "coherent":
                right = np.interp(purity[first], [0.4, 0.7], [0, 1])
            else:
                right = (main[first] == main[second[0]]) & (np.minimum(purity[first], purity[second[0]]) >= 0.4)
        if len(rows := np.random.default_rng(0).permutation(len(first))[:_ROWS_OF_A_QUESTION]):
            signals = {name: values[rows] for name, values in question.signals.items()}
            scale = len(first) / len(rows)
            self.noted.append(Answered(self.task, signals, right[rows].astype(float), scale * weights[rows]))
        return self.scorer.chances(question) if self.scorer else right.astype(float)


def prepare(tasks: Sequence[Task], settings: Settings) -> Prepared:
    def with_anchors(task: Task) -> Any:
        inputs, rows = task.inputs, choose_anchors(task.inputs.anchor_classes, settings.anchors)
        return replace(inputs, anchors=inputs.anchors.take(rows.tolist()), anchor_classes=inputs.anchor_classes[rows])

    return [(task, map_traffic(with_anchors(task), settings)) for task in tasks if len(task.truth)]


def questions(prepared: Prepared, settings: Settings, weights: Weights | None) -> dict[str, list[Answered]]:
    noted: dict[str, list[Answered]] = {name: [] for name in SCORERS}
    for task, mapped in prepared:
        scorers: Any = (Recorder(name, getattr(weights, name, None), task, mapped, noted[name]) for name in SCORERS)
        group(mapped, Weights(settings, *scorers))
    return noted


def table(answered: Sequence[Answered], names: Collection[str]) -> Table:
    """A large task counts for only a little more than a small one."""
    totals = Counter[int]()
    for item in answered:
        totals[id(item.task)] += item.weights.sum()
    return Table(
        np.vstack([np.column_stack([item.signals[name] for name in names]) for item in answered]).astype(float),
        np.vstack([np.tile(mix_for(item.task.inputs.classes), (len(item.right), 1)) for item in answered]),
        np.concatenate([item.right for item in answered]),
        np.concatenate([item.weights / totals[id(item.task)] ** 0.7 for item in answered]),
    )


def regression(cases: Table) -> np.ndarray:
    """A row for each signal and then the bias, with a column for each size of project.

    Each weight is a shared part and a smaller one for that size. A right answer between 0 and 1 counts partly as each.
    """
    if len(cases.right) > _MOST_CASES:
        chances = np.minimum(1, _MOST_CASES * cases.weights / cases.weights.sum())
        cases = cases._replace(weights=cases.weights / chances).take(
            np.random.default_rng(0).random(len(chances)) < chances
        )
    signals, mixes, right, weights = cases
    centre, scale = signals.mean(0), signals.std(0) + 1e-9
    terms = np.column_stack([(signals - centre) / scale, np.ones(len(right))])
    terms = np.hstack([terms, *(_LEEWAY * terms * mix[:, None] for mix in mixes.T)])
    rows = np.flatnonzero(both := np.append(weights * right, weights * (1 - right)) / weights.sum())
    fitted = LogisticRegression(C=1 / _PENALTY, solver="newton-cholesky")
    fitted.fit(terms[rows % len(right)], rows < len(right), both[rows])
    shared, *parts = fitted.coef_.reshape(4, -1)
    scaled = (shared + _LEEWAY * np.array(parts)).T
    slopes = scaled[:-1] / scale[:, None]
    return np.vstack([slopes, scaled[-1] + fitted.intercept_ - centre @ slopes])


def fit(noted: dict[str, list[Answered]], settings: Settings, without: str | None = None) -> Weights:
    scorers = {}
    for name, answered in noted.items():
        names, used = [*answered[0].signals], [item for item in answered if item.task.data_set != without]
        *weights, bias = regression(table(used, names)).round(3).tolist()
        scorers[name] = Scorer(dict(zip(names, weights, strict=True)), bias)
    return Weights(settings, **scorers)


def score(task: Task, found: Found) -> dict[str, float]:
    """`score` is the mean F1 of each hidden class's best candidate, less a charge for each other candidate."""
    truth, known = task.truth, task.inputs.classes.known
    sizes, least = Counter(truth.tolist()), 30 if task.inbox == "near copies" else 6
    best = {label: 0.0 for label, size in sizes.items() if label >= known and size >= least}
    charge, false = 0.0, 0
    for rows in sorted((g.rows for g in found.groups if g.of_class is None), key=len, reverse=True):
        label, count = max(Counter(truth[rows].tolist()).items(), key=lambda item: item[1] * (item[0] >= 0))
        if label in best and count >= 0.4 * len(rows):
            charge += 0.3 * (best[label] > 0)
            best[label] = max(best[label], 2 * count / (len(rows) + sizes[label]) * min(1, count / len(rows) / 0.8))
        else:  # it does most harm if it takes a known class's traffic
            charge, false = charge + 0.3 + 0.5 * np.isin(truth[rows], range(known)).mean(), false + 1
    return {"score": 100 * (sum(best.values()) - charge) / max(len(best), 5), "false classes": false}


def scores_left_out(prepared: Prepared, noted: dict[str, list[Answered]], settings: Settings) -> dict[str, Any]:
    """Each task is run under scorers that were fitted without its data set."""
    weights = {name: fit(noted, settings, name) for name in {task.data_set for task, _ in prepared}}
    scored = defaultdict(list)
    for task, mapped in prepared:
        result = score(task, group(mapped, weights[task.data_set]))
        for key in "all", task.kind, f"inbox: {task.inbox}":
            scored[key].append(result)
    return {
        key: {n: round(float(mean(r[n] for r in results)), 2) for n in results[0]} for key, results in scored.items()
    }


def signal_costs(answered: Sequence[Answered]) -> dict[str, float]:
    """By what percentage the log loss on left-out data sets rises without each signal."""
    names = [*answered[0].signals]
    cases = table(answered, names)
    data_sets = np.concatenate([[item.task.data_set] * len(item.right) for item in answered])

    def loss(signals: np.ndarray) -> float:
        odds = np.zeros(len(signals))
        for left_out in (data_sets == name for name in np.unique(data_sets)):
            weights = cases.mixes[left_out] @ regression(cases._replace(signals=signals).take(~left_out)).T
            odds[left_out] = np.vecdot(signals[left_out], weights[:, :-1]) + weights[:, -1]
        return float(cases.weights @ (np.logaddexp(0, odds) - odds * cases.right))

    whole = loss(cases.signals)
    return {name: round(100 * (loss(np.delete(cases.signals, at, 1)) / whole - 1), 1) for at, name in enumerate(names)}


def all_tasks(data: Path) -> list[Task]:
    return [task for source in FITTED_ON for task in tasks_of(data, source)]


def write_weights(data: Path) -> dict[str, Any]:
    with one_blas_thread():
        prepared, weights = prepare(all_tasks(data), CHOSEN), None
        for _ in range(ROUNDS):
            weights = fit(noted := questions(prepared, CHOSEN, weights), CHOSEN)
        Path(weights_module.__file__).with_suffix(".json").write_text(json.dumps(asdict(weights), indent=2) + "\n")
        return {"tasks": len(prepared), **scores_left_out(prepared, noted, CHOSEN)}


def try_settings(data: Path, **changes: Any) -> dict[str, Any]:
    """On a third of the tasks, with the scorers fitted again."""
    with one_blas_thread():
        prepared = prepare(all_tasks(data)[::3], settings := replace(CHOSEN, **changes))
        noted = questions(prepared, settings, replace(weights_module.fitted_weights(), settings=settings))
        return scores_left_out(prepared, noted, settings)["all"]


def try_signals(data: Path) -> dict[str, Any]:
    with one_blas_thread():
        noted = questions(prepare(all_tasks(data), CHOSEN), CHOSEN, weights_module.fitted_weights())
        return {name: signal_costs(answered) for name, answered in noted.items()}


def ablations(data: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    yield "without each signal", partial(try_signals, data)
    yield "settings in use", partial(try_settings, data)
    for name, (_, *others) in SETTINGS.items():
        for value in others:
            yield f"{name} {value}", partial(try_settings, data, **{name: value})


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--ablate", action="store_true")
    options = parser.parse_args()
    if options.ablate:
        common.run("discovery_ablations", dict(ablations(options.data)), options.again, workers=2)
    else:
        common.run("discovery_fit", {"left out": partial(write_weights, options.data)}, again=True)
