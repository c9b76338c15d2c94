"""Bytes to text, and text to lines or JSON."""

import io
import json
from collections.abc import Iterator

from newleaf.errors import NewleafError, RowError

# What editors and spreadsheets write. Given rarer choices, a short Windows file with one € is taken for Hebrew.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1250", "cp1251", "cp1252"]
_ENCODINGS += ["cp1253", "cp1254", "cp1256", "cp932", "cp949", "gb18030"]
JSON = json.JSONDecoder(parse_float=str, strict=False)  # the label 1.10 is not 1.1


def decode(content: bytes) -> str:
    import chardet  # slow to import, and predicting from Python never needs it

    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise NewleafError("this is not a text file")
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        raise RowError(content.count(b"\n", 0, error.start) + 1, f"this is not valid {encoding}") from None


def split_lines(content: str) -> Iterator[str]:
    """Unlike `str.splitlines`, this leaves a form feed or U+2028 inside its line."""
    # Joining two files leaves the second one's byte-order mark at the start of a line.
    return (line.removesuffix("\n").removeprefix("\ufeff") for line in io.StringIO(content, newline=None))
