"""Time each feature through each interface, beside the released version in the same run. Linux, on an idle machine.

Each job is done by one version and then at once by the other. Commands are timed whole, with no features cached but
those that an earlier job left in the project. A job that the released version lacks, or fails at, has no figure for it.
"""

import base64
import compileall
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import common
import httpx2
from workloads import SIZES, USUAL, WORKLOADS, Workload, rows_of, sized, workload, written

HERE, RELEASED = Path(__file__).parent, "9b35244"
SOURCE = HERE.parent / "src"
PAGE = ["state", "overview", "candidates", "map", "classes", "releases"]
MOST_REQUESTS, CLIENTS, TO_TEACH = 300, 8, 50_000
Figures = dict[str, float]


@dataclass(frozen=True)
class Version:
    source: Path
    folder: Path  # for its projects

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {"PYTHONPATH": str(self.source)}

    def command(self, name: str, *arguments: object) -> Figures:
        """A refusal by the gate has done the same work. Projects are named relative to the version's folder."""
        options = {"cwd": self.folder, "env": self.environment, "stderr": subprocess.DEVNULL}
        usage = common.measured([sys.executable, "-m", "newleaf", *map(str, arguments), "--json"], **options)
        is_done = usage.status in (0, 3)
        assert is_done or self.source != SOURCE, f"{name} failed"
        return {name: usage.seconds, f"{name} MB": usage.megabytes} if is_done else {}

    def copy(self, name: str) -> str:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        subprocess.run(["cp", "--archive", "project", name], cwd=self.folder, check=True)
        return name

    def megabytes(self) -> float:
        """Of the project, without its cache."""
        return common.megabytes_of(file for file in (self.folder / "project").rglob("*") if "cache" not in file.parts)

    @contextmanager
    def serving(self, project: str) -> Iterator[httpx2.Client]:
        command = [sys.executable, "-m", "newleaf", "serve", project, "--port", "0", "--json"]
        options = {"cwd": self.folder, "env": self.environment, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **options) as server:
            try:
                url = json.loads(server.stdout.readline())["url"]
                with httpx2.Client(base_url=url, timeout=600, trust_env=False) as client:
                    yield client
            finally:
                server.terminate()


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def grow_by_one(version: Version, files: Workload) -> Figures:
    before, runs = version.megabytes(), [version.command("grow one", "grow", "project", file) for file in files.singles]
    figures = {name: median(run[name] for run in runs) for name in runs[0]}
    return figures | {"grow one, disk MB": (version.megabytes() - before) / len(runs)}


def look_twice(version: Version, files: Workload) -> Figures:
    first = version.command("discover few", "discover", project := version.copy("few"), files.first_traffic)
    return first | version.command("discover more", "discover", project, files.more_traffic)


def in_python(version: Version, files: Workload) -> Figures:
    command = [sys.executable, HERE / "speed_in_python.py", version.folder / "project", files.old, files.test]
    return json.loads(subprocess.check_output(command, env=version.environment))


def over_http(version: Version, files: Workload) -> Figures:
    """Milliseconds. The page's requests are first ones, on the project whose inbox has all the traffic."""
    bodies = [json.loads(line) for line in files.traffic.read_bytes().splitlines()[:MOST_REQUESTS]]
    for body in filter(lambda body: "image" in body, bodies):
        body["image"] = base64.b64encode((files.traffic.parent / body["image"]).read_bytes()).decode()
    with version.serving("looked") as client:
        asks = [partial(lambda body: client.post("/predict", json=body).raise_for_status(), body) for body in bodies]
        figures = {"HTTP one ms": 1000 * median(map(seconds, asks[:100]))}
        with ThreadPoolExecutor(CLIENTS) as pool:
            figures["HTTP together ms"] = 1000 * seconds(lambda: list(pool.map(seconds, asks))) / len(asks)
        for name in PAGE:
            if (reply := client.get(f"/review/{name}")).is_success:
                figures[f"page {name} ms"] = 1000 * reply.elapsed.total_seconds()
    return figures


def jobs(files: Workload) -> list[Callable[[Version], Figures]]:
    return [
        lambda version: version.command("train", "train", "project", files.old),
        lambda version: version.command("predict one", "predict", "project", files.one_input),
        lambda version: version.command("predict file", "predict", "project", "--file", files.traffic),
        lambda version: in_python(version, files),
        lambda version: look_twice(version, files),
        lambda version: version.command("discover", "discover", version.copy("looked"), files.traffic),
        lambda version: version.command("teach", "teach", "looked"),
        lambda version: over_http(version, files),
        lambda version: grow_by_one(version, files),
        lambda version: version.command("grow classes", "grow", "project", files.new),
        lambda version: version.command("evaluate", "evaluate", "project"),
        lambda version: version.command("export", "export", "project", "exported"),
        lambda version: version.command("check", "check", files.old),
    ]


def versions(folder: Path) -> dict[str, Version]:
    archive = subprocess.check_output(["git", "archive", RELEASED, "src"], cwd=HERE.parent)
    with tarfile.open(fileobj=io.BytesIO(archive)) as sources:
        sources.extractall(folder, filter="data")
    both = {"now": Version(SOURCE, folder / "now"), RELEASED: Version(folder / "src", folder / "then")}
    for version in both.values():
        version.folder.mkdir()
        compileall.compile_dir(version.source, quiet=2)
    return both


def rounded(figures: Figures) -> Figures:
    return {name: float(f"{value:.3g}") for name, value in figures.items()}


def measure(data: Path, kind: str, size: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as name:
        files, both = workload(data, kind, size, Path(name)), versions(Path(name))
        both["now"].command("download", "train", "download", files.singles[0])
        figures: dict[str, Figures] = {name: {} for name in both}
        for job in jobs(files):
            for name, version in both.items():
                figures[name] |= rounded(job(version))
    return figures


def long_queue(data: Path) -> dict[str, object]:
    """`teach` on the usual project of texts, with a large inbox that `discover` has encoded."""
    with tempfile.TemporaryDirectory() as name:
        files, now = workload(data, "texts", USUAL, folder := Path(name)), versions(Path(name))["now"]
        rows = sized(data, rows_of(data, ["clinc150"], ["dev", "test"], folder), TO_TEACH)
        now.command("train", "train", "project", files.old)
        inbox = written([{"text": row["text"]} for row in rows], folder / "inbox.jsonl")
        figures = now.command("discover", "discover", "project", inbox)
        figures |= now.command("teach", "teach", "project") | now.command("teach again", "teach", "project")
    return {"now": rounded(figures)}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    options = parser.parse_args()
    chosen = [(kind, size) for size in options.sizes for kind, of_size in WORKLOADS if of_size == size]
    runs = {f"{kind}, {size}": partial(measure, options.data, kind, size) for kind, size in chosen}
    runs |= {"teach": partial(long_queue, options.data)} if USUAL in options.sizes else {}
    common.run("speed", runs, options.again)
