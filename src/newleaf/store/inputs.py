"""Inputs in a project. The database holds a text, or an image's digest, with any path that it went by.

A row's `line` is its input, or its example, as one line of JSON, by which the row is looked up.

An image's plain form is a file named by its digest. It is written before the row that refers to it, and never changes.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from newleaf import progress
from newleaf.data import Image, Input
from newleaf.data.inputs import Document, input_in, path_of, record_of
from newleaf.errors import NewleafError
from newleaf.files import flush, write_whole
from newleaf.parallel import on_all_cores

# For ORDER BY: a fixed shuffle of rows by their ids. The factor is 2 ** 16 divided by the golden ratio.
SCATTERED = "id * 40503 % 65536"


def keep(db: Connection, inputs: Iterable[Input]) -> None:
    """Write the files of those inputs that are images, unless the project has them already."""
    folder = _folder(db)
    images = {given for given in inputs if isinstance(given, Image) and not _file(folder, given.digest).exists()}
    if images:
        folder.mkdir(exist_ok=True)
        written = on_all_cores(lambda image: write_whole(_file(folder, image.digest), image.png()), list(images))
        list(progress.counting("Keeping images", written, len(images)))
        flush(folder)


def drop_unused_images(db: Connection) -> None:
    """Delete the images that no row refers to. Call it in a later transaction than the one that deleted the rows."""
    folder = _folder(db)
    lines = " UNION ALL ".join(f"SELECT line FROM {table}" for table in ("examples", "inbox", "candidate_members"))
    if files := set(folder.glob("*")):
        for file in files - {_file(folder, json.loads(line).get("image")) for (line,) in db.execute(lines)}:
            file.unlink()


def size(db: Connection, given: Input) -> int:
    """The bytes that a stored input takes."""
    return _file(_folder(db), given.digest).stat().st_size if isinstance(given, Image) else len(given.encode())


def stored_image(db: Connection, digest: str) -> Image:
    if not (re.fullmatch("[0-9a-f]{64}", digest) and _file(_folder(db), digest).is_file()):
        raise NewleafError("The project has no such image.")
    return record_from(db, json.dumps({"image": digest}), None)["image"]


def stored_form(given: Input) -> tuple[str, str | None]:
    """An input's line and path, as the tables hold them."""
    return json.dumps(record_of(given), ensure_ascii=False), path_of(given)


def id_of(given: Input) -> str:
    """The id by which the review page knows an input."""
    return id_of_line(stored_form(given)[0])


def id_of_line(line: str) -> str:
    return hashlib.sha256(line.encode()).hexdigest()[:16]


def record_from(db: Connection, line: str, path: str | None) -> dict[str, Any]:
    """Parse a stored line, with an `Image` in place of a digest and a `Document` for a text that has a path."""
    return _made_whole(db, json.loads(line), path)


def records_from(db: Connection, rows: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    """As `record_from`, for rows that begin with a line and its path. Parsing all at once is several times as fast."""
    records = json.loads(f"[{','.join([row[0] for row in rows])}]")
    return [_made_whole(db, record, row[1]) for record, row in zip(records, rows, strict=True)]


def _made_whole(db: Connection, record: dict[str, Any], path: str | None) -> dict[str, Any]:
    if digest := record.get("image"):
        record["image"] = Image(partial(_read, _file(_folder(db), digest)), path or digest, digest)
    elif path:
        record["text"] = Document.named(record["text"], path)
    return record


def input_from(db: Connection, line: str, path: str | None) -> Input:
    return input_in(record_from(db, line, path))


def inputs_from(db: Connection, rows: Sequence[Sequence[Any]]) -> list[Input]:
    return [record.get("image") or record["text"] for record in records_from(db, rows)]


def _folder(db: Connection) -> Path:
    return Path(os.fsdecode(db.execute("SELECT image_folder()").fetchone()[0]))


def _file(folder: Path, digest: str) -> Path:
    return folder / f"{digest}.png"


def _read(file: Path) -> bytes:
    if not file.is_file():
        raise NewleafError(f"the project's copy, {file}, is missing. Restore it, or give the image again")
    return file.read_bytes()
