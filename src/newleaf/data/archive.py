"""The files of a folder or a zip. A zip is read in memory, so no member can be written outside it."""

import os
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from newleaf.data.image import MAX_BYTES, check_size, file_name, read_file
from newleaf.errors import NewleafError
from newleaf.files import is_project

MAX_DATA_BYTES = 2_000_000_000  # of a file of examples, and of all that an archive of them unpacks to
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "@eadir", "$recycle.bin"}


@dataclass(frozen=True)
class File:
    """A file on disk, in a zip or in memory, which is read only when its content is asked for."""

    name: str
    parts: tuple[str, ...]  # of its path inside the folder or zip
    content: Callable[..., bytes]  # takes the most bytes that it may have
    path: Path | None = None
    unpacked: int = 0  # bytes, if it is in a zip

    @classmethod
    def at(cls, path: Path, root: Path | None = None) -> "File":
        parts = tuple(map(file_name, path.relative_to(root or path.parent).parts))
        return cls(file_name(path), parts, partial(read_file, path), path)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.parts[-1]).suffix.lower()

    def data(self) -> bytes:
        return self.content(MAX_DATA_BYTES)


def files_in(path: Path) -> list[File]:
    """The files of a folder or a zip, sorted by path, without hidden files and those that a system leaves behind."""
    return sorted(_in_folder(path) if path.is_dir() else _in_zip(path), key=lambda file: file.parts)


def is_readme(name: str) -> bool:
    """Whether a file of this name is about the data that lies beside it, as a README or a licence is."""
    stem, _, ending = name.lower().partition(".")
    return stem in ("readme", "license", "licence", "changelog") and ending in ("", "md", "rst", "txt")


def check_unpacked(sizes: Iterable[int]) -> None:
    if (total := sum(sizes)) > MAX_DATA_BYTES:
        raise NewleafError(f"it unpacks to {total:,} bytes, and the limit is {MAX_DATA_BYTES:,}")


def _in_folder(root: Path) -> Iterator[File]:
    def fail(error: OSError) -> None:
        raise NewleafError(f"{error.filename}: {error.strerror}.")

    for place, folders, names in os.walk(root, onerror=fail, followlinks=True):
        here = Path(place)
        # Neither a link back to a folder above, nor a project's own copies of the images.
        above = {folder.resolve() for folder in (here, *here.parents)}
        folders[:] = [
            name
            for name in folders
            if not (_is_clutter(name) or (here / name).resolve() in above or is_project(here / name))
        ]
        yield from (File.at(here / name, root) for name in names if not _is_clutter(name))


def _in_zip(path: Path) -> Iterator[File]:
    try:
        try:
            archive = zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes it without saying so
        except UnicodeDecodeError:
            archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        raise NewleafError(f"{path} is not a zip file, or is cut short.") from None
    one_reader = threading.Lock()

    def content(member: zipfile.ZipInfo, limit: int = MAX_BYTES) -> bytes:
        check_size(member.file_size, limit)
        if member.flag_bits & 1:  # encrypted
            raise NewleafError("the zip has a password. Unpack it first")
        try:
            with one_reader, archive.open(member) as file:
                return file.read(limit)
        except Exception as error:  # each decompressor has its own
            raise NewleafError(f"it cannot be unpacked ({error})") from None

    for member in archive.infolist():
        inside = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))  # some Windows tools write backslashes
        if inside.parts and not member.filename.endswith(("/", "\\")) and not any(map(_is_clutter, inside.parts)):
            yield File(f"{file_name(path)}/{inside}", inside.parts, partial(content, member), None, member.file_size)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER
