"""Saved files as bytes, and back. An unpacked encoder lives in memory, so no temporary folder outlasts a call."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

from newleaf.checksums import read_sealed
from newleaf.encoders import Encoder, open_encoder
from newleaf.encoders.spec import SPEC_FILE, check_files
from newleaf.errors import DamageError

Files = Mapping[str, bytes]  # by name
_in_memory: WeakKeyDictionary[Encoder, Files] = WeakKeyDictionary()  # the encoders that have no folder any more


def files_in(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def write_files(folder: Path, files: Files) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


@contextmanager
def temporary_folder(files: Files | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="newleaf-") as folder:
        write_files(Path(folder), files or {})
        yield Path(folder).resolve()


def packed_encoder(encoder: Encoder) -> Files:
    """The contents of the files that an encoder needs to serve."""
    if (files := _in_memory.get(encoder)) is not None:
        return files
    if read_sealed(encoder.folder / SPEC_FILE)["revision"] != encoder.spec.revision:
        raise DamageError(encoder.folder, "it is now another model's encoder", "Load the model again.")
    check_files(encoder.folder, encoder.files)
    return {name: (encoder.folder / name).read_bytes() for name in (SPEC_FILE, *encoder.files)}


def unpacked_encoder(files: Files) -> Encoder:
    """The encoder with these files. Models with the same encoder, as in a search over parameters, share one copy."""
    for reference in _in_memory.keyrefs():  # a copy, which another thread cannot change
        if (encoder := reference()) and _in_memory[encoder] == files:
            return encoder
    with temporary_folder(files) as folder:
        return in_memory(open_encoder(folder))


def in_memory(encoder: Encoder) -> Encoder:
    """Have an encoder read all that it needs to serve, after which its folder may go."""
    files = packed_encoder(encoder)
    encoder.encode(encoder.reference_inputs()[:1], with_tokens=False)
    _in_memory[encoder] = files
    return encoder
