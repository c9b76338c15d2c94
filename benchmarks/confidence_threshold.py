"""The experiments of the confidence-threshold paper. A key is `experiment | data | network | run | seed`."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import common
import transformers
from threshold import baselines, networks, protocol
from threshold.size import FULL, REDUCED
from threshold.stream import Stream

from newleaf import cct

TEXT = "ccat50", "amazon-reviews"
IMAGES = "cifar100", "emnist", "tiny-imagenet", "caltech101"
PAIRS = [(data, network) for data in TEXT for network in networks.TEXT_NETWORKS] + [
    (data, network) for data in IMAGES for network in networks.IMAGE_NETWORKS
]
STUDIED = ("ccat50", "CNN"), ("cifar100", "ResNet-18")  # get every increment, and the ablations
INCREMENTS, ALL_INCREMENTS = (1, 3), (1, 2, 3, 5, 10)
TABLE_I, TABLE_II = {"first": 5, "most": 15}, {"first": 50, "increment": 5, "most": 10}
TABLE_II_DATA = "cifar100", "tiny-imagenet", "caltech101"
STRONG = 85  # a pair whose first networks average more is run on every seed, and the others on one
VARIANTS = {
    "120 epochs in a round": {"training": cct.Training(epochs=120)},
    "no priming": {"priming": False},
    "no replay": {"replay": 0},
    **{f"leak: {leak}": {"leaks": [leak]} for leak in protocol.LEAKS},
    "all leaks": {"leaks": protocol.LEAKS},
}
# From the paper's method up to what the network can do at all.
STEPS_UP = {
    "CalibratedRule": protocol.calibrated,
    "CalibratedRule, replay 20": partial(protocol.calibrated, replay=20),
    "flawless catching": partial(protocol.told, labels=False),
    "true labels": partial(protocol.told, labels=True),
    "all at once": protocol.ceiling,
}
BASELINES = {
    "FT": baselines.TripletFineTuning,
    "softmax FT": baselines.FineTuning,
    "AL": baselines.AlignmentLoss,
    "EWC": baselines.EWC,
    "MAS": baselines.MAS,
    "iCaRL": baselines.ICaRL,
    "FearNet": baselines.FearNet,
}
# Chosen on dev rows, in the first rounds of an order of the classes that is not reported.
BIASES = dict.fromkeys(["Transformer", "BERT"], (0, 10, 40, 160))
STRENGTHS = {"EWC": (1e2, 1e4, 1e6, 1e8, 1e10), "MAS": (1e-2, 1, 1e2, 1e4)}
THRESHOLDS, COUNTS = (2, 4, 8, 16, 32, 64, 128, 512, 2048), (1, 2, 5, 10, 20, 35, 70, 100)

Runs = dict[str, Callable[[], Any]]
Streams = Callable[[str, str, int], Callable[[], Stream]]


def measure(experiment: Callable[..., Any], stream: Callable[[], Stream], **options: Any) -> Any:
    """The stream is made here, so that its tensors are freed when the run ends."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return experiment(stream(), **options)


def starts(stream: Streams, seeds: range) -> Runs:
    return {
        f"start | {data} | {network} | 5 | {seed}": partial(
            measure, protocol.start, stream(data, network, seed), classes=5
        )
        for data, network in PAIRS
        for seed in seeds
    }


def is_strong(results: dict[str, Any], data: str, network: str) -> bool:
    return mean(run["test"] for key, run in results.items() if key.startswith(f"start | {data} | {network} |")) > STRONG


def choices(stream: Streams) -> Runs:
    runs = {}
    for data, (network, biases) in product(TEXT, BIASES.items()):
        run = partial(measure, protocol.confidence_threshold, stream(data, network, 0), first=5, increment=1, most=10)
        runs |= {f"choice | {data} | {network} | {bias} | 0": partial(run, bias=bias) for bias in biases}
    for method, strengths in STRENGTHS.items():
        for strength in strengths:
            run = partial(measure, protocol.baseline, stream("caltech101", "ResNet-18", 0), **TABLE_II | {"most": 5})
            make = partial(BASELINES[method], strength=strength)
            runs[f"choice | caltech101 | {method} | {strength} | 0"] = partial(run, make=make)
    return runs


def chosen(results: dict[str, Any], data: str, name: str) -> float:
    """The value that did best on dev rows."""
    tried = {key.split(" | ")[3]: run for key, run in results.items() if key.startswith(f"choice | {data} | {name} |")}
    return float(max(tried, key=lambda value: sum(tried[value]["dev"])))


def table_i(stream: Streams, seed: int, results: dict[str, Any]) -> Runs:
    runs = {}
    for data, network in PAIRS:
        strong, studied = is_strong(results, data, network), (data, network) in STUDIED
        if seed > 1 and not strong:
            continue
        bias, of_pair = chosen(results, data, network) if network in BIASES else 0, stream(data, network, seed)
        run = partial(measure, protocol.confidence_threshold, of_pair, bias=bias, **TABLE_I)
        for increment in ALL_INCREMENTS if studied else INCREMENTS:
            runs[f"I | {data} | {network} | {increment} | {seed}"] = partial(run, increment=increment)
        for name, options in VARIANTS.items() if studied else ():
            runs[f"ablation | {data} | {network} | {name} | {seed}"] = partial(run, increment=1, **options)
        for name, method in STEPS_UP.items() if strong else ():
            if name != "flawless catching":  # which for one class a round gives the true labels
                runs[f"step | {data} | {network} | {name} | {seed}"] = partial(
                    measure, method, of_pair, increment=1, **TABLE_I
                )
    return runs


def table_ii(stream: Streams, seed: int, results: dict[str, Any]) -> Runs:
    runs = {}
    for data in TABLE_II_DATA:
        methods = {
            "newleaf": protocol.default_loop,
            "CCT": protocol.confidence_threshold,
            "CCT, all leaks": partial(protocol.confidence_threshold, leaks=protocol.LEAKS),
            **STEPS_UP,
        }
        for name, make in BASELINES.items():
            options = {"strength": chosen(results, "caltech101", name)} if name in STRENGTHS else {}
            methods[name] = partial(protocol.baseline, make=partial(make, **options))
        for name, method in methods.items():
            runs[f"II | {data} | {name} | 5 | {seed}"] = partial(
                measure, method, stream(data, "ResNet-18", seed), **TABLE_II
            )
    return runs


def figure_2(stream: Streams, seed: int) -> Runs:
    runs = {}
    for data, network in [*((data, "BERT") for data in TEXT), *((data, "ResNet-18") for data in IMAGES), STUDIED[0]]:
        own = stream(data, network, seed)
        runs[f"sweep | {data} | {network} | 5 | {seed}"] = partial(
            measure, protocol.threshold_sweep, own, thresholds=THRESHOLDS
        )
        for known in (2, 5):
            run = partial(measure, protocol.examples_needed, own, known=known, counts=COUNTS)
            runs[f"needed | {data} | {network} | {known} | {seed}"] = run
    return runs


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--full", action="store_true", help="full size")
    parser.add_argument("--seeds", type=int, default=3, help="how many orders of the classes to run")
    parser.add_argument("--workers", type=int, default=2, help="runs at once")
    parser.add_argument(
        "--vectors", type=Path, metavar="FILE", help="word vectors, in word2vec's or GloVe's text format"
    )
    options = parser.parse_args()
    script = "confidence_threshold" + "_full" * options.full + "_vectors" * bool(options.vectors)

    def stream(data: str, network: str, seed: int) -> Callable[[], Stream]:
        return partial(Stream, options.data / data, network, seed, FULL if options.full else REDUCED, options.vectors)

    seeds = range(1, options.seeds + 1)
    results = common.run(script, starts(stream, seeds) | choices(stream), options.again, options.workers)
    runs = figure_2(stream, 1)
    for seed in seeds:
        runs |= table_ii(stream, seed, results) | table_i(stream, seed, results)
    common.run(script, runs, options.again, options.workers)
