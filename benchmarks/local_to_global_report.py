"""Print the tables of docs/research/local-to-global.md from the saved results, and draw its plots."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import common
import matplotlib.pyplot as plt
import numpy as np

PLOTS = Path(__file__).parents[1] / "docs/research/plots"
METRICS = "semer", "icer"
PAPER = {  # percent change in SEMER and ICER, from its Tables 1 and 2
    "intents, random, 5": [(-2.61, -3.39)],
    "intents, gradual, 5": [(-1.98, -2.34)],
    "intents, random, 10": [(-2.50, -9.11)],
    "releases": [(-2.3, -2.2), (-2.7, -3.2), (-7.3, 2.9)],
}
SAME_STEPS = {"3": "slots, random, 3", "5": "intents, random, 5", "10": "intents, random, 10"}
Runs = dict[tuple[str, str], list[dict[str, Any]]]  # by language and name, in the order of their seeds


def load(script: str) -> Runs:
    runs = defaultdict(list)
    for key, result in sorted(json.loads((common.RESULTS / f"{script}.json").read_text()).items()):
        language, name, _ = key.split(" | ")
        runs[language, name].append(result)
    return dict(runs)


def errors(runs: list[dict[str, Any]], split: str = "test") -> np.ndarray:
    return np.array([[run[split][metric] for metric in METRICS] for run in runs])


def change(runs: Runs, language: str, name: str, baseline: str) -> np.ndarray:
    """For each seed, in percent of that seed's baseline."""
    return 100 * (errors(runs[language, name]) / errors(runs[language, baseline]) - 1)


def same_steps(name: str) -> str:
    return "steps of " + ("releases" if name.startswith("releases") else SAME_STEPS[name.split(", ")[2]])


def spread(values: np.ndarray, sign: str = "") -> list[str]:
    return [f"{mean:{sign}.1f} ± {sd:.1f}" for mean, sd in zip(values.mean(0), values.std(0, ddof=1), strict=True)]


def print_tables(runs: Runs) -> None:
    print("| | Steps | Dev SEMER, ICER | Test SEMER, ICER | Against one stage | Against the same steps | Paper |")
    for (language, name), own in runs.items():
        cells = [f"{language}: {name}", f"{np.mean([sum(run['steps']) for run in own]):,.0f}"]
        cells += [", ".join(spread(errors(own, split))) for split in ("dev", "test")]
        if len(own[0]["steps"]) > 1:
            cells += [", ".join(spread(change(runs, language, name, b), "+")) for b in ("one stage", same_steps(name))]
            cells += [", ".join(f"{mean:+.1f}" for mean in np.mean(PAPER[name], 0))] if name in PAPER else []
        print("|", " | ".join(cells), "|")
    for language in sorted({language for language, _ in runs}):
        for name, values in release_costs(runs, language).items():
            print("|", language, "|", name, "|", " | ".join(spread(values)), "|")
        print(language, "epochs to match the cold start (warm, cold):", *epochs_to_match(runs, language))


def by_release(runs: Runs, language: str, key: str) -> tuple[list[list[Any]], list[list[Any]]]:
    """One figure for each seed and release: after a warm start, and after a cold one."""
    warm = runs[language, "releases"]
    colds = zip(warm, *(runs[language, n] for n in ("cold release 2", "cold release 3", "one stage")), strict=True)
    return [run[key] for run in warm], [[run[key][0] for run in seed] for seed in colds]


def release_costs(runs: Runs, language: str) -> dict[str, np.ndarray]:
    """In percent of one stage on all the data. Steps stand for time, which other work on the machine would blur."""
    warm, cold = map(np.array, by_release(runs, language, "steps"))
    return {"Warm start": 100 * warm / cold[:, -1:], "Cold start on the same data": 100 * cold / cold[:, -1:]}


def epochs_to_match(runs: Runs, language: str) -> list[tuple[int | None, int]]:
    """For each later release, the epochs that a warm and a cold start took to reach the cold start's best dev SEMER."""
    return [
        (next((epoch for epoch, error in enumerate(warm, 1) if error <= min(cold)), None), 1 + int(np.argmin(cold)))
        for warms, colds in zip(*by_release(runs, language, "dev_semer_by_epoch"), strict=True)
        for warm, cold in zip(warms[1:], colds[1:], strict=True)
    ]


def plot_changes(runs: Runs) -> plt.Figure:
    names = [key for key, own in runs.items() if len(own[0]["steps"]) > 1]
    names.sort(key=lambda key: (key[1].startswith("releases"), key[1].split(",")[0], len(runs[key][0]["steps"])))
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.5), sharey=True, layout="constrained")
    for column, axis in enumerate(axes):
        for row, (language, name) in enumerate(names):
            series = {
                "Ours, against one stage": change(runs, language, name, "one stage"),
                "Ours, against the same steps": change(runs, language, name, same_steps(name)),
                "The paper, against one stage": np.array(PAPER.get(name, [])).reshape(-1, 2),
            }
            for number, (label, values) in enumerate(series.items()):
                places = np.full(len(values), row + 0.22 * (number - 1))
                axis.plot(values[:, column], places, "osD"[number], c=f"C{number}", ms=4, label=None if row else label)
        axis.axvline(0, color="grey", linewidth=1)
        axis.set_xlabel(f"Change in {METRICS[column].upper()}, % (left is better)")
    axes[0].set_yticks(range(len(names)), [f"{name} ({language})" for language, name in names])
    axes[0].invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_shares(runs: Runs) -> plt.Figure:
    names = "intents, random, 5", "intents, gradual, 5", "intents, random, 10", "releases"
    figure, axes = plt.subplots(1, 4, figsize=(10, 2.6), sharey=True, layout="constrained")
    for axis, name in zip(axes, names, strict=True):
        for seed, run in enumerate(runs["en", name], 1):
            axis.plot(stages := range(1, len(run["shares"]) + 1), run["shares"], "o-", ms=3, label=f"seed {seed}")
        axis.set(title=name, xticks=stages, xlabel="Stage", ylim=(0, 105))
    axes[0].set_ylabel("Examples in reached classes, %")
    axes[0].legend(frameon=False)
    return figure


def plot_times(runs: Runs) -> plt.Figure:
    languages = sorted({language for language, _ in runs}, reverse=True)
    figure, (axes,) = plt.subplots(1, len(languages), figsize=(10, 3), sharey=True, squeeze=False, layout="constrained")
    for axis, language in zip(axes, languages, strict=True):
        for number, (name, values) in enumerate(release_costs(runs, language).items()):
            axis.bar(
                np.arange(1, 5) + 0.4 * (number - 0.5), values.mean(0), 0.38, yerr=values.std(0, ddof=1), label=name
            )
        axis.axhline(75, color="grey", linestyle="--", linewidth=1, label="The paper's best")
        axis.set(title=f"massive-{language}", xticks=range(1, 5), xlabel="Release")
    axes[0].set_ylabel("Steps, % of training on all data")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="report the full-size runs")
    script = "local_to_global" + "_full" * parser.parse_args().full
    runs = load(script)
    print_tables(runs)
    PLOTS.mkdir(exist_ok=True)
    for name, plot in [("changes", plot_changes), ("shares", plot_shares), ("times", plot_times)]:
        plot(runs).savefig(PLOTS / f"{script}_{name}.png", dpi=90)
