"""Gather doubtful inputs in memory, and store them from another thread, so that no prediction waits for a disk."""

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
from newleaf.server.background import ThrottledWarning
from newleaf.server.metrics import Metrics
from newleaf.server.traffic_files import TrafficFiles
from newleaf.settings import Settings, read_settings

_MAX_GATHERED = 50_000_000  # bytes
_TEXT_OVERHEAD = 2000  # bytes added for each text, so that a flood of short texts is bounded too
_MAX_CORRECTIONS_WAITING = 64
_TIDY_EVERY = 600  # seconds


class Recorder:
    """Writes traffic and feedback to `files` if those are given, and else to the project's inbox."""

    def __init__(self, folder: Path, project: Project | None, files: TrafficFiles | None, metrics: Metrics) -> None:
        self.folder, self.project, self.files, self.metrics = folder, project, files, metrics
        self._settings = read_settings(folder)
        self._corrections_waiting, self._correction_thread = 0, ThreadPoolExecutor(1)
        self.warn = ThrottledWarning("Traffic could not be recorded")
        self._gathered, self._bytes, self._lock = Counter[Input](), 0, threading.Lock()
        self._label_counts = Counter[str | None]()
        self._tidy_at = 0.0

    def observe(self, model: Model, inputs: Sequence[Input], answers: Sequence[Prediction]) -> None:
        """Count the answers, and gather the unknown and doubtful inputs for the next flush."""
        doubtful_above = model.calibration.doubtful_above
        with self._lock:
            self._label_counts.update(answer.label for answer in answers)
        for item, answer in zip(inputs, answers, strict=True):
            if answer.novelty > doubtful_above and not is_empty(item):
                self._gather(storable(item))

    async def store_correction(self, example: Example) -> None:
        """Mask and store a client's feedback, on a thread of its own, so that a stuck disk holds up nothing else."""

        def store() -> None:
            settings = self._current_settings()
            self._write([Sighting(example.input, 0, timestamp(), example).masked(Masker(settings.redact))], settings)

        if self._corrections_waiting >= _MAX_CORRECTIONS_WAITING:
            raise BusyError("The queue of feedback is full. Try again shortly.")
        self._corrections_waiting += 1
        try:
            await asyncio.get_running_loop().run_in_executor(self._correction_thread, store)
        finally:
            self._corrections_waiting -= 1

    def _current_settings(self) -> Settings:
        """Read the settings anew, so that a new masking pattern holds at once.

        While an export is being replaced, the last settings that were read are returned.
        """
        version = version_of(self.folder / SETTINGS_FILE)
        try:
            settings = read_settings(self.folder)
        except NewleafError as error:
            raise StorageError(f"Nothing can be stored. {error}") from None
        if version and version == version_of(self.folder / SETTINGS_FILE):
            self._settings = settings
        return self._settings

    def flush(self) -> None:
        """Store what was gathered. The shortest texts go first, so that a shutdown that is cut off loses the fewest."""
        with self._lock:
            gathered, self._gathered, self._bytes = self._gathered, Counter(), 0
            label_counts, self._label_counts = self._label_counts, Counter()
        for part in chunks(sorted(gathered, key=lambda item: len(text_of(item))), times=4):
            self._store(Counter({item: gathered[item] for item in part}))
        if label_counts and self.project and not self.files:
            try:
                self.project.count_answers(label_counts, self._current_settings())
            except NewleafError as error:
                self.warn(error)

    def flush_and_tidy(self) -> None:
        self.flush()
        if time.monotonic() >= self._tidy_at:
            with suppress(BusyError):
                if self.files:
                    self.files.tidy(self._current_settings())
                if self.project:
                    self.project.tidy_inbox(self._current_settings())
                self._tidy_at = time.monotonic() + _TIDY_EVERY

    def _write(self, sightings: Sequence[Sighting], settings: Settings) -> None:
        if self.files:
            self.files.record(sightings, settings)
        elif self.project:
            self.project.record(sightings, settings)

    def _gather(self, item: Input) -> None:
        with self._lock:
            if item not in self._gathered:
                if self._bytes > _MAX_GATHERED:
                    return self.metrics.unrecorded.inc()
                self._bytes += len(item) + _TEXT_OVERHEAD if isinstance(item, str) else len(item.content())
            self._gathered[item] += 1

    def _store(self, gathered: Counter[Input]) -> None:
        masked, now = Counter[Input](), timestamp()
        try:
            settings = self._current_settings()
            masker = Masker(settings.redact)
            for item, count in gathered.items():
                masked[masker.input(item)] += count
            self._write([Sighting(item, count, now) for item, count in masked.items()], settings)
        except Exception as error:
            self.metrics.unrecorded.inc(gathered.total())
            self.warn(error)
        else:
            self.metrics.recorded.inc(masked.total())
