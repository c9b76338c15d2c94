"""Bytes to text."""

from newleaf.data.lines import RowError
from newleaf.errors import NewleafError

# What editors and spreadsheets write. Given rarer choices, a short Windows file with one € is taken for Hebrew.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030"]


def decode(content: bytes) -> str:
    import chardet  # slow to import, and predicting from Python never needs it

    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise NewleafError("this is not a text file")
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        raise RowError(content.count(b"\n", 0, error.start) + 1, f"this is not valid {encoding}") from None
