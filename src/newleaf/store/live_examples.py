"""The live release's examples, kept in memory for a process that asks about them again and again."""

import threading
from sqlite3 import Connection

from newleaf.store import examples as example_store
from newleaf.store import inputs, releases
from newleaf.store.examples import Entry


class LiveExamples:
    def __init__(self) -> None:
        self._version: object = None
        self._by_key, self._by_id = dict[str, Entry](), dict[str, Entry]()
        self._lock = threading.Lock()

    def by_key(self, db: Connection) -> dict[str, Entry]:
        return self._read(db)[0]

    def by_id(self, db: Connection) -> dict[str, Entry]:
        return self._read(db)[1]

    def _read(self, db: Connection) -> tuple[dict[str, Entry], dict[str, Entry]]:
        version = releases.live_version(db)
        with self._lock:
            if version != self._version:
                entries = example_store.of_live(db)
                self._by_key = {entry.example.key: entry for entry in entries}
                self._by_id = {inputs.id_of(entry.example.input): entry for entry in entries}
                self._version = version
            return self._by_key, self._by_id
