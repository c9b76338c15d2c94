"""Print the tables of docs/research/local-to-global.md from the saved results, and draw its plots."""

import argparse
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
WARM = {"releases": "Warm, fresh heads", "releases, heads kept": "Warm, heads kept"}
Runs = dict[tuple[str, str], list[dict[str, Any]]]  # by language and name, in the order of their seeds


def load(script: str) -> Runs:
    runs = defaultdict(list)
    for key, result in sorted(common.saved(script).items()):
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


def against_baselines(runs: Runs, language: str, name: str) -> dict[str, np.ndarray]:
    baselines = {"one stage": "one stage", "the same steps": same_steps(name)}
    return {said: change(runs, language, name, run) for said, run in baselines.items() if (language, run) in runs}


def print_errors(runs: Runs) -> None:
    common.header(
        "", "Steps", "Dev SEMER, ICER", "Test SEMER, ICER", "Against one stage", "Against the same steps", "Paper"
    )
    for (language, name), seeds in runs.items():
        cells = [", ".join(spread(errors(seeds, split))) for split in ("dev", "test")]
        if len(seeds[0]["steps"]) > 1:
            cells += [", ".join(spread(values, "+")) for values in against_baselines(runs, language, name).values()]
            cells += [", ".join(f"{mean:+.1f}" for mean in np.mean(PAPER[name], 0))] if name in PAPER else []
        common.row(f"{language}: {name}", f"{np.mean([sum(run['steps']) for run in seeds]):,.0f}", *cells)


def by_release(runs: Runs, language: str, key: str) -> dict[str, list[list[list[float]]]]:
    """For each way to start, a figure for every seed, release and epoch. The first release always starts cold."""
    colds = (runs[language, name] for name in ("releases", "cold release 2", "cold release 3", "one stage"))
    figures = {"Cold": [[run[key][0] for run in seed] for seed in zip(*colds, strict=True)]}
    return figures | {
        said: [run[key] for run in runs[language, n]] for n, said in WARM.items() if (language, n) in runs
    }


def release_seconds(runs: Runs, language: str) -> dict[str, np.ndarray]:
    """For each way to start, the CPU seconds of every seed and release."""
    seconds = by_release(runs, language, "seconds_by_epoch")
    return {start: np.array([list(map(sum, seed)) for seed in seeds]) for start, seeds in seconds.items()}


def print_times(runs: Runs, language: str) -> None:
    """Of the releases after the first. Dev SEMER is given after the first epoch, and at its lowest."""
    common.header(language, "Release 2", "3", "4", "All three, % of cold", "Dev SEMER: first", "lowest", "Its epoch")
    seconds, curves = release_seconds(runs, language), by_release(runs, language, "dev_semer_by_epoch")
    later = {start: [curve for seed in seeds for curve in seed[1:]] for start, seeds in curves.items()}
    for start, taken in seconds.items():
        share = 100 * taken[:, 1:].sum(1, keepdims=True) / seconds["Cold"][:, 1:].sum(1, keepdims=True)
        common.row(
            start,
            *spread(taken[:, 1:]),
            *spread(share),
            f"{np.mean([curve[0] for curve in later[start]]):.1f}",
            f"{np.mean(list(map(min, later[start]))):.1f}",
            f"{1 + np.mean(list(map(np.argmin, later[start]))):.1f}",
        )
    print("\nThe longest stage had", max(len(curve) for of_start in later.values() for curve in of_start), "epochs.")


def plot_changes(runs: Runs) -> plt.Figure:
    names = [key for key, seeds in runs.items() if len(seeds[0]["steps"]) > 1]
    names.sort(key=lambda key: (key[1].split(",")[0], len(runs[key][0]["steps"])))
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
    for column, axis in enumerate(axes):
        for row, (language, name) in enumerate(names):
            series = {
                f"Ours, against {said}": values for said, values in against_baselines(runs, language, name).items()
            }
            series["The paper, against one stage"] = np.array(PAPER.get(name, [])).reshape(-1, 2)
            for number, (label, values) in enumerate(series.items()):
                places = np.full(len(values), row + 0.22 * (number - 1))
                axis.plot(values[:, column], places, "osD"[number], c=f"C{number}", ms=4, label=None if row else label)
        axis.axvline(0, color="grey", linewidth=1)
        axis.set_xlabel(f"Change in {METRICS[column].upper()}, % (left is better)")
    axes[0].set_yticks(range(len(names)), [name for _, name in names])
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


def plot_curves(runs: Runs) -> plt.Figure:
    """A line for each seed."""
    languages = sorted({language for language, _ in runs}, reverse=True)
    figure, axes = plt.subplots(
        len(languages), 3, figsize=(10, 0.4 + 2.8 * len(languages)), sharey="row", squeeze=False, layout="constrained"
    )
    for row, language in zip(axes, languages, strict=True):
        seconds, curves = (by_release(runs, language, key) for key in ("seconds_by_epoch", "dev_semer_by_epoch"))
        for release, axis in enumerate(row, 1):
            for number, start in enumerate(curves):
                for seed, (times, scores) in enumerate(zip(seconds[start], curves[start], strict=True)):
                    axis.plot(
                        np.cumsum(times[release]), scores[release], c=f"C{number}", lw=1, label=None if seed else start
                    )
            axis.set(title=f"massive-{language}, release {release + 1}", xlabel="CPU seconds", ylim=(15, 60))
        row[0].set_ylabel("Dev SEMER, %")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="report the full-size runs")
    size = "_full" * parser.parse_args().full
    releases, masking = (load(f"local_to_global_{experiment}{size}") for experiment in ("releases", "masking"))
    print_errors(releases)
    for language in sorted({language for language, _ in releases}, reverse=True):
        print_times(releases, language)
    print_errors(masking)
    plots = {
        "curves": plot_curves(releases),
        "changes": plot_changes(masking),
        "shares": plot_shares(masking | releases),
    }
    for name, figure in plots.items():
        figure.savefig(PLOTS / f"local_to_global{size}_{name}.png", dpi=90)
