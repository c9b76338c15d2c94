"""Gather what is worth a look in memory, and store it from another thread, so that no prediction waits for a disk."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from newleaf.data import Example, Input
from newleaf.data.inputs import is_empty, storable
from newleaf.data.masking import Masker
from newleaf.data.recordings import Sighting, timestamp
from newleaf.errors import BusyError, NewleafError
from newleaf.model import Model, Prediction
from newleaf.project import recording
from newleaf.server.background import Nag
from newleaf.server.metrics import Metrics
from newleaf.store.database import Database
from newleaf.store.settings import Settings, read_settings

_MAX_GATHERED = 50_000_000  # bytes
_TEXT_OVERHEAD = 2000  # so that a flood of short texts is bounded too
_TIDY_EVERY = 600  # seconds


class Store(Protocol):
    def record(self, sightings: Sequence[Sighting], settings: Settings) -> None: ...
    def tidy(self, settings: Settings) -> None: ...


class ProjectInbox:
    def __init__(self, database: Database) -> None:
        self.database = database

    def record(self, sightings: Sequence[Sighting], settings: Settings) -> None:
        recording.record(self.database, sightings, settings)

    def tidy(self, settings: Settings) -> None:
        recording.tidy(self.database, settings)


class Recorder:
    def __init__(self, store: Store, settings_folder: Path, metrics: Metrics) -> None:
        self.store, self.folder, self.metrics = store, settings_folder, metrics
        self.nag = Nag("Traffic could not be recorded")
        self._gathered, self._bytes, self._lock = Counter[Input](), 0, threading.Lock()
        self._tidy_at = 0.0

    def notice(self, model: Model, inputs: Sequence[Input], answers: Sequence[Prediction]) -> None:
        doubtful_above = model.calibration.doubtful_above
        for given, answer in zip(inputs, answers, strict=True):
            if (answer.label is None or answer.novelty > doubtful_above) and not is_empty(given):
                self._gather(storable(given), 1)

    def correct(self, example: Example) -> None:
        """Stored before the client is answered."""
        settings = read_settings(self.folder)
        self.store.record([Sighting(example.input, 0, timestamp(), example).masked(Masker(settings.redact))], settings)

    def flush(self) -> None:
        with self._lock:
            gathered, self._gathered, self._bytes = self._gathered, Counter(), 0
        if gathered:
            self._store(gathered)

    def keep_up(self) -> None:
        self.flush()
        if time.monotonic() >= self._tidy_at:
            with suppress(BusyError):
                self.store.tidy(read_settings(self.folder))
                self._tidy_at = time.monotonic() + _TIDY_EVERY

    def _gather(self, given: Input, count: int) -> None:
        with self._lock:
            if given not in self._gathered:
                if self._bytes > _MAX_GATHERED:
                    return self.metrics.unrecorded.inc(count)
                self._bytes += len(given) + _TEXT_OVERHEAD if isinstance(given, str) else len(given.content())
            self._gathered[given] += count

    def _store(self, gathered: Counter[Input]) -> None:
        masked, now = Counter[Input](), timestamp()
        try:
            settings = read_settings(self.folder)  # each time, so that a new pattern holds at once
            masker = Masker(settings.redact)
            for given, count in gathered.items():
                try:
                    masked[masker.input(given)] += count
                except NewleafError as error:
                    self.nag(error)
            self.store.record([Sighting(given, count, now) for given, count in masked.items()], settings)
        except BusyError:
            for given, count in gathered.items():
                self._gather(given, count)
        except Exception as error:
            self.metrics.unrecorded.inc(gathered.total())
            self.nag(error)
        else:
            self.metrics.recorded.inc(masked.total())
            self.metrics.unrecorded.inc(gathered.total() - masked.total())
