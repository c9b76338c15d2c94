"""A text as its lines, for the steps that keep some of them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from newleaf.data.text import Edit

_LINE = re.compile(r"\S(?:[^\n\r]*\S)?")


class Line(NamedTuple):
    """A line without the space around it, and the offset at which it starts. Blank lines are left out."""

    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def after(self, length: int) -> "Line":
        """The line without its first `length` characters."""
        rest = self.text[length:].lstrip()
        return Line(self.end - len(rest), rest)

    def before(self, place: int) -> "Line":
        """The line up to `place`."""
        return Line(self.start, self.text[:place].rstrip())


def lines_of(text: str, start: int = 0) -> list[Line]:
    return [Line(match.start(), match[0]) for match in _LINE.finditer(text, start)]


def keeping(text: str, start: int, kept: Iterable[Line]) -> Iterator[Edit]:
    """The edits that leave only these lines after `start`."""
    for line in kept:
        if text[start : line.start].strip():
            yield start, line.start, "\n"
        start = line.end
    if text[start:].strip():
        yield start, len(text), ""
