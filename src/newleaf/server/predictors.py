"""Processes that run the model for the server, since Python's lock keeps one process to about two cores.

They hold nothing but the model. Requests, queues, metrics, recording and jobs all stay in the server's own process,
which also answers by itself while no predictor has the live model.
"""

import pickle
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from newleaf.data import Input
from newleaf.errors import StaleError
from newleaf.model import Model, Prediction
from newleaf.server.background import ThrottledWarning
from newleaf.server.predictor_main import identity_of

_LOAD_SECONDS = 60  # a process that takes longer to load a model is killed
_RETRY_SECONDS = 5  # after a failure to load


class PredictorLostError(Exception):
    """A predictor's process ended before it replied."""


class Predictor:
    """The server's end of one process. Any thread may call it, and waits for its own reply."""

    def __init__(self, folder: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "newleaf.server.predictor_main", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the server, which stops it
        )
        self.is_alive = True
        self._models: dict[int, weakref.ref[Model]] = {}  # those that it has loaded, by the keys that it knows
        self._replies: dict[int, Future[Any]] = {}  # those still awaited, by the call's number
        self._numbers, self._lock = count(), threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def has(self, model: Model) -> bool:
        return self.is_alive and self._key_of(model) is not None

    def load(self, model: Model) -> Future[Any]:
        """Have the process load the model from disk. That fails if the disk holds another one by then."""
        key, reply = next(self._numbers), Future[Any]()

        def on_loaded(call: Future[Any]) -> None:
            if error := call.exception():
                return reply.set_exception(error)
            self._models[key] = weakref.ref(model)
            reply.set_result(None)

        self._call("load", key, identity_of(model)).add_done_callback(on_loaded)
        return reply

    def forget_retired(self) -> None:
        """Unload the models that the server has let go of, since no batch can need them again."""
        for key in [key for key, model in self._models.copy().items() if model() is None]:
            del self._models[key]
            self._call("forget", key)

    def predict(self, model: Model, inputs: Sequence[Input], cores: int) -> list[Prediction]:
        return self._call("predict", self._key_of(model), inputs, cores).result()

    def stop(self) -> None:
        self._process.kill()  # it has nothing to save
        self._process.wait()

    def _key_of(self, model: Model) -> int | None:
        return next((key for key, loaded in self._models.copy().items() if loaded() is model), None)

    def _call(self, method: str, *arguments: object) -> Future[Any]:
        """Ask the process to run a method of its `_Models`, and return the future reply."""
        number, reply = next(self._numbers), Future[Any]()
        message = pickle.dumps((number, method, *arguments))
        with self._lock:
            if not self.is_alive:
                reply.set_exception(PredictorLostError())
                return reply
            self._replies[number] = reply
            assert self._process.stdin
            with suppress(OSError):  # the listener fails every call once it finds that the process has ended
                self._process.stdin.write(message)
                self._process.stdin.flush()
        return reply

    def _listen(self) -> None:
        """Hand each reply to its future. Once the process has ended, fail those that are left."""
        assert self._process.stdin and self._process.stdout
        try:
            with suppress(EOFError, pickle.UnpicklingError), self._process.stdout as replies:
                while True:
                    number, result = pickle.load(replies)
                    reply = self._replies.pop(number)
                    (reply.set_exception if isinstance(result, Exception) else reply.set_result)(result)
                    del reply, result
        finally:
            self.stop()
            with self._lock, suppress(OSError):
                self.is_alive = False
                self._process.stdin.close()
            for reply in self._replies.values():
                reply.set_exception(PredictorLostError())
            self._replies.clear()


class Predictors:
    """Keeps `size` processes running, each with the live model."""

    def __init__(self, folder: Path, size: int) -> None:
        self.folder, self.size = folder, size
        self.running: list[Predictor] = []
        self._lock, self._stopped, self._retry_at = threading.Lock(), False, 0.0
        self._warn = ThrottledWarning("A worker process is not answering, so the others do its share")

    def having(self, model: Model) -> list[Predictor]:
        return [predictor for predictor in self.running if predictor.has(model)]

    def load(self, model: Model) -> None:
        """Have every process load the model, and wait. A failure costs only speed, and `maintain` tries again."""
        deadline = time.monotonic() + _LOAD_SECONDS
        for predictor, reply in [(one, one.load(model)) for one in self.running if not one.has(model)]:
            try:
                reply.result(max(0, deadline - time.monotonic()))
            except Exception as error:
                if isinstance(error, TimeoutError):
                    predictor.stop()
                # A StaleError is no fault: the disk has a newer model, which the server is about to load too.
                if not (self._stopped or isinstance(error, StaleError)):
                    self._warn(error)
                self._retry_at = time.monotonic() + _RETRY_SECONDS

    def maintain(self, model: Model) -> None:
        """Start the processes that are missing, and bring each to this model."""
        for predictor in self.running:
            predictor.forget_retired()
        if time.monotonic() < self._retry_at:
            return
        with self._lock:
            if self._stopped:
                return
            if len(alive := [predictor for predictor in self.running if predictor.is_alive]) < len(self.running):
                self._warn("it ended, perhaps for lack of memory, and is being started again.")
            self.running = alive
            while len(self.running) < self.size:
                self.running = [*self.running, Predictor(self.folder)]
        self.load(model)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for predictor in self.running:
            predictor.stop()
