"""What is odd about a set of examples but does not stop training."""

from collections import defaultdict
from collections.abc import Sequence

from newleaf.data.example import Example
from newleaf.data.text import excerpt

_SHOWN = 5


def find_oddities(examples: Sequence[Example]) -> list[str]:
    return [
        *_first_few(_label_conflicts(examples), "texts have two labels"),
        *_first_few(_overlapping_slots(examples), "examples have overlapping slots"),
    ]


def _label_conflicts(examples: Sequence[Example]) -> list[str]:
    by_text: dict[str, dict[str | None, Example]] = defaultdict(dict)
    for example in examples:
        by_text[example.key].setdefault(example.label, example)
    return [
        f"{excerpt(text)} is labelled "
        + " and ".join(f"{'null' if e.label is None else repr(e.label)} ({e.source})" for e in rivals.values())
        + ". The model learns from each."
        for text, rivals in by_text.items()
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
