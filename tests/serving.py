"""A real server on a loopback port, in a thread of the test's process."""

import base64
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2

from newleaf import Image
from newleaf.server.app import bind, build_server
from newleaf.server.options import Options
from newleaf.server.service import Service


class Client(httpx2.Client):
    def ask(self, given, path="/predict"):
        return self.post(path, json=body(given)).raise_for_status().json()

    def ask_all(self, inputs):
        key = "images" if isinstance(inputs[0], Image) else "texts"
        sent = {key: [next(iter(body(given).values())) for given in inputs]}
        return self.post("/predict/batch", json=sent).raise_for_status().json()["predictions"]

    def review(self, path, body=None):
        reply = self.get(f"/review/{path}") if body is None else self.post(f"/review/{path}", json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def job(self, path, body=None):
        self.review(path, body or {})
        job = wait_for(lambda: not (job := self.review("state")["job"])["running"] and job)
        assert job["error"] is None
        return job["result"]

    def metric(self, name):
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))


def body(given):
    return {"image": base64.b64encode(given.png()).decode()} if isinstance(given, Image) else {"text": given}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.03)
    return result


@contextmanager
def running(folder, **options):
    service = Service(Path(folder), Options(port=0, **options))
    server, listener = build_server(service), bind(service.options)
    (thread := threading.Thread(target=server.run, args=[[listener]])).start()
    try:
        with Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60, trust_env=False) as client:
            client.service = service
            yield client
    finally:
        server.should_exit = True
        thread.join()
