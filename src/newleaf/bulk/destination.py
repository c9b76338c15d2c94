"""An output that appears whole or not at all, and never takes the place of anything."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from newleaf.bulk.reading import is_table
from newleaf.errors import NewleafError
from newleaf.files import DRAFT_PREFIX, flush

_OTHER_FORMATS = ".csv", ".tsv", ".json", ".txt", ".xlsx", ".gz", ".zip"


@contextmanager
def new_output(destination: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or a folder, which becomes `destination` when the block succeeds."""
    if destination.suffix.lower() in _OTHER_FORMATS:
        raise NewleafError(f"{destination} must end in .parquet or .jsonl, or be the name of a new folder.")
    _check_new(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=destination.parent) as scratch:
        yield (draft := Path(scratch) / destination.name)
        for path in [*draft.rglob("*"), draft]:
            flush(path)
        _check_new(destination)
        if is_table(destination):
            destination.touch(exist_ok=False)  # a rename alone would replace a file that has only just appeared
        draft.replace(destination)
        flush(destination.parent)


def _check_new(destination: Path) -> None:
    if os.path.lexists(destination):
        raise NewleafError(f"{destination} exists, and a batch job overwrites nothing. Name a new file or folder.")
