"""What the benchmark scripts share: their options, the data sets, and a results file to resume from."""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import newleaf
from newleaf import Example

RESULTS = Path(__file__).parent / "results"
FEATURES = Path(__file__).parent / ".features"
# A process inherits its parent's peak memory, so a command is started by a small one.
_PRINT_USAGE = (
    "import resource, subprocess, sys, time; started = time.perf_counter(); done = subprocess.run(sys.argv[1:]); "
    "print(done.returncode, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Usage(NamedTuple):
    status: int
    seconds: float
    megabytes: float  # at its peak
    lines: int  # of its output
    last_line: bytes


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with a subfolder for each data set")
    parser.add_argument("--again", action="store_true", help="repeat the runs that already have results")
    return parser


def file(folder: Path, split: str) -> Path:
    zipped = folder / f"{split}.zip"
    return zipped if zipped.exists() else folder / f"{split}.jsonl"


def read(folder: Path, split: str) -> list[Example]:
    return newleaf.read_examples(file(folder, split)).examples


@contextmanager
def scratch_project(like: newleaf.Project | None = None) -> Iterator[newleaf.Project]:
    """For runs that are not timed: they share one cache, so that each input is encoded once."""
    with tempfile.TemporaryDirectory() as folder:
        if like:
            shutil.copytree(like.path, folder, symlinks=True, dirs_exist_ok=True)
        else:
            FEATURES.mkdir(exist_ok=True)
            (Path(folder) / "cache").symlink_to(FEATURES.resolve())
            (Path(folder) / "newleaf.db").touch()  # or the cache would be taken for someone else's folder
        yield newleaf.Project(folder)


def megabytes_of(files: Iterable[Path]) -> float:
    """A file with several names counts once."""
    return sum({facts.st_ino: facts.st_size for facts in map(Path.stat, files)}.values()) / 2**20


def percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 2)


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|")


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def measured(command: list[str], **options: Any) -> Usage:
    with subprocess.Popen([sys.executable, "-c", _PRINT_USAGE, *command], stdout=subprocess.PIPE, **options) as process:
        (lines, last_line), (_, usage) = deque(enumerate(chain([b""], process.stdout)), maxlen=2)
    status, seconds, peak = usage.split()
    return Usage(
        int(status), float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10), lines, last_line
    )


def timed_command(*arguments: object, lines: int = 1) -> tuple[dict[str, Any], float, float]:
    """A whole command's last line of JSON output, wall seconds and peak megabytes."""
    usage = measured([sys.executable, "-m", "newleaf", *map(str, arguments), "--json"])
    assert usage.lines == lines
    return json.loads(usage.last_line), usage.seconds, usage.megabytes


def run(script: str, runs: dict[str, Callable[[], dict[str, Any]]], again: bool, workers: int = 1) -> dict[str, Any]:
    """Do each run that has no result yet, and save its result with the commit. Several workers each get one thread."""
    path = RESULTS / f"{script}.json"
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=RESULTS.parent, text=True).strip()
    if workers > 1:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    waiting = [item for item in runs.items() if again or item[0] not in saved(script)]
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        for name, result in pool.imap_unordered(_measure, waiting):
            results = saved(script) | {name: {"commit": commit, **result}}
            lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(results.items()))
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
            print(name, json.dumps(result), flush=True)
    return saved(script)


def saved(script: str) -> dict[str, Any]:
    """A script's results so far, by the name of each run."""
    path = RESULTS / f"{script}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def _measure(item: tuple[str, Callable[[], Any]]) -> tuple[str, Any]:
    return item[0], item[1]()
