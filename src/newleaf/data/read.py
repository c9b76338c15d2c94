"""The one way in for examples and inputs, from files or from Python."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from newleaf.data import folder, jsonl, lines, table
from newleaf.data.decoding import decode
from newleaf.data.example import RECORD_FIELDS, Example
from newleaf.data.image import SUFFIXES, Image, identify
from newleaf.data.inputs import Input, input_in
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

FilePath = str | os.PathLike[str]
Data = FilePath | Iterable[Example | Mapping[str, Any]]
Row = tuple[str, dict[str, Any]]  # where a record came from, and the record
T = TypeVar("T")

_READERS = {".jsonl": jsonl, ".ndjson": jsonl, ".csv": table, ".tsv": table, ".txt": lines}
ZIP = ".zip"


@dataclass(frozen=True)
class Reading:
    examples: list[Example]
    notes: list[str]  # what the data held that newleaf does not use


def read_examples(*sources: Data) -> Reading:
    """Read files and folders, or lists of examples or records. A fault raises an error that names its file and row."""
    reading = Reading([], [])
    for source in sources:
        if isinstance(source, str | os.PathLike):
            _read_example_file(Path(source), reading)
        else:
            reading.examples.extend(_at(f"example {row}", _from_python, item) for row, item in enumerate(source, 1))
    return reading


def read_inputs(path: FilePath, notes: list[str] | None = None) -> list[Input]:
    """The inputs of a file or folder, in order, whether or not it has labels. `notes` gets what was passed over."""
    rows = _rows(Path(path), False, [] if notes is None else notes)
    return [_at(source, lambda record, _: input_in(record), record) for source, record in rows]


def read_piped_inputs(content: bytes) -> list[str]:
    return list(lines.split_lines(decode(content)))


def _read_example_file(path: Path, reading: Reading) -> None:
    rows = list(_rows(path, True, reading.notes))
    if not rows:
        raise NewleafError(f"{path} holds no examples.")
    identify(record.get("image") for _, record in rows)
    reading.examples.extend(_at(source, Example.from_record, record) for source, record in rows)
    if unused := {key for _, record in rows for key in record} - RECORD_FIELDS:
        reading.notes.append(f"{path}: newleaf does not use {', '.join(map(repr, sorted(unused)))}.")


def _from_python(item: object, source: str) -> Example:
    if isinstance(item, Example):
        return item if item.source else replace(item, source=source)
    if not isinstance(item, Mapping):
        raise NewleafError(f"expected an Example or a dict, not {type(item).__name__}")
    return Example.from_record(item, source)


def _at(source: str, convert: Callable[[Any, str], T], item: object) -> T:
    try:
        return convert(item, source)
    except NewleafError as error:
        raise NewleafError(f"{source}: {str(error).removesuffix('.')}.") from None


def _rows(path: Path, labelled: bool, notes: list[str]) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if not path.exists():
        raise NewleafError(f"There is no file or folder {path}.")
    if path.is_dir() or suffix == ZIP:
        return folder.read_records(path, labelled, notes)
    if suffix in SUFFIXES and not labelled:
        return iter([(str(path), {"image": Image(path)})])
    if suffix not in _READERS:
        raise NewleafError(f"{path}: newleaf reads folders, and files that end in {', '.join([*_READERS, ZIP])}.")
    return _listed_in(path, labelled)


def _listed_in(path: Path, labelled: bool) -> Iterator[Row]:
    row = 0
    try:
        for row, record in _READERS[path.suffix.lower()].read_records(decode(path.read_bytes()), labelled):
            if record.get("image") and not record.get("text"):
                record["image"] = _image_beside(path, record["image"])
            yield f"{path}, row {row}", record
    except NewleafError as error:
        row = error.row if isinstance(error, lines.RowError) else row
        raise NewleafError(f"{path}, row {row}: {error}." if row else f"{path}: {error}.") from None


def _image_beside(listing: Path, name: object) -> Image:
    if not isinstance(name, str):
        raise NewleafError('"image" must be a path')
    for spelling in (name, name.strip().replace("\\", "/")):  # the list may have been made on Windows
        if os.path.isfile(path := listing.parent / spelling):  # noqa: PTH113 (Path's raises for an overlong name)
            return Image(path, name)
    raise NewleafError(f"there is no image {excerpt(name)}. Paths start from this file's folder")
