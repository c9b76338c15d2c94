"""newleaf beside five peers, timed on the CLINC150 Grow protocol. It needs an idle machine. Linux only."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import common
import grow
from sklearn.metrics import roc_auc_score

HERE = Path(__file__).parent
TORCH = "torch==2.13.0"
INSTALLS = {
    "newleaf": [str(HERE.parent)],
    "fasttext": ["fasttext==0.9.3"],
    "model2vec": [TORCH, "model2vec[train]==0.13.0"],
    "adaptive-classifier": [TORCH, "adaptive-classifier==0.3.1"],
    "autointent": [TORCH, "autointent[sentence-transformers]==0.4.0"],
    "setfit": [TORCH, "setfit==1.2.0"],
}
SYSTEMS = ["newleaf", "newleaf, no encoder", *list(INSTALLS)[1:]]
NO_REPORTING = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "WANDB_MODE": "disabled"}
CORES = len(os.sched_getaffinity(0))


def install(home: Path, packages: list[str], afresh: bool = False) -> None:
    """PyTorch goes in first, so that no other package chooses its build."""
    if afresh or not home.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
    for count in range(len(packages)):
        subprocess.run([home / "bin/pip", "install", "--quiet", *packages[: count + 1]], check=True)


def set_up(description: str) -> tuple[argparse.Namespace, dict[str, Path]]:
    """The options, and the environment of each system that they name. newleaf's is made anew from this checkout."""
    parser = common.parser(description)
    parser.add_argument("--environments", type=Path, default=HERE / ".peers", help="where to install the systems")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS, help="run only these")
    options = parser.parse_args()
    environments = options.environments.resolve()
    homes = {name: environments / name.partition(",")[0] for name in options.systems}
    for home in dict.fromkeys(homes.values()):
        install(home, INSTALLS[home.name], afresh=home.name == "newleaf")
    if "model2vec" in homes and not (environments / "distilled").exists():
        # Training does not need the packages that distil, so they are kept out of its environment.
        install(environments / "distiller", [TORCH, "model2vec[distill]==0.13.0"])
        step("model2vec", environments / "distiller", environments, "distil", cores=1)
    return options, homes


def step(name: str, home: Path, folder: Path | str, which: str, job: Any = None, cores: int = CORES) -> Any:
    """Run one function of peer_systems.py in the system's environment."""
    variables = {key: value for key, value in os.environ.items() if not key.endswith(("_NUM_THREADS", "PYTHONPATH"))}
    if cores == 1:
        variables |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "RAYON")}
    if which == "answer":  # a cold start waits for no hub
        variables["HF_HUB_OFFLINE"] = "1"
    command = [home / "bin/python", HERE / "peer_systems.py", name, which, folder, str(cores)]
    output = subprocess.check_output(
        command, input=json.dumps(job), text=True, cwd=folder, env=variables | NO_REPORTING
    )
    return json.loads(output.splitlines()[-1])


def processor() -> dict[str, Any]:
    facts = Path("/proc/cpuinfo").read_text()
    names = re.findall(r"model name\s*: (.*)", facts)
    return {"processor": names[0] if names else os.uname().machine, "vnni": "vnni" in facts, "cores": CORES}


def aurocs(in_scope: list[bool], familiarity: list[float], ood_scores: list[float] | None) -> dict[str, float]:
    scores = {"auroc": familiarity} | ({"ood_score_auroc": [-score for score in ood_scores]} if ood_scores else {})
    return {key: common.percent(roc_auc_score(in_scope, values)) for key, values in scores.items()}


def measure(data: Path, name: str, home: Path) -> dict[str, Any]:
    training, test = common.read(data, "train"), common.read(data, "test")
    new = set(sorted({example.label for example in training})[grow.NEW_CLASSES[data.name]])
    rows = [{"text": example.text, "label": example.label} for example in training]
    job = {
        "old": [row for row in rows if row["label"] not in new],
        "new": [row for row in rows if row["label"] in new],
        "test": [example.text for example in test],
        "outside": [example.text for example in common.read(data, "out_of_scope_test")],
    }
    with tempfile.TemporaryDirectory() as folder:
        figures, starts = step(name, home, folder, "protocol", job), []
        for _ in range(3):
            started, served = time.time(), step(name, home, folder, "answer")
            starts.append(served["answered_at"] - started)
        if name == "setfit":
            figures["plain_encoder_per_second"] = step(name, home, folder, "plain_encoder", job)["per_second"]

    answers, ood_scores = figures.pop("answers"), figures.pop("ood_scores")
    right = [[own[0] == e.label for e, own in zip(test, answers[when], strict=True)] for when in ("before", "after")]
    familiarity = [own[1] for own in answers["after"] + answers["outside"]]
    installed = sum(file.lstat().st_size for file in home.rglob("*"))
    figures |= {
        "cold_start_seconds": min(starts),
        "megabytes": served["megabytes"],
        "install_megabytes": installed / 2**20,
    }
    return {key: float(f"{value:.3g}") for key, value in figures.items()} | {
        "accuracy": common.percent(mean(right[1])),
        "flips": common.percent(mean(a and not b for e, a, b in zip(test, *right, strict=True) if e.label not in new)),
        **aurocs([True] * len(test) + [False] * len(job["outside"]), familiarity, ood_scores),
        **processor(),
    }


if __name__ == "__main__":
    options, homes = set_up(__doc__)
    data = options.data / "clinc150"
    script = "peers" if processor()["vnni"] else "peers_without_vnni"  # the lead depends on it
    common.run(script, {name: partial(measure, data, name, homes[name]) for name in homes}, options.again)
