"""A folder or a zip of images or documents. With labels, it has a subfolder for each class."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from newleaf.data.archive import File
from newleaf.data.formats.intake import SPLITS, Intake, Row, blaming
from newleaf.data.image import SUFFIXES, Image
from newleaf.data.inputs import DOCUMENT_SUFFIX, Document
from newleaf.data.text import listing
from newleaf.errors import NewleafError


def read(path: Path, files: list[File], intake: Intake) -> Iterator[Row]:
    labelled, notes = intake.labelled, intake.notes
    images = [file for file in files if file.suffix in SUFFIXES]
    documents = [file for file in files if file.suffix == DOCUMENT_SUFFIX]
    # Each image may have a caption beside it, and documents may have a few illustrations.
    chosen = images if 2 * len(images) > len(documents) else documents
    if not chosen and (files or labelled):
        raise NewleafError(f"{path} holds no bot, images or {DOCUMENT_SUFFIX} documents. Name each file of examples.")
    used = _in_classes(path, chosen, notes) if labelled else chosen
    names = {file.name for file in used}
    if others := [file.name for file in files if file.name not in names]:
        wanted = ("images" if chosen is images else "documents") + " in a class's folder" * labelled
        notes.append(f"Passed over, as not {wanted}: {listing(others, 1)}.")
    for file in used:
        label = unicodedata.normalize("NFC", file.parts[0]).strip()  # macOS decomposes accents in names
        if chosen is images:
            yield Row(file.name, None, {"image": Image(file.path or file.content, file.name), "label": label})
        else:
            yield Row(file.name, None, {"text": document(file, intake), "label": label, "slots": None})


def document(file: File, intake: Intake) -> Document:
    with blaming(file.name):
        return Document.named(intake.text(file), file.name)


def _in_classes(path: Path, files: list[File], notes: list[str]) -> list[File]:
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
        if unclear := sorted(p for p in pairs if p[0].lower() in SPLITS or (p[1] in shared and len(shared) > 1)):
            raise NewleafError(
                f"{path}: it is unclear whether {unclear[0][0]!r} is a class, or {unclear[0][1]!r} inside it. "
                "Name the folder that holds the classes' folders, or list the files in JSON Lines."
            )
        notes.append(f"A file takes its outermost folder's label: {deeper[0].name} is {deeper[0].parts[0]!r}.")
    return files


def _mostly_deeper(files: list[File]) -> bool:
    depths = Counter(len(file.parts) > 2 for file in files)
    return depths[True] > depths[False]
