"""Workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from newleaf.data.archive import File, check_unpacked
from newleaf.data.formats import table
from newleaf.data.formats.columns import is_numbered, wanted_columns
from newleaf.data.formats.intake import ALL, Intake, Row
from newleaf.data.text import excerpt, listing
from newleaf.errors import NewleafError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_MAX_CELLS = 100_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"[^<>/]*>')


def read(file: File, intake: Intake) -> Iterator[Row]:
    sheets = _sheets(file.data(), merged=file.suffix != ".ods")
    chosen, asked = sheets, (intake.options.sheet or "").casefold()
    if asked:
        intake.options_used.add("sheet")
        chosen = {name: rows for name, rows in sheets.items() if name.casefold() == asked}
        if not chosen and asked != ALL:
            raise NewleafError(f"there is no sheet {intake.options.sheet!r}, only {listing(list(map(repr, sheets)))}")
        chosen = chosen or sheets
    headers = {name: row for name, rows in chosen.items() if (row := _header_row(rows, intake)) is not None}
    if not headers:
        first = next((cells for rows in chosen.values() for cells in rows if any(cells)), ["nothing"])
        raise NewleafError(f"found {excerpt(', '.join(first))}, and no header with {wanted_columns(intake)}")
    if len(headers) > 1 and not asked:
        raise NewleafError(
            f"the sheets {listing(list(map(repr, headers)))} each hold a table. Pass --sheet NAME or all"
        )
    for name, rows in chosen.items():
        if (row := headers.get(name)) is None:
            intake.passed_over[f"rows of the sheet {name!r}"] += len(rows)
            continue
        header = rows[row - 1] if row else [f"column {n}" for n, _ in enumerate(rows[0], 1)]
        source = f"{file.name}, sheet {name!r}" if len(headers) > 1 else file.name
        yield from table.read(source, row, header, enumerate(rows[row:], row + 1), intake)


def write(rows: Sequence[Sequence[str]]) -> bytes:
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, as_text = book.add_worksheet("examples"), {"num_format": "@"}  # so that a 007 typed later stays too
        plain, bold = book.add_format(as_text), book.add_format(as_text | {"bold": True})
        sheet.set_column(0, 0, 80, plain)
        sheet.set_column(1, len(rows[0]) - 1, 24, plain)
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if cell:
                    sheet.write_string(row, column, cell, plain if row else bold)
    return content.getvalue()


def _sheets(content: bytes, *, merged: bool) -> dict[str, list[list[str]]]:
    """The rows of each sheet that is not empty. With `merged`, a merged cell's value is repeated in all its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            name: _cells(book.get_sheet_by_name(name, load_merged_cells=merged), merged) for name in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise NewleafError(f"this is no workbook, or it is damaged or has a password ({error})") from None
    return {name: rows for name, rows in sheets.items() if rows}


def _cells(sheet: "CalamineSheet", merged: bool) -> list[list[str]]:
    rows = [list(map(_as_typed, cells)) for cells in sheet.to_python(skip_empty_area=False)]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if merged else ():  # one label beside all its texts
        for cells in filter(any, rows[top + 1 : bottom + 1]):
            cells[column : column + 1] = rows[top][column : column + 1]
    return rows


def _check_size(content: bytes) -> None:
    """Refuse a workbook that is too large. A sheet loads as one rectangle, so one far cell can exhaust the memory."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(member.file_size for member in archive.infolist())
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            columns, rows = set(), set()
            for cell in _FILLED_CELL.finditer(archive.read(name)):
                columns.add(cell[1])
                rows.add(cell[2])
            # A column's letters are its number in base 26, where A (byte 65) is 1.
            width = max((reduce(lambda n, letter: 26 * n + letter - 64, column, 0) for column in columns), default=0)
            height = max(map(int, rows), default=0)
            if width * height > _MAX_CELLS:
                raise NewleafError(
                    f"a sheet spans {height:,} rows by {width:,} columns, and the limit is {_MAX_CELLS:,} cells"
                )


def _header_row(rows: list[list[str]], intake: Intake) -> int | None:
    """The header's row, counted from 1. It is 0 for numbered columns with no header, and None if there is no table."""
    within = (
        next((row for row, cells in enumerate(rows, 1) if any(cells)), 0)
        if is_numbered(intake)
        else table.HEADER_WITHIN
    )
    candidates = (row for row, cells in enumerate(rows[:within], 1) if table.is_header(cells, intake))
    return next(candidates, 0 if is_numbered(intake) else None)


def _as_typed(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
