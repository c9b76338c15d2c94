"""The parts of a running server, and the one way in which its routes get an answer."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from newleaf.data import Input
from newleaf.data.clock import Clock
from newleaf.data.inputs import checked_text
from newleaf.data.recordings import uploaded
from newleaf.errors import LimitError, NewleafError
from newleaf.model.explaining import explained
from newleaf.model.resolving import resolved
from newleaf.project import Project
from newleaf.server.background import ThrottledWarning, repeating
from newleaf.server.batching import Answered, Batcher, weight_of
from newleaf.server.duckling import Duckling
from newleaf.server.jobs import Jobs
from newleaf.server.live import Live
from newleaf.server.metrics import Metrics
from newleaf.server.options import MAX_EXPLAINED, MAX_IMAGE_BYTES, MAX_IMAGES, MAX_TEXTS, Options
from newleaf.server.predictors import Predictors
from newleaf.server.recorder import Recorder
from newleaf.server.traffic_files import TrafficFiles
from newleaf.settings import read_settings

_CHECK_LIVE_EVERY, _RECORD_EVERY = 0.25, 1  # seconds
_EXPLAINING_WEIGHT = 10_000  # explaining one input counts in the queue as this many characters
_DEFAULT_CLOCK = Clock()  # the machine's time in the model's zone, by which every batch resolves typed slots

Sent = Sequence[str] | Sequence[bytes]  # texts, or the files of images


class Service:
    def __init__(self, folder: Path, options: Options) -> None:
        self.folder, self.options = folder, options
        self.predictors = Predictors(folder, options.workers if options.workers > 1 else 0)
        self.live, self.metrics, self.settings = Live(folder, self.predictors.load), Metrics(), read_settings(folder)
        self.metrics.release.set_function(lambda: self.live.model.release)
        self.metrics.workers.set_function(lambda: len(self.predictors.having(self.live.model)) or 1)
        self.batcher, self.jobs = Batcher(self.live, self.predictors, self.metrics), Jobs(self.live)
        self.checks = Jobs(self.live)  # runs of `check` only read, so they may run beside any other job
        self.project = Project(folder) if self.live.project else None
        if options.record and not self.project:
            raise NewleafError(f"{folder} is an export, which has no inbox. Record to files with --record-to FOLDER.")
        files = TrafficFiles(options.record_to) if options.record_to else None
        self.recorder = Recorder(folder, self.project, files, self.metrics) if files or self.project else None
        self.duckling = Duckling(options.duckling, self.metrics) if options.duckling else None

    @property
    def fields(self) -> tuple[str, ...]:
        return self.live.model.fields

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        """Start the background threads and clients, and stop them when the server does."""
        async with AsyncExitStack() as stack:
            warn = ThrottledWarning("The old release still answers")
            stack.enter_context(repeating(self.live.refresh, _CHECK_LIVE_EVERY, warn))
            if self.predictors.size:
                warn = ThrottledWarning("A worker did not start")
                stack.enter_context(repeating(self._maintain_predictors, _CHECK_LIVE_EVERY, warn))
                stack.callback(self.predictors.stop)  # before those two threads are joined, as they may wait for one
            if self.recorder:
                stack.callback(self.recorder.flush)
                stack.enter_context(repeating(self.recorder.flush_and_tidy, _RECORD_EVERY, self.recorder.warn))
            if self.duckling:
                await stack.enter_async_context(self.duckling.client)
            stack.push_async_callback(self.jobs.stop)
            stack.push_async_callback(self.checks.stop)
            yield

    def _maintain_predictors(self) -> None:
        self.predictors.maintain(self.live.model)

    async def answer(self, sent: Sent, clock: Clock = _DEFAULT_CLOCK, *, is_traffic: bool = True) -> Answered:
        """Predict through the shared queue. Only with `is_traffic` are the answers counted and recorded."""
        weight = self.check_and_weigh(sent)
        with self.batcher.reserve(weight) as lane:
            inputs = await self.decode(sent)
            model, answers = await lane.answer(inputs, weight)
            if clock != _DEFAULT_CLOCK and model.lexicon.types:  # requests with different clocks share a batch
                answers = await asyncio.to_thread(list, (resolved(model, answer, clock) for answer in answers))
        if is_traffic:
            self.metrics.count_answers(answers)
            if self.recorder and (self.options.record or self.options.record_to):
                self.recorder.observe(model, inputs, answers)
        return model, answers

    async def explain(self, sent: Sent, clock: Clock, *, quoting: bool, is_traffic: bool = True) -> Answered:
        """Predict, and add an explanation to each answer.

        The nearest examples are other people's texts, so they are included only with `quoting`.
        """
        check_count(len(sent), MAX_EXPLAINED)
        model, answers = await self.answer(sent, clock, is_traffic=is_traffic)
        shown = model if quoting else replace(model, example_source=None)
        with self.batcher.reserve(_EXPLAINING_WEIGHT * len(sent)):
            inputs = await self.decode(sent)
            return model, await asyncio.to_thread(list, map(partial(explained, shown), inputs, answers))

    def check_and_weigh(self, sent: Sent) -> int:
        """Check the inputs as far as is possible without decoding them, and return their weight in the queue."""
        takes_images = not self.live.model.kind.has_words
        if any(isinstance(item, bytes) != takes_images for item in sent):
            wanted = "images, not text" if takes_images else "text, not images"
            raise NewleafError(f"This model takes {wanted}.")
        check_count(len(sent), MAX_IMAGES if takes_images else MAX_TEXTS)
        if takes_images and (size := max(map(len, sent), default=0)) > MAX_IMAGE_BYTES:
            raise LimitError(f"An image has {size:,} bytes, and the limit is {MAX_IMAGE_BYTES:,}.")
        return weight_of([], len(sent)) if takes_images else weight_of(list(map(checked_text, sent)))

    async def decode(self, sent: Sent) -> Sequence[Input]:
        """Turn what a client sent into the model's inputs. Nothing in it is ever taken for a path or a URL."""
        texts = [item for item in sent if isinstance(item, str)]
        return texts or await asyncio.to_thread(_images, [item for item in sent if isinstance(item, bytes)])


def check_count(count: int, most: int) -> None:
    if count > most:
        raise LimitError(f"The batch has {count:,} inputs, and the limit is {most:,}.")


def _images(files: Sequence[bytes]) -> list[Input]:
    from newleaf.data.pixels import check_upload  # a server of text never needs Pillow

    for content in files:
        check_upload(content)
    return [uploaded(content, f"image {number}") for number, content in enumerate(files, 1)]
