"""Read traffic from files, folders, lists and recordings, and add it to the inbox."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from sqlite3 import Connection

from newleaf.data import FilePath, Input, read_inputs
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.image import identify
from newleaf.data.inputs import (
    Given,
    checked_input,
    is_column,
    is_empty,
    is_frame,
    name_of,
    path_of,
    record_of,
    storable,
)
from newleaf.data.kinds import TEXT, InputKind, kind_of
from newleaf.data.masking import Masker
from newleaf.data.read import Frame, inputs_of
from newleaf.data.recordings import Sighting, read_recording, recordings_at, timestamp
from newleaf.project.inbox import record
from newleaf.store import inbox

Traffic = FilePath | Iterable[Given] | Frame


@dataclass
class Arrivals:
    """Traffic that has been read, and is not yet stored."""

    sources: dict[str, int]  # every source that was ever read, so that a file given twice is counted once
    kind: InputKind | None = None  # None until a project with no release has seen an input
    given: Counter[Input] = field(default_factory=Counter)  # 0 if counted before, so that a new path is still learnt
    recorded: list[Sighting] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def inputs(self) -> list[Input]:
        return [*self.given, *(sighting.input for sighting in self.recorded)]

    def read(self, source: Traffic, options: ReadOptions) -> None:
        is_path = isinstance(source, str | os.PathLike)
        if is_path and (files := recordings_at(Path(source))):  # type: ignore[arg-type]
            sightings = [sighting for file in files for sighting in read_recording(file, self.sources)]
            inputs = [sighting.input for sighting in sightings]
            self._kind(inputs).check(inputs, "This project")
            self.recorded += [sighting for sighting in sightings if not is_empty(sighting.input)]
            fresh = [bool(sightings)]
        else:
            listed = list((read_inputs if is_path else inputs_of)(source, self.notes, options))  # type: ignore[arg-type]
            inputs = list(map(self._kind(listed).accept, listed))
            identify(inputs)
            is_table = is_path or is_frame(source) or is_column(source)  # a notebook's cell is often run again
            fresh = self._freshness(inputs) if is_table and inputs else [True] * len(inputs)
            for given, count in zip(inputs, fresh, strict=True):
                if not is_empty(given):
                    self.given[storable(given)] += count
        if fresh and not any(fresh):
            self.notes.append(f"{source if is_path else 'This table'} is already in the inbox.")

    def store(self, db: Connection, masker: Masker, redact: bool) -> None:
        now = timestamp()
        sightings = [Sighting(arrival, count, now) for arrival, count in self.given.items()]
        masked = [sighting.masked(masker) for sighting in sightings] if redact else sightings
        needing_masks = {raw.input for raw, hidden in zip(sightings, masked, strict=True) if raw.input != hidden.input}
        if needing_masks and (known := len(needing_masks & inbox.counts(db).keys())):
            self.notes.append(f"{known:,} of these inputs were stored unmasked before. newleaf erase takes them out.")
        inbox.add(db, masked, recorded=False)
        if left_out := record.take_in(db, [sighting.masked(masker) for sighting in self.recorded]):
            self.notes.append(f"{left_out:,} corrections lost their label. {record.TOO_MANY_CORRECTIONS}")
        inbox.set_sources_read(db, self.sources)

    def _kind(self, given: Iterable[Given]) -> InputKind:
        """The project's kind of input, which the first of these settles if it is not known yet."""
        self.kind = self.kind or next((kind_of(checked_input(item)) for item in given), None)
        return self.kind or TEXT

    def _freshness(self, inputs: Sequence[Input]) -> list[bool]:
        """For each input of a file, a table or a folder, whether it has not been counted before."""
        if path_of(inputs[0]):  # a folder grows and moves, so each of its files counts by itself
            return [self._is_fresh(PurePath(name_of(given)).name, record_of(given)) for given in inputs]
        return [self._is_fresh(inputs)] * len(inputs)

    def _is_fresh(self, *content: object) -> bool:
        """Note this content among the sources, and return whether it is new to them."""
        known = len(self.sources)
        self.sources[hashlib.sha256(ascii(content).encode()).hexdigest()] = 0
        return len(self.sources) > known
