"""Write examples out."""

from collections.abc import Iterable
from pathlib import Path

from newleaf.data.example import Example
from newleaf.data.read import FilePath
from newleaf.errors import NewleafError
from newleaf.files import write_whole


def write_examples(destination: FilePath, examples: Iterable[Example]) -> None:
    path = Path(destination)
    if path.suffix.lower() != ".jsonl":
        raise NewleafError(f"{path}: newleaf writes files that end in .jsonl.")
    if path.exists():
        raise NewleafError(f"{path} already exists. Remove it, or name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, "".join(f"{example.line}\n" for example in examples))
