"""Write examples out."""

import json
import os
from collections.abc import Iterable
from pathlib import Path, PurePath

from newleaf.data.example import Example
from newleaf.data.image import Image
from newleaf.data.read import FilePath
from newleaf.errors import NewleafError
from newleaf.files import write_whole


def write_examples(destination: FilePath, examples: Iterable[Example]) -> None:
    """An image that has no file of its own gets one, in a folder beside the list."""
    path = Path(destination)
    if path.suffix.lower() != ".jsonl":
        raise NewleafError(f"{path}: newleaf writes files that end in .jsonl.")
    if path.exists():
        raise NewleafError(f"{path} already exists. Remove it, or name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, "".join(f"{_line(example, path)}\n" for example in examples))


def _line(example: Example, listing: Path) -> str:
    if not isinstance(image := example.input, Image):
        return example.line
    file = image.path or _copy(image, listing.with_name(f"{listing.stem}_images"))
    relative = PurePath(os.path.relpath(file.parent.resolve(), listing.parent.resolve()), file.name)
    return json.dumps({**json.loads(example.line), "image": relative.as_posix()}, ensure_ascii=False)


def _copy(image: Image, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    stem = "".join(c if c.isalnum() or c in "-_" else "_" for c in PurePath(image.name).stem[:40])
    write_whole(file := folder / f"{stem}-{image.digest[:16]}.png", image.png())
    return file
