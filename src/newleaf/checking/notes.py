"""The few findings that train and grow mention as they go."""

from collections.abc import Iterable, Sequence

from newleaf.checking import rows, spans
from newleaf.checking.finding import Finding
from newleaf.data import Example
from newleaf.data.example import place
from newleaf.data.text import listing

_SHOWN = 3


def oddities(examples: Sequence[Example]) -> list[str]:
    return [
        *_first_few(rows.two_labels(examples), "inputs have two labels"),
        *_first_few(spans.overlapping_slots(examples), "examples have overlapping slots"),
    ]


def label_slips(examples: Sequence[Example], tests: Sequence[Example]) -> list[str]:
    strangers = {test.label for test in tests} - {example.label for example in examples} - {None}
    return [
        *_first_few(rows.label_spellings(examples), "labels differ only in case or spacing"),
        *([f"The test set's label {listing(sorted(map(repr, strangers)))} is no class."] if strangers else []),
    ]


def _first_few(findings: Iterable[Finding], kind: str) -> list[str]:
    listed = list(findings)
    notes = [f"{listing([place(p.file, p.row) for p in own.rows], 4)}: {own.message}" for own in listed[:_SHOWN]]
    rest = len(listed) - _SHOWN
    return notes + ([f"{rest:,} more {kind}. newleaf check lists them."] if rest > 0 else [])
