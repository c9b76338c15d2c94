"""Print the tables of docs/research/confidence-threshold.md from the saved results, and draw its plots."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

import common
import matplotlib.pyplot as plt
import numpy as np
from common import header, row
from scipy.stats import f_oneway

PLOTS = Path(__file__).parents[1] / "docs/research/plots"
DATA = "ccat50", "amazon-reviews", "cifar100", "emnist", "tiny-imagenet", "caltech101"
TABLE_II_DATA = "cifar100", "tiny-imagenet", "caltech101"
PAPER_I = {  # ILA by network and increment, in the order of DATA
    ("CNN", 1): (93.5, 93.7, 89.4, 96.7, 81.8, 86.1),
    ("CNN", 3): (83.0, 82.7, 81.3, 86.3, 71.1, 71.0),
    ("LeNet-5", 1): (93.0, 91.2, 91.3, 96.2, 80.3, 76.0),
    ("LeNet-5", 3): (81.8, 83.1, 81.6, 89.3, 70.7, 70.7),
    ("ResNet-18", 1): (87.1, 89.1, 88.7, 97.0, 82.1, 79.9),
    ("ResNet-18", 3): (78.1, 79.8, 78.9, 88.7, 72.0, 72.3),
    ("Transformer", 1): (90.7, 90.9),
    ("Transformer", 3): (82.3, 80.8),
    ("BERT", 1): (92.9, 92.6),
    ("BERT", 3): (86.1, 80.8),
}
PAPER_ANOVA = (0.201, 0.935), (0.442, 0.776), (0.131, 0.878), (0.676, 0.543), (0.043, 0.957), (0.105, 0.901)
PAPER_INCREMENTS = {
    ("ccat50", "CNN"): {1: 93.5, 2: 87.9, 3: 83.0, 5: 78.1, 10: 62.8},
    ("cifar100", "ResNet-18"): {1: 88.7, 2: 81.5, 3: 78.9, 5: 74.5, 10: 70.4},
}
PAPER_II = {
    "softmax FT": None,
    "FT": (21.5, 20.5, 42.2),
    "AL": (29.9, 31.6, 47.8),
    "EWC": (33.7, 26.8, 47.5),
    "MAS": (34.2, 29.3, 45.9),
    "iCaRL": (47.2, 47.5, 58.9),
    "FearNet": (66.5, 51.3, 63.9),
    "CCT": (68.2, 53.5, 66.1),
    "CCT, all leaks": None,
    "CalibratedRule": None,
    "newleaf": None,
}
CALIBRATED, FLAWLESS = (
    ("CalibratedRule, replay 20", "CalibratedRule"),
    ("flawless catching", "true labels", "all at once"),
)
STEPS_UP = CALIBRATED + FLAWLESS
NETWORKS = list(dict.fromkeys(network for network, _ in PAPER_I))
Runs = dict[tuple[str, str, str, str], list[dict[str, Any]]]  # each with a result for each seed


def load(script: str) -> Runs:
    runs = defaultdict(list)
    for key, result in sorted(common.saved(script).items()):
        runs[tuple(key.split(" | ")[:-1])].append(result)
    return dict(runs)


def figures(seeds: list[dict[str, Any]], name: str) -> np.ndarray:
    return np.array([run[name] for run in seeds])


def spread(values: np.ndarray, paper: float | None = None) -> str:
    """The mean over the seeds, their deviation if there are several, and the paper's figure in brackets."""
    deviation = f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else ""
    return f"{values.mean():.1f}{deviation}" + (f" ({paper})" if paper else "")


def ila(runs: Runs, *key: str, paper: float | None = None) -> str:
    return spread(figures(runs[key], "ila"), paper) if key in runs else ""


def share_of_old(seeds: list[dict[str, Any]]) -> str:
    """Of the inputs that were learnt as new, the percentage that belongs to earlier classes."""
    old, new = (figures(seeds, name).sum() for name in ("learnt_old", "learnt_new"))
    return f"{100 * old / max(1, old + new):.0f}"


def share_of_new(seeds: list[dict[str, Any]]) -> str:
    """The percentage of the new classes' inputs that was learnt."""
    return f"{100 * figures(seeds, 'learnt_new').sum() / figures(seeds, 'new').sum():.0f}"


def print_starts(runs: Runs) -> None:
    header("First network", *DATA)
    for network in NETWORKS:
        starts = (runs.get(("start", data, network, "5")) for data in DATA)
        row(network, *(spread(figures(seeds, "test")) if seeds else "" for seeds in starts))
    print(
        "\nThe lowest accuracy on its own examples:",
        min(min(figures(s, "own")) for k, s in runs.items() if k[0] == "start"),
    )


def print_table_i(runs: Runs) -> None:
    header("Network", "Added", *DATA)
    for (network, added), paper in PAPER_I.items():
        cells = [ila(runs, "I", data, network, str(added), paper=own) for data, own in zip(DATA, paper, strict=False)]
        row(network, added, *cells, *[""] * (len(DATA) - len(cells)))
    cells = []
    for data, (statistic, chance) in zip(DATA, PAPER_ANOVA, strict=True):
        networks = [network for network in NETWORKS if ("I", data, network, "3") in runs]
        test = len(networks) > 1 and f_oneway(
            *([runs["I", data, n, added][0]["ila"] for added in "13"] for n in networks)
        )
        cells.append(f"{test.statistic:.1f}, {test.pvalue:.3f} ({statistic}, {chance})" if test else "")
    row("ANOVA: F, p", "", *cells)
    header("Added in a round", 1, 2, 3, 5, 10)
    for pair, paper in PAPER_INCREMENTS.items():
        row(", ".join(pair), *(ila(runs, "I", *pair, str(added), paper=own) for added, own in paper.items()))
    header("", *map(", ".join, PAPER_INCREMENTS))
    row("As described", *(ila(runs, "I", *pair, "1") for pair in PAPER_INCREMENTS))
    for variant in dict.fromkeys(key[3] for key in runs if key[0] == "ablation"):
        row(variant.capitalize(), *(ila(runs, "ablation", *pair, variant) for pair in PAPER_INCREMENTS))


def print_table_ii(runs: Runs) -> None:
    header("Method", *TABLE_II_DATA, "Last round", "Examples in a round")
    for method, paper in PAPER_II.items():
        if not all(("II", data, method, "5") in runs for data in TABLE_II_DATA):
            continue
        by_data = [runs["II", data, method, "5"] for data in TABLE_II_DATA]
        row(
            method,
            *(spread(figures(seeds, "ila"), paper and paper[column]) for column, seeds in enumerate(by_data)),
            " / ".join(f"{figures(seeds, 'test')[:, -1].mean():.0f}" for seeds in by_data),
            " / ".join(f"{figures(seeds, 'trained_on').mean():,.0f}" for seeds in by_data),
        )
    for method in "CCT", "newleaf":
        starts = {key[1]: spread(figures(seeds, "first")) for key, seeds in runs.items() if key[::2] == ("II", method)}
        print(method, "starts at", starts)


def ladders(runs: Runs) -> dict[str, dict[str, Any]]:
    """For each task that has them, the runs of the paper's method and of the steps up from it, and the paper's ILA."""
    tasks = {}
    for data, network in (key[1:3] for key in runs if key[::3] == ("step", STEPS_UP[-1])):
        steps = {step: runs.get(("step", data, network, step)) for step in STEPS_UP}
        paper = PAPER_I[network, 1][DATA.index(data)]
        tasks[f"{data}, {network}"] = {"CCT": runs["I", data, network, "1"], **steps, "paper": paper}
    for data, paper in zip(TABLE_II_DATA, PAPER_II["CCT"], strict=True):
        tasks[f"{data}, from 50"] = {step: runs["II", data, step, "5"] for step in ("CCT", *STEPS_UP)} | {
            "paper": paper
        }
    return tasks


def print_ladders(runs: Runs) -> None:
    header("", "CCT", *map(str.capitalize, FLAWLESS), "The paper's CCT")
    for name, task in ladders(runs).items():
        row(name, *(spread(figures(task[s], "ila")) if task[s] else "" for s in ("CCT", *FLAWLESS)), task["paper"])
    header("", "CCT", "Calibrated, replay 20", "Calibrated", "Old among the learnt", "New learnt", "Classes made")
    for name, task in ladders(runs).items():
        both = task["CCT"], task["CalibratedRule"]
        row(
            name,
            *(spread(figures(task[step], "ila")) for step in ("CCT", *CALIBRATED)),
            " → ".join(map(share_of_old, both)),
            " → ".join(map(share_of_new, both)),
            f"{figures(both[1], 'made').sum(1).mean():.0f}",
        )


def plot_ladders(runs: Runs) -> plt.Figure:
    """A dot for each seed."""
    tasks = ladders(runs)
    figure, axis = plt.subplots(figsize=(10, 1.2 + 0.3 * len(tasks)), layout="constrained")
    for number, step in enumerate(["CCT", "CalibratedRule", "true labels", "all at once"]):
        points = [
            (run["ila"], place + 0.12 * (number - 1.5)) for place, t in enumerate(tasks.values()) for run in t[step]
        ]
        axis.plot(*zip(*points, strict=True), "o", ms=4, label=step)
    axis.plot([task["paper"] for task in tasks.values()], range(len(tasks)), "kD", ms=5, label="the paper's CCT")
    axis.set(xlabel="ILA, %", yticks=range(len(tasks)), yticklabels=list(tasks), ylim=(len(tasks) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure


def draw_rounds(axis: plt.Axes, seeds: list[dict[str, Any]], **style: Any) -> None:
    axis.plot([figures(seeds, "first").mean(), *figures(seeds, "test").mean(0)], **style)
    axis.set(ylim=(0, 100), xlabel="Round")


def plot_table_i(runs: Runs) -> plt.Figure:
    figure, axes = plt.subplots(2, 3, figsize=(10, 6), sharey=True, layout="constrained")
    for column, (axis, data) in enumerate(zip(axes.flat, DATA, strict=True)):
        for (network, added), paper in PAPER_I.items():
            if seeds := runs.get(("I", data, network, str(added))):
                colour = f"C{NETWORKS.index(network)}"
                draw_rounds(axis, seeds, c=colour, ls="-" if added == 1 else ":", label=f"{network}, {added} a round")
                axis.plot(16, paper[column], "D" if added == 1 else "x", c=colour, ms=4)
        axis.set(title=data, xticks=[0, 5, 10, 16], xticklabels=[0, 5, 10, "paper's\nILA"])
    figure.supylabel("Accuracy, %")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def plot_table_ii(runs: Runs) -> plt.Figure:
    figure, axes = plt.subplots(1, 3, figsize=(10, 4), sharey=True, layout="constrained")
    for column, (axis, data) in enumerate(zip(axes, TABLE_II_DATA, strict=True)):
        for number, (method, paper) in enumerate(PAPER_II.items()):
            if seeds := runs.get(("II", data, method, "5")):
                draw_rounds(axis, seeds, c=f"C{number}", ls="-" if number < 10 else "--", label=method)
            if paper:
                axis.plot(11, paper[column], "D", c=f"C{number}", ms=4)
        axis.set(title=data, xticks=[0, 4, 8, 11], xticklabels=[0, 4, 8, "paper's\nILA"])
    figure.supylabel("Accuracy, %")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    return figure


def plot_figure_2(runs: Runs) -> plt.Figure:
    figure, (*needed, sweep) = plt.subplots(1, 3, figsize=(10, 4), sharey=True, layout="constrained")
    for number, pair in enumerate(key[1:3] for key in runs if key[0] == "sweep"):
        for axis, known in zip(needed, "25", strict=True):
            seeds = runs["needed", *pair, known]
            counts = min((run["examples"] for run in seeds), key=len)
            axis.plot(counts, np.mean([run["new"][: len(counts)] for run in seeds], 0), c=f"C{number}")
            axis.set(xscale="log", xlabel="Examples", title=f"Recall of a class added to {known}", ylim=(0, 100))
        thresholds, accuracies = (figures(runs["sweep", *pair, "5"], name).mean(0) for name in ("threshold", "test"))
        sweep.plot(thresholds[1:], accuracies[1:], c=f"C{number}", label=", ".join(pair))
        sweep.plot(thresholds[0], accuracies[0], "o", c=f"C{number}")
    sweep.set(xscale="log", xlabel="Threshold c; a dot marks Eq. 7's", title="Accuracy after the first round")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", default="confidence_threshold", help="the name of a results file")
    script = parser.parse_args().results
    runs = load(script)
    for print_tables in print_starts, print_table_i, print_table_ii, print_ladders:
        print_tables(runs)
    PLOTS.mkdir(exist_ok=True)
    for plot in plot_table_i, plot_table_ii, plot_ladders, plot_figure_2:
        plot(runs).savefig(PLOTS / f"{script}_{plot.__name__.removeprefix('plot_')}.png", dpi=90)
