"""newleaf beside fastText, SetFit and adaptive-classifier, on the CLINC150 Grow protocol. Linux only."""

import json
import os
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
    "newleaf": [[str(HERE.parent)]],
    "fasttext": [["fasttext==0.9.3"]],
    "adaptive-classifier": [[TORCH], ["adaptive-classifier==0.3.1"]],
    "setfit": [[TORCH], ["setfit==1.2.0"]],
}
CORES = len(os.sched_getaffinity(0))


def environment(name: str, environments: Path) -> Path:
    """newleaf's is brought up to date each time."""
    if (is_new := not (folder := environments / name).exists()) or name == "newleaf":
        subprocess.run([sys.executable, "-m", "venv", folder], check=True) if is_new else None
        for packages in INSTALLS[name]:
            subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
    return folder


def measure(data: Path, name: str, environments: Path) -> dict[str, Any]:
    home = environment(name.partition(",")[0], environments)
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

        def step(which: str) -> dict[str, Any]:
            command = [home / "bin/python", HERE / "peer_systems.py", name, which, folder, str(CORES)]
            variables = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
            variables.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
            return json.loads(subprocess.check_output(command, cwd=folder, env=variables).splitlines()[-1])

        (Path(folder) / "job.json").write_text(json.dumps(job))
        figures, starts = step("protocol"), []
        for _ in range(3):
            started, served = time.time(), step("answer")
            starts.append(served["answered_at"] - started)
        if name == "setfit":
            figures["plain_encoder_per_second"] = step("encode")["per_second"]

    answers = figures.pop("answers")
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
        "auroc": common.percent(roc_auc_score([1] * len(test) + [0] * len(job["outside"]), familiarity)),
    }


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--environments", type=Path, default=HERE / ".peers", help="where to install the systems")
    options = parser.parse_args()
    names = ["newleaf", "newleaf, no encoder", *list(INSTALLS)[1:]]
    runs = {name: partial(measure, options.data / "clinc150", name, options.environments.resolve()) for name in names}
    common.run("peers", runs, options.again)
