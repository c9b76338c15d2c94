"""A predictor's process. It reads pickled calls from standard input, so it ends when the server does."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from newleaf.data import Input
from newleaf.errors import NewleafError, StaleError
from newleaf.memory import collect_and_return_memory, set_up_for_serving
from newleaf.model import Model, Prediction
from newleaf.parallel import on_cores, one_blas_thread
from newleaf.server.live import ModelSource
from newleaf.training.reference_inputs import warmed

_CALLS_AT_ONCE = 8  # more than the server ever has under way


def identity_of(model: Model) -> str:
    """Describe a model in a way that is the same in every process that has loaded it.

    The release number is not enough, since the exports of two projects can share one.
    """
    return repr((model.release, model.encoder.spec.revision, model.classes, model.calibration))


def predict_on(model: Model, inputs: Sequence[Input], cores: int) -> list[Prediction]:
    with on_cores(cores):
        return list(model.predict(inputs))


class _Models:
    """The models that this process has loaded, by the server's keys. The server calls its methods by name."""

    def __init__(self, folder: Path) -> None:
        self._source, self._lock = ModelSource(folder), threading.Lock()
        self._loaded: dict[int, Model] = {}

    def load(self, key: int, identity: str) -> None:
        with self._lock:
            if identity_of(model := self._source.newest()) != identity:
                raise StaleError("the model on disk is not the one that answers.")
            self._loaded[key] = warmed(model)

    def forget(self, key: int) -> None:
        del self._loaded[key]
        collect_and_return_memory()

    def predict(self, key: int, inputs: Sequence[Input], cores: int) -> list[Prediction]:
        return predict_on(self._loaded[key], inputs, cores)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager signals us too, while the server still needs us
    replies, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # so that nothing that a library prints is taken for a reply
    set_up_for_serving()
    models = _Models(Path(sys.argv[1]))

    def run_call(number: int, method: str, *arguments: object) -> None:
        try:
            reply = pickle.dumps((number, getattr(models, method)(*arguments)))
        except Exception as error:  # a library's own kind of error may not survive pickling
            reply = pickle.dumps((number, error if isinstance(error, NewleafError) else RuntimeError(repr(error))))
        with lock:
            replies.write(reply)
            replies.flush()

    threads = ThreadPoolExecutor(_CALLS_AT_ONCE)
    with one_blas_thread(), suppress(EOFError, pickle.UnpicklingError):
        while True:
            threads.submit(run_call, *pickle.load(sys.stdin.buffer))
    os._exit(0)  # without waiting for a batch that nobody wants any more


if __name__ == "__main__":
    main()
