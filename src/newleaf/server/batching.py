"""Requests that arrive while the model is busy share its next batch. None is held back to fill one."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from newleaf.data import Input
from newleaf.errors import BusyError, StorageError
from newleaf.model import Model, Prediction
from newleaf.parallel import cores
from newleaf.server.live import Live
from newleaf.server.metrics import Metrics
from newleaf.server.options import MAX_WAITING
from newleaf.server.predictor_main import predict_on
from newleaf.server.predictors import Predictor, PredictorLostError, Predictors

# Work is weighed in characters.
_IMAGE_WEIGHT = 2000
_TEXT_OVERHEAD = 20  # added for each text
_MAX_SMALL_WEIGHT = 2000  # a heavier request goes to the lane for large ones
_MAX_BATCH_WEIGHT = 4000  # a heavier request is a batch by itself
_MAX_QUEUED_WEIGHT = 200_000  # in one lane
_SMALL_AT_ONCE = 2  # batches in one process: while one is in the encoder, the other has Python's lock

Answered = tuple[Model, list[Prediction]]


def weight_of(texts: Sequence[str], images: int = 0) -> int:
    return sum(map(len, texts)) + _TEXT_OVERHEAD * len(texts) + _IMAGE_WEIGHT * images


@dataclass(slots=True)
class _Request:
    inputs: Sequence[Input]
    weight: int
    answer: asyncio.Future[Answered]


class Lane:
    """A queue, from which each process that runs the model takes up to `at_once` batches."""

    def __init__(self, live: Live, predictors: Predictors, metrics: Metrics, at_once: int) -> None:
        self.live, self.predictors, self.metrics, self.at_once = live, predictors, metrics, at_once
        self.requests = self.weight = 0
        self._queue = deque[_Request]()
        self._busy = Counter[Predictor | None]()  # batches under way; None is this process
        self._tasks = set[asyncio.Task[None]]()
        self._threads = ThreadPoolExecutor(at_once * (1 + predictors.size))

    def answer(self, inputs: Sequence[Input], weight: int) -> asyncio.Future[Answered]:
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self._dispatch)  # after the other requests that have already arrived
        self._queue.append(request := _Request(inputs, weight, loop.create_future()))
        return request.answer

    def _dispatch(self) -> None:
        """Share the queue among the processes that have room, and the cores among the batches."""
        model = self.live.model
        processes: Sequence[Predictor | None] = self.predictors.having(model) or [None]
        # A process appears once for each batch that it has room for, the least busy first.
        openings = [process for turn in range(self.at_once) for process in processes if self._busy[process] <= turn]
        openings = openings[: len(self._queue)]
        for started, predictor in enumerate(openings):
            batch = self._take(-(-len(self._queue) // (len(openings) - started)))
            batch_cores = max(1, cores() // (self._busy.total() + len(openings) - started))
            self._busy[predictor] += 1
            self._tasks.add(task := asyncio.create_task(self._run(batch, model, predictor, batch_cores)))
            task.add_done_callback(partial(self._finished, predictor))

    def _take(self, most: int) -> list[_Request]:
        """Take up to `most` requests off the queue: the first, and as many more as fit in a batch."""
        batch = [self._queue.popleft()]
        weight = batch[0].weight
        while len(batch) < most and (weight := weight + self._queue[0].weight) <= _MAX_BATCH_WEIGHT:
            batch.append(self._queue.popleft())
        return batch

    def _finished(self, predictor: Predictor | None, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._busy -= Counter([predictor])
        if not task.cancelled():
            self._dispatch()

    async def _run(self, batch: list[_Request], model: Model, predictor: Predictor | None, batch_cores: int) -> None:
        if not (batch := [request for request in batch if not request.answer.cancelled()]):
            return
        inputs = [item for request in batch for item in request.inputs]
        self.metrics.batch_size.observe(len(inputs))
        work = partial(predictor.predict if predictor else predict_on, model, inputs, batch_cores)
        try:
            answers = iter(await asyncio.get_running_loop().run_in_executor(self._threads, work))
        except PredictorLostError:  # not tried again here, since what ended that process could end this one
            _fail(batch, StorageError("The process that was answering has ended. Try again."))
        except Exception as error:
            if len(batch) == 1:
                return _fail(batch, error)
            for request in batch:  # one request's fault must not fail the others
                await self._run([request], model, predictor, batch_cores)
        else:
            for request in batch:
                predictions = [next(answers) for _ in request.inputs]
                if not request.answer.cancelled():
                    request.answer.set_result((model, predictions))


def _fail(batch: list[_Request], error: Exception) -> None:
    for request in batch:
        if not request.answer.cancelled():
            request.answer.set_exception(error)


class Batcher:
    """Large requests have a lane of their own, so that they do not hold up the small ones."""

    def __init__(self, live: Live, predictors: Predictors, metrics: Metrics) -> None:
        self._small = Lane(live, predictors, metrics, min(_SMALL_AT_ONCE, -(-cores() // max(1, predictors.size))))
        self._large = Lane(live, predictors, metrics, 1)
        metrics.waiting.set_function(lambda: self._small.requests + self._large.requests)

    @contextmanager
    def reserve(self, weight: int) -> Iterator[Lane]:
        """Hold a place in the lane for this weight while the block runs. Raise BusyError if the lane is full."""
        lane = self._small if weight <= _MAX_SMALL_WEIGHT else self._large
        if lane.requests >= MAX_WAITING or lane.weight >= _MAX_QUEUED_WEIGHT:
            raise BusyError("The queue is full. Try again shortly.")
        lane.requests, lane.weight = lane.requests + 1, lane.weight + weight
        try:
            yield lane
        finally:
            lane.requests, lane.weight = lane.requests - 1, lane.weight - weight
