"""The few findings that train and grow mention as they go."""

from collections import Counter
from collections.abc import Iterable, Sequence

from newleaf.checking import rows, spans
from newleaf.checking.finding import Finding, quoted
from newleaf.checking.names import spelling
from newleaf.data import Example, Term
from newleaf.data.example import place
from newleaf.data.text import listing

_SHOWN = 3
_NULL_LIKE = "outofscope", "oos"
_ENOUGH_GROUPS, ENOUGH_MARKS = 15, 5


def oddities(examples: Sequence[Example]) -> list[str]:
    """Notes on inputs with two labels, and on overlapping slots."""
    return [
        *_first_few(rows.two_labels(examples), "inputs have two labels"),
        *_first_few(spans.overlapping_slots(examples), "examples have overlapping slots"),
    ]


def few_groups(examples: Sequence[Example]) -> list[str]:
    """A note if most examples are grouped, but in too few groups to hold out well."""
    grouped = [example.group for example in examples if example.group]
    if 2 * len(grouped) <= len(examples) or (count := len(set(grouped))) >= _ENOUGH_GROUPS:
        return []
    return [
        f"The examples are in only {count} groups. Each is held out whole, so the threshold and the gate have little "
        "to go on. If your column named group means something else, such as a team, rename it."
    ]


def scarce_slots(examples: Sequence[Example], terms: Sequence[Term]) -> list[str]:
    """A note on slots with too few marks. One that a term or a type finds needs none, but each of its roles does."""
    slots, with_terms = [slot for example in examples for slot in example.slots or ()], {term.slot for term in terms}
    marks = Counter(slot.name for slot in slots if slot.name not in with_terms)
    marks.update(f"{slot.name}:{slot.role}" for slot in slots if slot.role)
    if not (scarce := [f"{name} ({count})" for name, count in sorted(marks.items()) if count < ENOUGH_MARKS]):
        return []
    return [
        f"These slots have too few marks to be learnt well: {listing(scarce)}. "
        f"Mark each at least {ENOUGH_MARKS} times, with different values, or give it a lookup or a type."
    ]


def null_like_classes(new_classes: Iterable[str]) -> list[str]:
    return [
        f"{label!r} is learnt as a class, and answered by that name. If it means that an input fits no class, "
        "give it as --out-of-scope-label, so that such inputs are answered unknown."
        for label in new_classes
        if spelling(label) in _NULL_LIKE
    ]


def label_slips(examples: Sequence[Example], tests: Sequence[Example]) -> list[str]:
    """Notes on labels that are spelt nearly alike, and on test labels that are no class."""
    strangers = {test.label for test in tests} - {example.label for example in examples} - {None}
    return [
        *_first_few(rows.label_spellings(examples), "labels differ only in case, spacing or order"),
        *([f"The test set's label {listing(sorted(map(repr, strangers)))} is no class."] if strangers else []),
    ]


def _first_few(findings: Iterable[Finding], kind: str) -> list[str]:
    listed = list(findings)
    notes = [f"{item.message} See {_where(item)}." for item in listed[:_SHOWN]]
    rest = len(listed) - _SHOWN
    return notes + ([f"{rest:,} more {kind}. newleaf check lists them."] if rest > 0 else [])


def _where(finding: Finding) -> str:
    return listing([f"{place(item.file, item.row)} ({quoted(item.label)})" for item in finding.rows], 4)
