"""The experiments of the local-to-global paper on MASSIVE, scored on the joint network's own heads."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import common

from newleaf import Example, Tuning
from newleaf.encoders import open_encoder
from newleaf.encoders.checkpoint import fetch
from newleaf.evaluation.metrics import score
from newleaf.project.encoders import ENGLISH, MULTILINGUAL
from newleaf.tuning import answers, trainer

SEEDS = 1, 2, 3
DOMAINS = "play", "music", "audio"  # the nearest that MASSIVE has to the paper's Music domain
CONVERGED = Tuning(heads="fresh", epochs=30, patience=3, learning_rate=1e-4)  # the rate was chosen on dev rows
SHORT = Tuning(heads="fresh", epochs=4)
RELEASES = {"stages": 4, "mask": "absent"}
MASKED = {
    "intents, random, 5": {"stages": 5},
    "intents, gradual, 5": {"stages": 5, "order": "gradual"},
    "intents, random, 10": {"stages": 10},
    "intents, random, 5, constant rate": {"stages": 5, "rate": "constant"},
    **{f"slots, random, {stages}": {"stages": stages, "mask": "slots"} for stages in (3, 5, 10)},
}
# Each of these gets a one-stage baseline with as many steps. So, in effect, do the others with as many stages.
MATCHED = "slots, random, 3", "intents, random, 5", "intents, random, 10", "releases"
Runs = dict[str, Callable[[], dict[str, Any]]]


@dataclass(frozen=True)
class Setting:
    data: Path
    language: str
    seed: int
    tuning: Tuning
    all_domains: bool

    def name(self, run: str) -> str:
        return f"{self.language} | {run} | {self.seed}"

    def rows(self, split: str) -> list[Example]:
        examples = common.read(self.data / f"massive-{self.language}", split)
        return [example for example in examples if self.all_domains or example.label.partition("_")[0] in DOMAINS]

    def job(self, **schedule: Any) -> trainer.TuningJob:
        training, dev = self.rows("train"), self.rows("dev")
        unseen = {example.key for example in dev + self.rows("test")} - {example.key for example in training}
        return trainer.TuningJob(training, dev, replace(self.tuning, **schedule), self.seed, frozenset(unseen))

    def measure(self, job: trainer.TuningJob, test: list[Example]) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            fetch(ENGLISH if self.language == "en" else MULTILINGUAL).convert(Path(folder))
            encoder = open_encoder(Path(folder))
            trained = trainer.train(encoder, job, Path(folder, "snapshots"))
            result: dict[str, Any] = {"device": trained.network.device.type}
            for split, examples in [("dev", job.held_out), ("test", test)]:
                predictions, _ = answers.answer(trained.network, encoder, examples, job.tuning.batch_size)
                report = score(list(zip(examples, predictions, strict=True)))
                result[split] = {"icer": common.percent(report.icer), "semer": common.percent(report.semer)}
        return result | {
            "shares": [common.percent(stage.share) for stage in job.stages],
            "steps": [sum(epoch.steps for epoch in stage) for stage in trained.history],
            "seconds_by_epoch": [[round(epoch.seconds, 1) for epoch in stage] for stage in trained.history],
            "dev_semer_by_epoch": [[common.percent(epoch.error) for epoch in stage] for stage in trained.history],
        }

    def scheduled(self, schedule: dict[str, Any]) -> dict[str, Any]:
        return self.measure(self.job(**schedule), self.rows("test"))

    def cold_start(self, release: int) -> dict[str, Any]:
        """From the pretrained encoder, on just the classes of one release."""
        stage, job = self.job(**RELEASES).stages[release - 1], self.job()
        own = replace(job, examples=stage.view(job.examples), held_out=stage.view(job.held_out))
        return self.measure(own, stage.view(self.rows("test")))

    def same_steps(self, steps: int) -> dict[str, Any]:
        epochs = round(steps / math.ceil(len(self.rows("train")) / Tuning.batch_size))
        return self.scheduled({"epochs": epochs, "patience": epochs})


def releases(setting: Setting) -> Runs:
    """Warm starts, and cold ones. Release 1 always starts cold, and a cold release 4 is "one stage"."""
    runs = {"releases": partial(setting.scheduled, RELEASES)}
    if setting.language == "en":
        runs["releases, heads kept"] = partial(setting.scheduled, RELEASES | {"heads": "kept"})
    return runs | {f"cold release {release}": partial(setting.cold_start, release) for release in (2, 3)}


def masking(setting: Setting) -> Runs:
    return {name: partial(setting.scheduled, schedule) for name, schedule in MASKED.items()}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--full", action="store_true", help="all domains, German too, and every stage to convergence")
    parser.add_argument("--workers", type=int, default=2, help="runs at once")
    options = parser.parse_args()
    experiments = (
        (releases, CONVERGED, ["en", "de"] if options.full else ["en"]),
        (masking, CONVERGED if options.full else SHORT, ["en"]),
    )
    for experiment, tuning, languages in experiments:
        script, runs = f"local_to_global_{experiment.__name__}" + "_full" * options.full, {}
        settings = [Setting(options.data, code, seed, tuning, options.full) for code in languages for seed in SEEDS]
        for setting in settings:
            named = {"one stage": partial(setting.scheduled, {}), **experiment(setting)}
            runs |= {setting.name(name): run for name, run in named.items()}
        results = common.run(script, runs, options.again, options.workers)
        baselines = {
            setting.name(f"steps of {name}"): partial(setting.same_steps, sum(results[setting.name(name)]["steps"]))
            for setting in settings
            for name in MATCHED
            if setting.language == "en" and setting.name(name) in results
        }
        common.run(script, baselines, options.again, options.workers)
