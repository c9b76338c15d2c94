"""Gather what is worth a look in memory, and store it from another thread, so that no prediction waits for a disk."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from newleaf.data import Example, Input
from newleaf.data.inputs import chunks, is_empty, storable, text_of
from newleaf.data.masking import Masker
from newleaf.data.recordings import Sighting, timestamp
from newleaf.errors import BusyError, NewleafError, StorageError
from newleaf.files import SETTINGS_FILE, version_of
from newleaf.model import Model, Prediction
from newleaf.project import Project
from newleaf.server.background import Nag
from newleaf.server.metrics import Metrics
from newleaf.server.traffic_files import TrafficFiles
from newleaf.settings import Settings, read_settings

_MAX_GATHERED = 50_000_000  # bytes
_TEXT_OVERHEAD = 2000  # so that a flood of short texts is bounded too
_MAX_CORRECTIONS_WAITING = 64
_TIDY_EVERY = 600  # seconds


class Recorder:
    def __init__(self, folder: Path, project: Project | None, files: TrafficFiles | None, metrics: Metrics) -> None:
        """It writes to the files if there are any, and else to the project's inbox."""
        self.folder, self.project, self.files, self.metrics = folder, project, files, metrics
        self._settings = read_settings(folder)
        self._corrections, self._correcting = 0, ThreadPoolExecutor(1)
        self.nag = Nag("Traffic could not be recorded")
        self._gathered, self._bytes, self._lock = Counter[Input](), 0, threading.Lock()
        self._answers = Counter[str | None]()
        self._tidy_at = 0.0

    def notice(self, model: Model, inputs: Sequence[Input], answers: Sequence[Prediction]) -> None:
        doubtful_above = model.calibration.doubtful_above
        with self._lock:
            self._answers.update(answer.label for answer in answers)
        for given, answer in zip(inputs, answers, strict=True):
            if answer.novelty > doubtful_above and not is_empty(given):
                self._gather(storable(given))

    async def correct(self, example: Example) -> None:
        """Stored before the client is answered, in a queue of its own, so that a stuck disk holds up nothing else."""

        def store() -> None:
            settings = self.settings()
            self._write([Sighting(example.input, 0, timestamp(), example).masked(Masker(settings.redact))], settings)

        if self._corrections >= _MAX_CORRECTIONS_WAITING:
            raise BusyError("The queue of feedback is full. Try again shortly.")
        self._corrections += 1
        try:
            await asyncio.get_running_loop().run_in_executor(self._correcting, store)
        finally:
            self._corrections -= 1

    def settings(self) -> Settings:
        """Read anew, so that a new pattern holds at once. While an export is being replaced, the last ones hold."""
        version = version_of(self.folder / SETTINGS_FILE)
        try:
            found = read_settings(self.folder)
        except NewleafError as error:
            raise StorageError(f"Nothing can be stored. {error}") from None
        if version and version == version_of(self.folder / SETTINGS_FILE):
            self._settings = found
        return self._settings

    def flush(self) -> None:
        """In parts, the shortest texts first, so that a shutdown that runs out of time loses the fewest."""
        with self._lock:
            gathered, self._gathered, self._bytes = self._gathered, Counter(), 0
            answers, self._answers = self._answers, Counter()
        for part in chunks(sorted(gathered, key=lambda given: len(text_of(given))), times=4):
            self._store(Counter({given: gathered[given] for given in part}))
        if answers and self.project and not self.files:
            try:
                self.project.count_answers(answers, self.settings())
            except NewleafError as error:
                self.nag(error)

    def keep_up(self) -> None:
        self.flush()
        if time.monotonic() >= self._tidy_at:
            with suppress(BusyError):
                if self.files:
                    self.files.tidy(self.settings())
                if self.project:
                    self.project.tidy_inbox(self.settings())
                self._tidy_at = time.monotonic() + _TIDY_EVERY

    def _write(self, sightings: Sequence[Sighting], settings: Settings) -> None:
        if self.files:
            self.files.record(sightings, settings)
        elif self.project:
            self.project.record(sightings, settings)

    def _gather(self, given: Input) -> None:
        with self._lock:
            if given not in self._gathered:
                if self._bytes > _MAX_GATHERED:
                    return self.metrics.unrecorded.inc()
                self._bytes += len(given) + _TEXT_OVERHEAD if isinstance(given, str) else len(given.content())
            self._gathered[given] += 1

    def _store(self, gathered: Counter[Input]) -> None:
        masked, now = Counter[Input](), timestamp()
        try:
            settings = self.settings()
            masker = Masker(settings.redact)
            for given, count in gathered.items():
                masked[masker.input(given)] += count
            self._write([Sighting(given, count, now) for given, count in masked.items()], settings)
        except Exception as error:
            self.metrics.unrecorded.inc(gathered.total())
            self.nag(error)
        else:
            self.metrics.recorded.inc(masked.total())
