"""Plain text files, one input a line, and what the readers of other formats share with them."""

import io
from collections.abc import Iterator
from typing import Any

from newleaf.errors import NewleafError


class RowError(NewleafError):
    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def split_lines(content: str) -> Iterator[str]:
    """Unlike `str.splitlines`, this leaves a form feed or U+2028 inside its line."""
    return (line.removesuffix("\n") for line in io.StringIO(content, newline=None))


def read_records(content: str, labelled: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    if labelled:
        raise NewleafError("a .txt file holds no labels. Give examples as JSON Lines or CSV")
    return ((row, {"text": line}) for row, line in enumerate(split_lines(content), 1))
