"""A server whose model runs in processes of its own, and the memory of releases that it has left behind."""

import gc
import json
import os
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import corpus
import psutil
import pytest
from serving import Client, wait_for
from test_server import under_load

from newleaf import Model, NewleafError
from newleaf.server import options


def started(client):
    """Returns the workers' processes, once they answer in the server's place."""
    wait_for(lambda: client.metric("newleaf_workers") == 2)
    return [psutil.Process(predictor._process.pid) for predictor in client.service.predictors.running]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["slot", "image"])
def test_workers_answer_as_python_does(request, serve, monkeypatch, name):
    kind = request.getfixturevalue(f"{name}_kind")
    inputs, client = corpus.inputs(kind.examples(2, seed=5)) + kind.strays(2), serve(kind.folder, workers=2)
    expected = client.ask_all(inputs)  # by the server itself, while its workers start
    started(client)
    monkeypatch.setattr(Model, "predict", None)
    with ThreadPoolExecutor(8) as pool:
        for answer, own in zip(pool.map(client.ask, inputs), expected, strict=True):
            assert answer["confidence"] == pytest.approx(own["confidence"], abs=1e-4)
            assert (answer["input"], answer["label"]) == (own["input"], own["label"])
            assert [slot["text"] for slot in answer["slots"]] == [slot["text"] for slot in own["slots"]]
    assert client.metric("newleaf_predictions_total") == 2 * len(inputs)


@pytest.mark.slow
def test_workers_follow_releases_and_are_replaced_when_they_end(project, serve, caplog):
    client, new = serve(project.path, workers=2, record=True), corpus.rows("d", 3, 20)
    first, second = started(client)
    with under_load(client, new[0].text) as replies:
        project.grow(new)
        wait_for(lambda: client.ask(new[0].text)["label"] == "d")
        assert client.metric("newleaf_workers") == 2  # they had the release before it answered
        client.review("rollback", {"live": 2, "to": 1})
        assert client.ask(new[0].text)["release"] == 1
    for reply in (reply.raise_for_status().json() for reply in replies):
        assert {(own["release"], own["label"] == "d") for own in reply["predictions"]} == {
            (reply["release"], reply["release"] == 2)
        }
    wait_for(lambda: client.metric("newleaf_inbox_size") == 1)
    predictors = client.service.predictors.running
    wait_for(lambda: [len(predictor._models) for predictor in predictors] == [1, 1])
    with pytest.raises(NewleafError, match="text"):  # an error comes back as what it is
        predictors[0].predict(client.service.live.model, [5], 1)

    first.suspend()
    with ThreadPoolExecutor(1) as pool:
        lost = pool.submit(client.post, "/predict", json={"text": "hello"})
        wait_for(lambda: client.metric("newleaf_waiting_requests"))
        assert client.ask("hello")["release"] == 1
        first.kill()
        assert lost.result().status_code == 503
    assert client.ask("hello")["release"] == 1
    assert second in (now := started(client)) and first not in now and "started again" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_the_server_and_not_before(project, tmp_path, ending):
    project.export(tmp_path / "export")
    command = [sys.executable, "-m", "newleaf", "serve", "export", "--port=0", "--workers=2", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--record-to", "traffic"], cwd=tmp_path, **pipes) as server:
        try:
            with Client(base_url=json.loads(server.stdout.readline())["url"], timeout=60, trust_env=False) as client:
                wait_for(lambda: client.metric("newleaf_workers") == 2)
                for worker in psutil.Process(server.pid).children():
                    worker.terminate()  # as a service manager does to all of a service's processes
                assert client.ask(stray := corpus.strays(1)[0])["label"] is None
        finally:
            os.kill(server.pid, ending)
        log = server.communicate(timeout=60)[1]  # the workers share this pipe, so it closes when they too have ended
    assert "Warning" not in log and "Traceback" not in log
    if ending == signal.SIGTERM:
        assert server.returncode == 0
        assert stray in "".join(file.read_text() for file in (tmp_path / "traffic").iterdir())


def test_the_usual_number_of_workers_follows_the_cores(monkeypatch):
    for cores, workers in [(1, 1), (3, 1), (4, 2), (16, 8), (192, 8)]:
        monkeypatch.setattr(options, "cores", lambda cores=cores: cores)
        assert options.default_workers() == workers


def test_a_replaced_release_is_freed_without_waiting_for_python_to_collect_it(project, serve):
    project.grow(corpus.rows("d", 3, 20), promote=False)
    client = serve(project.path)
    client.ask("some wrods")
    speller = weakref.ref(client.service.live.model.preparer.speller)  # its caches refer to it
    gc.disable()
    try:
        project.promote(2)
        wait_for(lambda: speller() is None, seconds=20)
    finally:
        gc.enable()
    assert client.ask("some wrods")["release"] == 2
