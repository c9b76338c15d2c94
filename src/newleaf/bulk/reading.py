"""Cut Parquet and JSON Lines files into pieces. Ray's readers guess types, so they would change or refuse rows."""

import codecs
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from newleaf.data.example import place
from newleaf.data.fields import Ticket
from newleaf.data.formats.columns import find_ticket, text_columns_among
from newleaf.data.formats.intake import ReadOptions, blaming
from newleaf.data.inputs import checked_text
from newleaf.data.text import MAX_CHARACTERS, listing
from newleaf.errors import NewleafError

PARQUET, JSON_LINES = (".parquet",), (".jsonl", ".ndjson")
PIECE_ROWS, _PIECE_BYTES = 1000, 1_000_000


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of one file, with their texts. A worker answers one piece at a time."""

    file: Path
    rows: Any  # an Arrow table, or a list of lines of JSON
    numbers: Sequence[int]  # of each row in its file
    size: int  # in bytes
    share: float  # of the file that is done once this piece is
    ticket: Ticket  # the columns that the texts are from
    texts: list[str]
    errors: dict[int, str]  # why the row at this index cannot be answered. Its text is blank.
    cut: int = 0  # texts that were too long, and are answered by their start


def is_parquet(file: Path) -> bool:
    return file.suffix.lower() in PARQUET


def is_table(file: Path) -> bool:
    return file.suffix.lower() in PARQUET + JSON_LINES


def files_at(source: Path) -> tuple[list[Path], list[str]]:
    """The files to read, and the names of the others. Hidden files and markers such as _SUCCESS are neither."""
    if not source.exists():
        raise NewleafError(f"There is no file or folder {source}.")
    visible = [source]
    if source.is_dir():
        inside = sorted(filter(Path.is_file, source.rglob("*")))
        visible = [file for file in inside if not any(part[0] in "._" for part in file.relative_to(source).parts)]
    if not (files := list(filter(is_table, visible))):
        raise NewleafError(
            f"Found no Parquet or JSON Lines at {source}. Names must end in .parquet, .jsonl or .ndjson."
        )
    return files, [file.name for file in visible if not is_table(file)]


def pieces_of(file: Path, options: ReadOptions, reserved: Sequence[str]) -> Iterator[Piece]:
    """Read a file in pieces, and refuse it if it has a column in `reserved`. An empty file gives one empty piece."""
    return (_parquet_pieces if is_parquet(file) else _json_pieces)(file, options, reserved)


def _parquet_pieces(file: Path, options: ReadOptions, reserved: Sequence[str]) -> Iterator[Piece]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file) as source:
            names, total, done = source.schema_arrow.names, source.metadata.num_rows, 0
            ticket = _ticket_in(names, options, str(file))
            _check_not_reserved(reserved, names, str(file))
            if not total:
                yield Piece(file, source.schema_arrow.empty_table(), (), 0, 1, ticket, [], {})
            for batch in source.iter_batches(PIECE_ROWS):
                numbers = range(done + 1, (done := done + len(batch)) + 1)
                texts = _texts(batch.select(list(ticket.columns.values())).to_pylist(), ticket, names)
                rows = pyarrow.Table.from_batches([batch])
                yield Piece(file, rows, numbers, batch.nbytes, done / total, ticket, *texts)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise NewleafError(f"{file} is not Parquet, or it is damaged ({error}).") from None


def _json_pieces(file: Path, options: ReadOptions, reserved: Sequence[str]) -> Iterator[Piece]:
    ticket, header = Ticket(), list[str]()
    for lines, share in _batches_of_lines(file):
        records = [_record(file, number, line) for number, line in lines.items()]
        names = list(dict.fromkeys(name for record in records for name in record))
        _check_not_reserved(reserved, names, str(file))
        # Only the first piece must have the text's columns. Further on, a log may well have other events.
        if records and not ticket.names:
            ticket, header = _ticket_in(names, options, str(file)), names
        elif len(ticket.columns) < 2 or ticket.missing:  # a field such as the title may first appear here
            wider_header = list(dict.fromkeys([*header, *names]))
            with suppress(NewleafError):
                wider_ticket = find_ticket(wider_header, options)
                if set(wider_ticket.columns.values()) > set(ticket.columns.values()):
                    ticket, header = wider_ticket, wider_header
        size = sum(map(len, lines.values()))
        yield Piece(file, list(lines.values()), list(lines), size, share, ticket, *_texts(records, ticket, header))


def _batches_of_lines(file: Path) -> Iterator[tuple[dict[int, bytes], float]]:
    """Yield each piece's lines by their numbers, with the share of the file that has been read."""
    lines, size, total = dict[int, bytes](), 0, file.stat().st_size
    with file.open("rb") as content:
        for number, raw_line in enumerate(content, 1):
            if line := raw_line.removeprefix(codecs.BOM_UTF8).strip():
                if len(lines) >= PIECE_ROWS or size >= _PIECE_BYTES:
                    yield lines, min(content.tell() / total, 1)  # a log may be growing
                    lines, size = {}, 0
                lines[number] = line
                size += len(line)
    yield lines, 1


def _record(file: Path, number: int, line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line.decode())
    except (RecursionError, ValueError) as error:
        cause = getattr(error, "msg", error)
        raise NewleafError(f"{place(str(file), number)}: this is not a line of JSON in UTF-8 ({cause}).") from None
    if not isinstance(record, dict):
        raise NewleafError(f'{place(str(file), number)}: each line must be an object, such as {{"text": "hello"}}.')
    return record


def _texts(
    records: Sequence[Mapping[str, Any]], ticket: Ticket, header: Sequence[str]
) -> tuple[list[str], dict[int, str], int]:
    """Return each record's text, the errors by the record's index, and how many texts were cut short."""
    texts, errors, cut = [""] * len(records), {}, 0
    keys = [header[place] for place in ticket.columns.values()]
    for index, record in enumerate(records):
        try:
            if record.keys().isdisjoint(keys):
                raise NewleafError(f"there is no {' or '.join(map(repr, keys))}")
            if isinstance(text := ticket.text_in(record, header), str) and len(text) > MAX_CHARACTERS:
                texts[index], cut = text[:MAX_CHARACTERS], cut + 1
            elif text is not None:
                texts[index] = checked_text(text)
        except NewleafError as error:
            errors[index] = str(error)
    return texts, errors, cut


def _ticket_in(names: Sequence[str], options: ReadOptions, file: str) -> Ticket:
    """Choose the columns that hold the text, among these names."""
    for name in (*options.text_columns, "text"):
        if names.count(name) > 1:
            raise NewleafError(f"{file} has several columns named {name!r}. Rename all but one.")
    with blaming(file):
        ticket, present = find_ticket(names, options), text_columns_among(names, options)
    absent = [column for column in options.text_columns if column not in present]
    if absent or not ticket.names:
        lacking = " or ".join(map(repr, absent or [*options.fields, "text"]))
        raise NewleafError(f"{file} has no column {lacking}, only: {listing(names)}. Name yours with --text-column.")
    return ticket


def _check_not_reserved(reserved: Sequence[str], names: Sequence[str], file: str) -> None:
    for name in reserved:
        if name in names:
            raise NewleafError(f"{file} already has a column {name!r}, which the answers would replace. Rename it.")
