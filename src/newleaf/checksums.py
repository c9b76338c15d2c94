"""Checksums, so that a changed file is an error and never a wrong answer. CRC-32, since every cold start pays for it.

A folder's JSON file begins with the checksum of the rest of itself, and lists those of the files beside it.
"""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from newleaf.errors import DamageError
from newleaf.files import write_whole

_BLOCK = 1 << 20
_CHANGED = "it has changed since it was saved"


def checksums_of(paths: Iterable[Path]) -> dict[str, int]:
    return {path.name: _checksum(path) for path in sorted(paths)}


def checked(path: Path, checksums: Mapping[str, int]) -> Path:
    """Return the path, or raise DamageError if its file is missing or does not have its recorded checksum."""
    try:
        if _checksum(path) != checksums.get(path.name):
            raise DamageError(path, _CHANGED)
    except FileNotFoundError:
        raise DamageError(path, "it is missing") from None
    return path


def write_sealed(path: Path, record: Mapping[str, Any]) -> None:
    """Write a record as JSON whose first key is the checksum of the rest."""
    rest = json.dumps(record, ensure_ascii=False).encode().removeprefix(b"{")
    write_whole(path, _seal(rest) + rest)


def read_sealed(path: Path) -> dict[str, Any]:
    """Read what `write_sealed` wrote. Raises DamageError if it is missing or has changed."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise DamageError(path, "it is missing") from None
    rest = content[len(_seal(b"")) :]
    if content != _seal(rest) + rest or not rest:
        raise DamageError(path, _CHANGED)
    return json.loads(b"{" + rest)


def _seal(rest: bytes) -> bytes:
    return b'{"checksum": "%08x", ' % zlib.crc32(rest)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum
