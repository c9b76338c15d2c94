"""The one way in for examples and inputs, from files or from Python."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from newleaf.data import jsonl, lines, table
from newleaf.data.example import RECORD_FIELDS, Example, text_of
from newleaf.errors import NewleafError

FilePath = str | os.PathLike[str]
Data = FilePath | Iterable[Example | Mapping[str, Any]]
T = TypeVar("T")

_READERS = {".jsonl": jsonl, ".ndjson": jsonl, ".csv": table, ".tsv": table, ".txt": lines}
# What editors and spreadsheets write. Given rarer choices, a short Windows file with one € is taken for Hebrew.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030"]


@dataclass(frozen=True)
class Reading:
    examples: list[Example]
    notes: list[str]  # what the data held that newleaf does not use


def read_examples(*sources: Data) -> Reading:
    """Read files, or lists of examples or records. A fault raises an error that names its file and row."""
    reading = Reading([], [])
    for source in sources:
        if isinstance(source, str | os.PathLike):
            _read_example_file(Path(source), reading)
        else:
            reading.examples.extend(_from_python(item, f"example {row}") for row, item in enumerate(source, 1))
    return reading


def read_inputs(path: FilePath) -> list[str]:
    """The texts of a file, in order, whether or not it has labels."""
    return list(_read(Path(path), False, lambda record, _: text_of(record)))


def read_piped_inputs(content: bytes) -> list[str]:
    return list(lines.split_lines(_decode(content)))


def _read_example_file(path: Path, reading: Reading) -> None:
    unused: set[str] = set()

    def convert(record: dict[str, Any], source: str) -> Example:
        unused.update(record.keys() - RECORD_FIELDS)
        return Example.from_record(record, source)

    examples = list(_read(path, True, convert))
    if not examples:
        raise NewleafError(f"{path} holds no examples.")
    reading.examples.extend(examples)
    if unused:
        reading.notes.append(f"{path}: newleaf does not use {', '.join(map(repr, sorted(unused)))}.")


def _from_python(item: object, source: str) -> Example:
    if isinstance(item, Example):
        return item if item.source else replace(item, source=source)
    try:
        if not isinstance(item, Mapping):
            raise NewleafError(f"expected an Example or a dict, not {type(item).__name__}")
        return Example.from_record(item, source)
    except NewleafError as error:
        raise NewleafError(f"{source}: {error}.") from None


def _read(path: Path, labelled: bool, convert: Callable[[dict[str, Any], str], T]) -> Iterator[T]:
    if not path.is_file():
        raise NewleafError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if path.suffix.lower() not in _READERS:
        raise NewleafError(f"{path}: newleaf reads files that end in {', '.join(_READERS)}.")
    row = 0
    try:
        for row, record in _READERS[path.suffix.lower()].read_records(_decode(path.read_bytes()), labelled):
            yield convert(record, f"{path}, row {row}")
    except NewleafError as error:
        row = error.row if isinstance(error, lines.RowError) else row
        raise NewleafError(f"{path}, row {row}: {error}." if row else f"{path}: {error}.") from None


def _decode(content: bytes) -> str:
    import chardet  # slow to import, and predicting from Python never needs it

    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise NewleafError("this is not a text file")
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        raise lines.RowError(content.count(b"\n", 0, error.start) + 1, f"this is not valid {encoding}") from None
