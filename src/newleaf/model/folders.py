"""A model's folder of arrays. In a project, large ones are parts: files that releases share through hard links.

So each release's folder is whole by itself, however it is copied, and whichever others are deleted.
"""

import hashlib
import os
import shutil
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from newleaf.checksums import checked
from newleaf.errors import DamageError
from newleaf.model.patches import Arrays, Derived, patched

_SMALLEST_PART = 500_000  # bytes
_MOST_PATCHES, _MOST_PATCHED = 40, 0.5  # of one matrix; and their size, as a share of its own


@dataclass(frozen=True)
class Folder:
    """Arrays are grouped by what their names have before a slash. A part holds a group, or a patch for a matrix."""

    path: Path
    files: dict[str, int] = field(default_factory=dict)  # with their checksums
    parts: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # by file and group: a part, then its patches

    @classmethod
    def described(cls, path: Path, description: Mapping[str, Any]) -> "Folder":
        """The folder at `path`, with the files and parts that a model's `description` lists."""
        return cls(path, description["files"], description.get("parts", {}))

    def to_record(self) -> dict[str, Any]:
        return {"files": dict(sorted(self.files.items())), "parts": self.parts}

    def read(self, name: str) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
        """A file's arrays with those of its parts, and its metadata."""
        arrays, metadata = self._read_alone(name)
        for group, parts in self.parts.get(name, {}).items():
            first, *patches = (self._read_alone(part)[0] for part in parts)
            members = {"": patched(first[""], patches)} if patches else first
            arrays |= {group + rest: array for rest, array in members.items()}
        return arrays, metadata

    def _read_alone(self, name: str) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
        path = checked(self.path / name, self.files)
        try:
            with safetensors.safe_open(path, "numpy") as file:
                return {key: file.get_tensor(key) for key in list(file.keys())}, file.metadata()
        except (OSError, safetensors.SafetensorError) as error:
            raise DamageError(path, error) from error


@dataclass(frozen=True)
class Draft:
    """A folder that is being written. Only with `has_parts` can it share with an `earlier` one, or a later one."""

    folder: Folder
    has_parts: bool = False
    earlier: Folder | None = None

    def write(self, name: str, arrays: Arrays, metadata: dict[str, str] | None = None) -> None:
        """Write a file of arrays. If the draft has parts, each large group of arrays goes into one instead."""
        groups = defaultdict[str, dict[str, NDArray[Any]]](dict)
        for key, array in arrays.items():
            group, slash, rest = key.partition("/")
            groups[group][slash + rest] = array
        kept = dict[str, NDArray[Any]]()
        for group, members in groups.items():
            if self.has_parts and _size(members) >= _SMALLEST_PART:
                self.folder.parts.setdefault(name, {})[group] = [self._part(members)]
            else:
                kept |= {group + rest: array for rest, array in members.items()}
        self._put(name, _serialised(kept, metadata))

    def patches(self, name: str, key: str, derived: Derived, dtype: type) -> bool:
        """Store one of a file's matrices as a patch on the earlier file's. False if that would save little."""
        parts = self.earlier.parts.get(name, {}).get(key, []) if self.earlier else []
        if not (self.earlier and 0 < len(parts) <= _MOST_PATCHES):
            return False
        (whole, *others), patch = ((self.earlier.path / part).stat().st_size for part in parts), derived.patch(dtype)
        if sum(others) + _size(patch) > _MOST_PATCHED * whole:
            return False
        self._link(self.earlier, parts)
        self.folder.parts.setdefault(name, {})[key] = [*parts, self._part(patch)]
        return True

    def _part(self, arrays: Arrays) -> str:
        """Store arrays as a part, and return its name. That is a hash of its content, so equal parts are shared."""
        content = _serialised(arrays)
        name = f"part-{hashlib.sha256(content).hexdigest()[:24]}.safetensors"
        if self.earlier and name in self.earlier.files:
            self._link(self.earlier, [name])
        elif name not in self.folder.files:
            self._put(name, content)
        return name

    def _put(self, name: str, content: bytes) -> None:
        (self.folder.path / name).write_bytes(content)
        self.folder.files[name] = zlib.crc32(content)

    def _link(self, earlier: Folder, names: Sequence[str]) -> None:
        """Link these files from the earlier folder. Each keeps its first checksum, so that damage stays detectable."""
        for name in (name for name in names if name not in self.folder.files):
            try:
                os.link(earlier.path / name, self.folder.path / name)
            except OSError:  # some file systems have no hard links
                shutil.copyfile(earlier.path / name, self.folder.path / name)
            self.folder.files[name] = earlier.files[name]


def _serialised(arrays: Arrays, metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, metadata)


def _size(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())
