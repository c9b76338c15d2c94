"""One thing that is wrong, and the rows that show it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from newleaf.data import Example
from newleaf.data.inputs import name_of

Kind = Literal[
    "unreadable row",
    "broken span",
    "two labels",
    "label spelling",
    "wrong label",
    "overlapping classes",
    "small class",
    "unmarked value",
    "overlapping slots",
    "duplicate",
]


@dataclass(frozen=True)
class Place:
    file: str
    row: int | None
    input: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Finding:
    kind: Kind
    message: str
    rows: list[Place]

    @classmethod
    def of(cls, kind: Kind, message: str, examples: Iterable[Example]) -> "Finding":
        return cls(kind, message, [Place(e.source, e.row, name_of(e.input), e.label) for e in examples])


def quoted(label: str | None) -> str:
    return "null" if label is None else repr(label)
