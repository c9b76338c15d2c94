"""CSV and TSV. The header decides the separator: it is the one under which the columns have known names."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from newleaf.data.archive import File
from newleaf.data.formats import labelling, table
from newleaf.data.formats.columns import is_numbered, wanted_columns
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.formats.spills import spilled
from newleaf.data.text import excerpt
from newleaf.errors import RowError

_Rows = list[tuple[int, list[str]]]
_SEPARATORS = "\t,;|"
_NO_SEPARATOR = "\x1f"  # in a file of one column, a comma is part of the text
# A spreadsheet would run a cell that starts so, unless an apostrophe comes first.
_FORMULA_START = r"(?:[\t\r]|\s*[=+\-@])"
_FORMULA, _GUARDED = re.compile(f"'*{_FORMULA_START}"), re.compile(f"'{_FORMULA_START}")
_FRAGILE = re.compile(r"\A |[;\t]")  # a row with such a cell is written with every cell quoted
_INNER_RETURN = re.compile(r"(?<=[^\r\n])\r+(?=[^\r\n])")
_STAND_IN = "\ud800"  # for a carriage return, while the rows are split. No decoded text holds a surrogate.
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def read(file: File, intake: Intake) -> Iterator[Row]:
    content = _hide_inner_returns(intake.text(file))
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))  # the limit on texts has a better message
    header_row, separator, header = _find_header(content, intake)
    rows = _one_a_line(content, header_row, len(header)) if separator == "\t" else None
    is_export = labelling.tool_of_table(header) == "label_studio"  # which finds its own columns
    columns = {} if is_export else table.columns_under(header_row, header, intake)
    rows = list(_quoted_rows(content, header_row, separator)) if rows is None else rows
    if separator != "\t" and len(header) > 1 and "text" in columns:
        rows = _without_spills(file.name, content, rows, separator, len(header), columns, intake)
    if _STAND_IN in content or _GUARDED.search(content):
        rows = [(row, list(map(_as_typed, cells))) for row, cells in rows]
    return table.read(file.name, header_row, header, rows, intake)


def write(rows: Sequence[Sequence[str]], separator: str) -> bytes:
    content = io.StringIO()
    writers = [csv.writer(content, delimiter=separator, quoting=q) for q in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)]
    for cells in rows:
        # Where Excel splits on semicolons, an unquoted one could start a formula.
        fragile = any(map(_FRAGILE.search, cells))
        writers[fragile].writerow([f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells])
    text = content.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # without the mark, Excel takes it for a code page


def _without_spills(
    file: str, content: str, rows: _Rows, separator: str, width: int, columns: dict[str, int], intake: Intake
) -> _Rows:
    """Leave out, as faults, the rows whose text an unquoted separator has cut in two.

    A row with more cells than the header stays, since `table.read` reports it.
    """
    lines = content.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    unquoted = {
        row: lines[row - 1].removeprefix("\ufeff").split(separator)
        for row, cells in rows
        if any(cells) and '"' not in lines[row - 1] and (len(cells) <= width or not "".join(cells[width:]).strip())
    }
    faulty = dict.fromkeys(spilled(unquoted, columns["text"], columns.get("label")))
    for row in faulty:
        text, rest = unquoted[row][columns["text"] :][:2]
        cause = f"it is unclear whether the text is {excerpt(text)} or goes on with {excerpt(separator + rest)}"
        intake.fault(file, row, f"{cause}. Put the text in double quotes")
    return [(row, cells) for row, cells in rows if row not in faulty] if faulty else rows


def _hide_inner_returns(content: str) -> str:
    """Replace each lone carriage return with a stand-in so that it ends no row, unless the first line ends in one."""
    first = _INNER_RETURN.search(content) if content.count("\r") > content.count("\r\n") else None
    if first is None or "\n" not in content[: first.start()]:
        return content
    return _INNER_RETURN.sub(lambda match: _STAND_IN * len(match[0]), content)


def _lines(content: str) -> Iterator[str]:
    return (line.removesuffix("\n").removeprefix("\ufeff") for line in io.StringIO(content, newline=None))


def _as_typed(cell: str) -> str:
    """The cell with its carriage returns back, and without the apostrophe that kept it from being a formula."""
    cell = cell.replace(_STAND_IN, "\r")
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _find_header(content: str, intake: Intake) -> tuple[int, str, list[str]]:
    """The header's row, the separator and the header's cells. The row is 0 for numbered columns with no header."""

    def cells(line: str, separator: str) -> list[str]:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])

    lines = list(islice(_lines(content), table.HEADER_WITHIN))
    filled = [line for line in lines if line.strip()]
    searched = lines[: lines.index(filled[0]) + 1] if filled and is_numbered(intake) else lines
    for row, line in enumerate(searched, 1):
        for separator in [mark for mark in _SEPARATORS if mark in line] or _NO_SEPARATOR:
            if table.is_header(header := cells(line, separator), intake):
                return row, separator, header
    separator = max(_SEPARATORS, key=lambda mark: sum(len(cells(line, mark)) > 1 for line in filled))
    if filled and is_numbered(intake):
        return 0, separator, [f"column {n}" for n, _ in enumerate(cells(filled[0], separator), 1)]
    found = excerpt(", ".join(cells(filled[0], separator))) if filled else "nothing"
    raise RowError(1, f"found {found}, not a header with {wanted_columns(intake)}")


def _one_a_line(content: str, header_row: int, width: int) -> _Rows | None:
    """The rows of a TSV file that quotes nothing, or None if the file should be parsed as CSV is.

    A file shows that it quotes nothing when each line is a whole row, and some cell opens a stray quote.
    """
    lines = enumerate(islice(_lines(content), header_row, None), header_row + 1)
    rows = [(row, line.split("\t")) for row, line in lines if line.strip()]
    if any(len(cells) != width for _, cells in rows):
        return None
    return rows if any(c[:1] == '"' and not _QUOTED.fullmatch(c) for _, cells in rows for c in cells) else None


def _quoted_rows(content: str, header_row: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(content, newline=""), header_row, None)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    row = header_row + 1
    try:
        for cells in reader:
            yield row, cells
            row = header_row + reader.line_num + 1
    except csv.Error as error:
        raise RowError(row, f"a quotation mark is unclosed or out of place ({error})") from None
