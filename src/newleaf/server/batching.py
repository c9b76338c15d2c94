"""Requests that arrive while the model is busy share its next batch. None waits for company."""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from newleaf.data import Input
from newleaf.errors import BusyError
from newleaf.model import Model, Prediction
from newleaf.server.live import Live
from newleaf.server.metrics import Metrics
from newleaf.server.options import MAX_WAITING

# Work is weighed in characters.
IMAGE_WEIGHT = 2000
_TEXT_OVERHEAD = 20
_SMALL, _BATCH, _MAX_QUEUED = 2000, 4000, 200_000

Answered = tuple[Model, list[Prediction]]


def weight_of(texts: Sequence[str], images: int = 0) -> int:
    return sum(map(len, texts)) + _TEXT_OVERHEAD * len(texts) + IMAGE_WEIGHT * images


@dataclass(frozen=True)
class _Waiting:
    inputs: Sequence[Input]
    weight: int
    answer: asyncio.Future[Answered]


class Lane:
    def __init__(self, live: Live, metrics: Metrics) -> None:
        self.live, self.metrics = live, metrics
        self.requests = self.weight = 0
        self._queue = deque[_Waiting]()
        self._worker: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1)

    async def answer(self, inputs: Sequence[Input], weight: int) -> Answered:
        self._queue.append(waiting := _Waiting(inputs, weight, asyncio.get_running_loop().create_future()))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(waiting.answer)

    async def _work(self) -> None:
        while self._queue:
            batch = [self._queue.popleft()]
            weight = batch[0].weight
            while self._queue and (weight := weight + self._queue[0].weight) <= _BATCH:
                batch.append(self._queue.popleft())
            await self._run(batch)

    async def _run(self, batch: list[_Waiting]) -> None:
        model, inputs = self.live.model, [given for waiting in batch for given in waiting.inputs]
        self.metrics.batch_size.observe(len(inputs))
        try:
            answers = iter(await asyncio.get_running_loop().run_in_executor(self._thread, model.predict, inputs))
        except Exception as error:
            if len(batch) == 1:
                return batch[0].answer.set_exception(error)
            for waiting in batch:  # one request's fault must not fail the others
                await self._run([waiting])
        else:
            for waiting in batch:
                waiting.answer.set_result((model, [next(answers) for _ in waiting.inputs]))


class Batcher:
    """Large requests have a lane of their own, so that they do not hold up the small ones."""

    def __init__(self, live: Live, metrics: Metrics) -> None:
        self._small, self._large = Lane(live, metrics), Lane(live, metrics)
        metrics.waiting.set_function(lambda: self._small.requests + self._large.requests)

    @contextmanager
    def place(self, weight: int) -> Iterator[Lane]:
        """A place in a queue, or a quick refusal."""
        lane = self._small if weight <= _SMALL else self._large
        if lane.requests >= MAX_WAITING or lane.weight >= _MAX_QUEUED:
            raise BusyError("The queue is full. Try again shortly.")
        lane.requests, lane.weight = lane.requests + 1, lane.weight + weight
        try:
            yield lane
        finally:
            lane.requests, lane.weight = lane.requests - 1, lane.weight - weight
