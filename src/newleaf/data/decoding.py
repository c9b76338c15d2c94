"""Bytes to text, and text to lines."""

import codecs
import re
from typing import NamedTuple

from newleaf.errors import NewleafError, RowError

# What editors and spreadsheets write. Given rarer choices, a short Windows file with one € is taken for Hebrew.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1250", "cp1251", "cp1252"]
_ENCODINGS += ["cp1253", "cp1254", "cp1256", "cp932", "cp949", "gb18030"]
_CONTROLS = {*range(32)} - {*b"\t\n\v\f\r"}  # which may show UTF-16, or a file that is not text
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}")
# A code page's bytes may be valid UTF-8 by chance, but hardly so as to spell these.
_SURELY_UTF8 = re.compile(r"[\u0800-\U0010ffff]|[^\0-\x7f]{3}|(?<![^\0-\x7f])[\xa0-\u017f]+(?![^\0-\x7f])")
# A short word in a code page of two bytes a character often spells some of those, but hardly these.
_DOUBLE_BYTE = "cp932", "cp949", "gb18030"
_SURELY_UTF8_BESIDE_DOUBLE_BYTE = re.compile(
    r"[\u0800-\U0010ffff]{2}|[\u2010-\u20ac\U0001f300-\U0001faff]|[^\0-\x7f]{6}|[а-я]{3}|[A-Za-z][\xc0-\u017f]+[a-z]"
)


class Decoded(NamedTuple):
    text: str
    guess: str | None  # the code page, if it had to be guessed


def decode(content: bytes, encoding: str | None = None) -> Decoded:
    """Decode a file's bytes, and guess their encoding if none is named.

    A named code page does not apply to evident Unicode, so one command can read files of both kinds.
    """
    named = encoding if encoding and (encoding.startswith("utf") or not _is_unicode(content)) else None
    chosen = named or _detect(content)
    guess = None if named or codecs.lookup(chosen).name.startswith(("utf", "ascii")) or content.isascii() else chosen
    if guess:
        _check_unmixed(content, guess)
    try:
        return Decoded(content.decode(chosen).removeprefix("\ufeff"), guess)
    except UnicodeDecodeError as error:
        cause = f"this is not valid {chosen}. Save the whole file as UTF-8, or name its encoding with --encoding"
        raise RowError(content.count(b"\n", 0, error.start) + 1, cause) from None


def encoding_name(name: str) -> str:
    """Python's name for a text encoding."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise NewleafError(f"There is no encoding {name!r}. Name one such as utf-8, cp1252 or shift_jis.") from None
    return codecs.lookup(name).name


def split_lines(content: str) -> list[str]:
    """Split a text at its line feeds, or at its carriage returns if it has no line feed."""
    lines = content.split("\n" if "\n" in content else "\r")
    if not lines[-1]:
        lines.pop()
    if "\r" in content or "\ufeff" in content:
        # Joining two files leaves the second one's byte-order mark at the start of a line.
        lines = [line.rstrip("\r").removeprefix("\ufeff") for line in lines]
    return lines


def _detect(content: bytes) -> str:
    if not any(control in content for control in _CONTROLS) and (content.isascii() or _as_utf8(content)):
        return "utf-8"  # chardet would say so too, after loading its models
    import chardet

    if b"\0" not in content and not _as_utf8(content) and _OTHER_SCRIPT.search(content):
        # Many rows in English would outvote one in Russian.
        content = b"\n".join(line for line in content.splitlines() if not line.isascii())
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise NewleafError("this is not a text file")
    return encoding


def _check_unmixed(content: bytes, guess: str) -> None:
    """Refuse a file that has some rows in UTF-8 and others in a code page, since no one encoding reads it."""
    lines = {row: _as_utf8(line) for row, line in enumerate(content.splitlines(), 1) if not line.isascii()}
    valid, invalid = [row for row in lines if lines[row]], [row for row in lines if not lines[row]]
    surely = _SURELY_UTF8_BESIDE_DOUBLE_BYTE if codecs.lookup(guess).name in _DOUBLE_BYTE else _SURELY_UTF8
    evident = valid if len(valid) >= len(invalid) else [row for row in valid if surely.search(lines[row])]
    if evident and invalid:
        raise RowError(
            invalid[0],
            f"the file mixes encodings: this row is not UTF-8, and row {evident[0]} is. Save both as UTF-8, "
            "or if the file has just one encoding, name it with --encoding",
        )


def _is_unicode(content: bytes) -> bool:
    marked = content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return marked or (not content.isascii() and bool(_as_utf8(content)))


def _as_utf8(content: bytes) -> str:
    """The bytes decoded as UTF-8, or an empty string if they are not valid UTF-8."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return ""
