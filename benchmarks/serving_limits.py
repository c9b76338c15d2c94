"""The server's limits: `newleaf serve --record` on loopback, under caps on its open files and memory. Linux only."""

import io
import json
import resource
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import common
import httpx2
import PIL.ExifTags
import PIL.Image

import newleaf

OPEN_FILES, MEMORY = 1024, 2**31  # as ulimit -n and ulimit -d set them
CONNECTIONS = 1030
OPENINGS = {
    "silent": b"",
    "half a header": b"POST /predict HTTP/1.1\r\nHost: local",
    "half a body": b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{",
}


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


@contextmanager
def served(examples: list[newleaf.Example], results: dict[str, Any]) -> Iterator[httpx2.Client]:
    """At the end it stops the server with SIGTERM, and adds its peak memory, its log and its end to the results."""
    with common.scratch_project() as project, tempfile.TemporaryFile() as log:
        project.train(examples)
        command = [sys.executable, "-m", "newleaf", "serve", project.path, "--port", "0", "--record", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, preexec_fn=cap) as server:
            try:
                url, greeting = json.loads(server.stdout.readline())["url"], log.tell()
                yield httpx2.Client(base_url=url, timeout=600, trust_env=False)
                peak = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            finally:
                server.terminate()
                signalled = time.perf_counter()
        results |= {"stop_seconds": round(time.perf_counter() - signalled, 1), "exit_status": server.returncode}
        results |= {"peak_megabytes": int(peak) // 1024, "log_bytes": log.tell() - greeting}


def stalled_connections(data: Path, opening: bytes) -> dict[str, Any]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (4 * OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    results: dict[str, Any] = {}
    with served(common.read(data, "train_5"), results) as client, ExitStack() as stack:
        poll, started, health = select.poll(), time.perf_counter(), []
        for _ in range(CONNECTIONS):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))
            connection.sendall(opening)
            poll.register(connection, select.POLLRDHUP)
        while len(poll.poll(0)) < CONNECTIONS and time.perf_counter() - started < 120:
            health.append(client.get("/health", headers={"Connection": "close"}).raise_for_status().elapsed)
            time.sleep(0.2)
        results["all_closed_seconds"] = round(time.perf_counter() - started, 1)
        results["slowest_health_ms"] = round(1000 * max(health).total_seconds())
    return results


def huge_pictures(format: str, side: int, **options: Any) -> dict[str, Any]:
    """Four at once, twice. They are transparent and on their side, which takes the most work."""
    (exif := PIL.Image.Exif())[PIL.ExifTags.Base.Orientation] = 6
    PIL.Image.new("RGBA", (side, side), (200, 0, 0, 128)).save(file := io.BytesIO(), format, exif=exif, **options)
    examples = [
        newleaf.Example(PIL.Image.new("RGB", (32, 32 + number), colour), colour)
        for colour in ("red", "blue")
        for number in range(5)
    ]
    results: dict[str, Any] = {"file_bytes": file.tell()}
    with served(examples, results) as client, ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: client.post("/predict/image", content=file.getvalue()), range(8))
        results["statuses"] = Counter(reply.status_code for reply in replies)
    return results


def stop_with_a_batch(data: Path, *, answered: bool) -> dict[str, Any]:
    """A batch of 3.8 MB, of traffic that is recorded. SIGTERM comes with its answer, or while the model works on it."""
    words = "\n".join(example.text for example in common.read(data, "out_of_scope_test")) * 100
    texts = [f"{number} {words[number * 3750 :][:3680]}" for number in range(1000)]
    results: dict[str, Any] = {"body_bytes": len(json.dumps(texts))}
    with ThreadPoolExecutor(1) as pool, served(common.read(data, "train_5"), results) as client:
        reply = pool.submit(client.post, "/predict/batch", json={"texts": texts})
        with suppress(TimeoutError):
            reply.result(None if answered else 3)
    return results | {"status": reply.result().status_code}


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    data = options.data / "clinc150"
    runs = {name: partial(stalled_connections, data, opening) for name, opening in OPENINGS.items()}
    runs["huge PNGs"] = partial(huge_pictures, "PNG", 8900)
    runs["huge WebPs"] = partial(huge_pictures, "WEBP", 6300, lossless=True, method=0)
    runs["SIGTERM during a batch"] = partial(stop_with_a_batch, data, answered=False)
    runs["SIGTERM after a batch"] = partial(stop_with_a_batch, data, answered=True)
    common.run("serving_limits", runs, options.again)
