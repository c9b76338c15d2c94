"""What a server records, and its form in JSON Lines files.

Each line names its recording and its place in it. So a file that is read again, whether it has grown, moved or been
joined to others since, adds only its new lines.
"""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from newleaf.data.example import Example, place
from newleaf.data.image import Image
from newleaf.data.inputs import Input, checked_text
from newleaf.errors import NewleafError
from newleaf.formats import Format

if TYPE_CHECKING:  # its rules take a while to compile
    from newleaf.data.masking import Masker

FORMAT = Format[dict[str, Any]]()  # of each line
MAX_RECORDED_BYTES = 10**9  # that an inbox, or a folder of recordings, keeps
_OWN_KEYS = "recording", "format", "line"  # a file whose first line has these is a recording
_LONGEST_LINE = 2_000_000  # characters that are read to find that line


@dataclass(frozen=True)
class Sighting:
    """An input that a server received, with how often and when."""

    input: Input
    count: int
    seen: str
    correction: Example | None = None  # the answer that a client says it should have had

    def masked(self, masker: "Masker") -> "Sighting":
        if self.correction is None:
            return replace(self, input=masker.input(self.input))
        return replace(self, input=(correction := masker.example(self.correction)).input, correction=correction)

    def line(self, recording: str, number: int) -> bytes:
        record = {"recording": recording, "format": FORMAT.version, "line": number, "seen": self.seen}
        record["count"] = self.count
        if isinstance(self.input, Image):
            record["png"] = base64.b64encode(self.input.png()).decode()
        else:
            record["text"] = self.input
        if self.correction:
            record["label"] = self.correction.label
            record["slots"] = json.loads(self.correction.line).get("slots", [])
        return json.dumps(record, ensure_ascii=False).encode() + b"\n"


class _Line(BaseModel, extra="allow"):
    recording: str
    line: int = Field(ge=1, lt=2**53)
    seen: AwareDatetime
    count: int = Field(ge=0, lt=2**40)
    text: str | None = None
    png: str = ""


def timestamp(moment: datetime | None = None) -> str:
    """The one form in which times are stored, so that they sort as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="seconds")


def uploaded(content: bytes, called: str = "image") -> Image:
    """An image from uploaded bytes, named after its digest. Only its plain form is kept, which is small."""
    plain = (image := Image(content, called)).png()
    return Image(plain, f"image-{image.digest[:12]}", image.digest)


def recordings_at(path: Path) -> list[Path]:
    """This file if it is a recording, or those in this folder."""
    files = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path] * path.is_file()
    return [file for file in files if _is_recording(file)]


def read_recording(file: Path, read_up_to: dict[str, int]) -> Iterator[Sighting]:
    """Yield the lines that have not been read yet, and update `read_up_to`, each recording's last line read."""
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for row, line in enumerate(lines, 1):
            try:
                if line.strip() and (sighting := _parsed(json.loads(line.removeprefix("\ufeff")), read_up_to)):
                    yield sighting
            except json.JSONDecodeError as error:
                if line.endswith("\n"):  # otherwise the server is still writing it
                    raise NewleafError(f"{place(str(file), row)}: this is not a line of JSON ({error.msg}).") from None
            except ValidationError as error:
                first = error.errors()[0]
                cause = f'"{first["loc"][0]}" is wrong: {first["msg"].lower()}'
                raise NewleafError(f"{place(str(file), row)}: {cause}.") from None
            except (NewleafError, RecursionError, ValueError) as error:
                raise NewleafError(f"{place(str(file), row)}: {str(error).rstrip('.')}.") from None


def _is_recording(file: Path) -> bool:
    with file.open(encoding="utf-8-sig", errors="replace") as content:
        opening = content.read(_LONGEST_LINE).lstrip().partition("\n")[0]
    return opening.startswith("{") and all(re.search(rf'(?<!\\)"{key}"\s*:', opening) for key in _OWN_KEYS)


def _parsed(record: object, read_up_to: dict[str, int]) -> Sighting | None:
    if not isinstance(record, dict) or "format" not in record:
        raise NewleafError("this line is not part of a recording")
    FORMAT.migrate(record, record["format"], "it")
    line = _Line(**record)
    if line.line <= read_up_to.get(line.recording, 0):
        return None
    read_up_to[line.recording] = line.line
    given = uploaded(base64.b64decode(line.png)) if line.png else checked_text(line.text)
    correction = Example.from_record({**record, "image" if line.png else "text": given}) if "label" in record else None
    return Sighting(given, line.count, timestamp(line.seen), correction)
