"""What is odd about a set of examples but does not stop training."""

from collections import defaultdict
from collections.abc import Sequence

from newleaf.data.example import Example
from newleaf.data.inputs import path_of
from newleaf.data.text import excerpt, normalised

_SHOWN = 5


def find_oddities(examples: Sequence[Example]) -> list[str]:
    return [
        *_first_few(_label_conflicts(examples), "inputs have two labels"),
        *_first_few(_overlapping_slots(examples), "examples have overlapping slots"),
    ]


def find_label_slips(examples: Sequence[Example], tests: Sequence[Example]) -> list[str]:
    classes = {example.label for example in examples if example.label is not None}
    spellings = defaultdict(list)
    for label in sorted(classes):
        spellings[normalised(label)].append(repr(label))
    twins = [f"{' and '.join(names)} are separate classes." for names in spellings.values() if len(names) > 1]
    strangers = sorted({test.label for test in tests if test.label is not None} - classes)
    return [
        *_first_few(twins, "labels differ only in case or spacing"),
        *_first_few(
            [f"The test set's label {label!r} is no class." for label in strangers], "test labels are no class"
        ),
    ]


def _label_conflicts(examples: Sequence[Example]) -> list[str]:
    by_key: dict[str, dict[str | None, Example]] = defaultdict(dict)
    for example in examples:
        by_key[example.key].setdefault(example.label, example)
    return [
        f"{path_of(next(iter(rivals.values())).input) or excerpt(key)} is labelled "
        + " and ".join(f"{'null' if e.label is None else repr(e.label)} ({e.source})" for e in rivals.values())
        + ". The model learns from each."
        for key, rivals in by_key.items()
        if len(rivals) > 1
    ]


def _overlapping_slots(examples: Sequence[Example]) -> list[str]:
    findings = []
    for example in examples:
        kept = example.learnable_slots()
        if passed_over := ", ".join(repr(slot.name) for slot in example.slots or () if slot not in kept):
            findings.append(f"{example.source}: slots overlap. The tagger learns the longest, not {passed_over}.")
    return findings


def _first_few(findings: list[str], kind: str) -> list[str]:
    rest = len(findings) - _SHOWN
    return findings[:_SHOWN] + ([f"{rest:,} more {kind}."] if rest > 0 else [])
