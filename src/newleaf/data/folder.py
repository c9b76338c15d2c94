"""A folder or a zip of images or documents. With labels, it has a subfolder for each class."""

import os
import threading
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from newleaf.data.image import MAX_BYTES, SUFFIXES, Image, check_size, file_name, read_file
from newleaf.data.inputs import DOCUMENT_SUFFIX, Document
from newleaf.errors import NewleafError

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "@eadir", "$recycle.bin"}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}


@dataclass(frozen=True)
class _File:
    name: str
    parts: tuple[str, ...]  # of its path inside
    content: Callable[..., bytes]
    path: Path | None = None

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.parts[-1]).suffix.lower()


def read_records(path: Path, labelled: bool, notes: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each file's name and record."""
    files = sorted(_in_folder(path) if path.is_dir() else _in_zip(path), key=lambda file: file.parts)
    images = [file for file in files if file.suffix in SUFFIXES]
    documents = [file for file in files if file.suffix == DOCUMENT_SUFFIX]
    # Each image may have a caption beside it, and documents may have a few illustrations.
    chosen = images if 2 * len(images) > len(documents) else documents
    if not chosen and (files or labelled):
        raise NewleafError(f"{path} holds no images and no {DOCUMENT_SUFFIX} documents.")
    used = _in_classes(path, chosen, notes) if labelled else chosen
    names = {file.name for file in used}
    if others := [file.name for file in files if file.name not in names]:
        wanted = ("images" if chosen is images else "documents") + " in a class's folder" * labelled
        notes.append(f"Passed over, as not {wanted}: {others[0]}{_and_more(others)}.")
    for file in used:
        label = unicodedata.normalize("NFC", file.parts[0]).strip()  # macOS decomposes accents in names
        if chosen is images:
            yield file.name, {"image": Image(file.path or file.content, file.name), "label": label}
        else:
            yield file.name, {"text": Document.read(file.content, file.name), "label": label, "slots": None}


def _in_classes(path: Path, files: list[_File], notes: list[str]) -> list[_File]:
    """The files that are in a class's folder, with that folder as their first part."""
    files = [file for file in files if len(file.parts) > 1]
    if not files:
        raise NewleafError(f"{path} has no subfolders. Name a folder that holds a subfolder for each class.")
    while len({file.parts[0] for file in files}) == 1 and _mostly_deeper(files):
        # Packing and unpacking add such folders. Elsewhere, it may as well be a new class that is sorted by day.
        if path.is_dir() and (lone := files[0].parts[0]) != path.resolve().name:
            raise NewleafError(
                f"{path} holds only the folder {lone!r}, which has folders of its own. If those are the classes, name "
                f"{path / lone}. If {lone!r} is the class, move the files up into it."
            )
        notes.append(f"{path}: the classes are the folders inside {files[0].parts[0]!r}.")
        files = [replace(file, parts=file.parts[1:]) for file in files if len(file.parts) > 2]
    if deeper := [file for file in files if len(file.parts) > 2]:
        pairs = {file.parts[:2] for file in deeper}
        shared = {inner for inner, count in Counter(inner for _, inner in pairs).items() if count > 1}
        if unclear := sorted(p for p in pairs if p[0].lower() in _SPLITS or (p[1] in shared and len(shared) > 1)):
            raise NewleafError(
                f"{path}: it is unclear whether {unclear[0][0]!r} is a class, or {unclear[0][1]!r} inside it. "
                "Name the folder that holds the classes' folders, or list the files in JSON Lines."
            )
        notes.append(f"A file takes its outermost folder's label: {deeper[0].name} is {deeper[0].parts[0]!r}.")
    return files


def _mostly_deeper(files: list[_File]) -> bool:
    depths = Counter(len(file.parts) > 2 for file in files)
    return depths[True] > depths[False]


def _in_folder(root: Path) -> Iterator[_File]:
    def fail(error: OSError) -> None:
        raise NewleafError(f"{error.filename}: {error.strerror}.")

    for place, folders, names in os.walk(root, onerror=fail, followlinks=True):
        here = Path(place)
        # Neither a link back to a folder above, nor a project's own copies of the images.
        above = {folder.resolve() for folder in (here, *here.parents)}
        folders[:] = [
            name
            for name in folders
            if not (_is_clutter(name) or (here / name).resolve() in above or (here / name / "newleaf.db").exists())
        ]
        for path in (here / name for name in names if not _is_clutter(name)):
            parts = tuple(map(file_name, path.relative_to(root).parts))
            yield _File(file_name(path), parts, partial(read_file, path), path)


def _in_zip(path: Path) -> Iterator[_File]:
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
        if member.flag_bits & 1:
            raise NewleafError("the zip has a password. Unpack it first")
        try:
            with one_reader, archive.open(member) as file:
                return file.read(limit)
        except Exception as error:  # each decompressor has its own
            raise NewleafError(f"it cannot be unpacked ({error})") from None

    for member in archive.infolist():
        inside = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))  # some Windows tools write backslashes
        if inside.parts and not member.filename.endswith(("/", "\\")) and not any(map(_is_clutter, inside.parts)):
            yield _File(f"{file_name(path)}/{inside}", inside.parts, partial(content, member))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def _and_more(names: list[str]) -> str:
    return f" and {len(names) - 1:,} more" if len(names) > 1 else ""
