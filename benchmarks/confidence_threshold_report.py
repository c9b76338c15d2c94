"""Print the tables of docs/research/confidence-threshold.md from the saved results, and draw its plots."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import common
import matplotlib.pyplot as plt
import numpy as np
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
    "newleaf": None,
}
NETWORKS = list(dict.fromkeys(network for network, _ in PAPER_I))
Runs = dict[tuple[str, str, str, str], list[dict[str, Any]]]  # each with a result for each seed


def load(script: str) -> Runs:
    runs = defaultdict(list)
    for key, result in sorted(json.loads((common.RESULTS / f"{script}.json").read_text()).items()):
        runs[tuple(key.split(" | ")[:-1])].append(result)
    return dict(runs)


def figures(seeds: list[dict[str, Any]], name: str) -> np.ndarray:
    return np.array([run[name] for run in seeds])


def ila(seeds: list[dict[str, Any]], paper: float | None = None, *, deviation: bool = True) -> str:
    """With its deviation over the rounds, and the paper's figure in brackets."""
    rounds = figures(seeds, "test").mean(0)
    return f"{rounds.mean():.1f}" + f" ± {rounds.std():.0f}" * deviation + (f" ({paper})" if paper else "")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def print_table_i(runs: Runs) -> None:
    header("Network", "Added", *DATA)
    for (network, added), paper in PAPER_I.items():
        cells = [ila(runs["I", data, network, str(added)], own) for data, own in zip(DATA, paper, strict=False)]
        row(network, added, *cells, *[""] * (len(DATA) - len(cells)))
    cells = []
    for data, (statistic, chance) in zip(DATA, PAPER_ANOVA, strict=True):
        networks = [network for network in NETWORKS if ("I", data, network, "1") in runs]
        test = f_oneway(*([run["ila"] for added in "13" for run in runs["I", data, n, added]] for n in networks))
        cells.append(f"{test.statistic:.1f}, {test.pvalue:.3f} ({statistic}, {chance})")
    row("ANOVA: F, p", "", *cells)
    header("Added in a round", 1, 2, 3, 5, 10)
    for pair, paper in PAPER_INCREMENTS.items():
        row(", ".join(pair), *(ila(runs["I", *pair, str(added)], own) for added, own in paper.items()))
    header("", *map(", ".join, PAPER_INCREMENTS))
    row("as described", *(ila(runs["I", *pair, "1"], deviation=False) for pair in PAPER_INCREMENTS))
    for variant in dict.fromkeys(key[3] for key in runs if key[0] == "ablation"):
        row(variant, *(ila(runs["ablation", *pair, variant], deviation=False) for pair in PAPER_INCREMENTS))


def print_table_ii(runs: Runs) -> None:
    header("Method", *(f"{data}: ILA, last" for data in TABLE_II_DATA), "Examples in a round")
    for method, paper in PAPER_II.items():
        own = [runs["II", data, method, "5"] for data in TABLE_II_DATA]
        cells = [
            f"{ila(s, paper and paper[i], deviation=False)}, {figures(s, 'test')[:, -1].mean():.1f}"
            for i, s in enumerate(own)
        ]
        row(method, *cells, " / ".join(f"{figures(seeds, 'trained_on').mean():,.0f}" for seeds in own))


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
        axis.set(title=data, xticks=[0, 5, 10, 16], xticklabels=[0, 5, 10, "paper's ILA"])
    figure.supylabel("Accuracy, %")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def plot_table_ii(runs: Runs) -> plt.Figure:
    figure, axes = plt.subplots(1, 3, figsize=(10, 4), sharey=True, layout="constrained")
    for column, (axis, data) in enumerate(zip(axes, TABLE_II_DATA, strict=True)):
        for number, (method, paper) in enumerate(PAPER_II.items()):
            draw_rounds(axis, runs["II", data, method, "5"], c=f"C{number}", label=method)
            if paper:
                axis.plot(11, paper[column], "D", c=f"C{number}", ms=4)
        axis.set(title=data, xticks=[0, 4, 8, 11], xticklabels=[0, 4, 8, "paper's ILA"])
    figure.supylabel("Accuracy, %")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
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
    print_table_i(runs)
    print_table_ii(runs)
    PLOTS.mkdir(exist_ok=True)
    for name, plot in [("table_i", plot_table_i), ("table_ii", plot_table_ii), ("figure_2", plot_figure_2)]:
        plot(runs).savefig(PLOTS / f"{script}_{name}.png", dpi=90)
