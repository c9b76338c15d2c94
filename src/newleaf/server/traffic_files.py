"""Record to JSON Lines files. Several servers can share the folder, since each writes files of its own."""

import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from newleaf.data.recordings import MAX_RECORDED_BYTES, Sighting
from newleaf.settings import Settings

_FILE_BYTES, _FILE_SECONDS = 10_000_000, 3600  # after which the next file is begun
_NAMES = "traffic-????????T??????-????????????.jsonl"


class TrafficFiles:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._lock = folder, threading.Lock()
        self._name, self._lines, self._bytes, self._ends_at = "", 0, 0, 0.0

    def record(self, sightings: Sequence[Sighting], settings: Settings) -> None:
        with self._lock:
            if self._bytes > _FILE_BYTES or time.monotonic() > self._ends_at:
                self._begin()
                self.tidy(settings)
            lines = b"".join(seen.line(self._name, number) for number, seen in enumerate(sightings, self._lines + 1))
            try:
                with (self.folder / f"traffic-{self._name}.jsonl").open("ab") as file:
                    file.write(lines)
            except OSError:
                self._ends_at = 0  # begin a new file, since a reader skips a torn line only at the end of one
                raise
            self._lines, self._bytes = self._lines + len(sightings), self._bytes + len(lines)

    def tidy(self, settings: Settings) -> None:
        """Delete the files that are too old, and the oldest of the rest while the folder is over its limit."""
        stored, oldest = 0, settings.oldest_kept.timestamp()
        for file in sorted(self.folder.glob(_NAMES), reverse=True):
            with suppress(FileNotFoundError):  # another server was first
                stored += (status := file.stat()).st_size
                if stored > MAX_RECORDED_BYTES or status.st_mtime < oldest:
                    file.unlink()

    def _begin(self) -> None:
        self._name = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:12]}"
        self._lines, self._bytes, self._ends_at = 0, 0, time.monotonic() + _FILE_SECONDS
