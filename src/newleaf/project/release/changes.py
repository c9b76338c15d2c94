"""How one release's examples differ from another's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from newleaf.store.examples import Entry, trained_on


@dataclass(frozen=True)
class Relabelling:
    old: str | None
    new: str | None
    count: int


@dataclass(frozen=True)
class Changes:
    added: int
    updated: int  # the same input and label, with other slots or marks
    dropped: int
    relabelled: list[Relabelling]
    new_classes: list[str]
    new_slots: list[str]
    new_terms: int = 0
    renamed: dict[str, str] = field(default_factory=dict)  # a merge gives several the same name
    removed: list[str] = field(default_factory=list)


def changes_between(before: Sequence[Entry], after: Sequence[Entry]) -> Changes:
    old, new = [entry.example for entry in before], [entry.example for entry in after]
    old_lines, new_keys = {example.line for example in old}, {example.key for example in new}
    changed = [example for example in new if example.line not in old_lines]
    labels: dict[str, list[str | None]] = {example.key: [] for example in changed}
    for example in old:
        if example.key in labels:
            labels[example.key].append(example.label)
    old_inputs = {example.input for example in old}
    added, updated, relabelled = 0, 0, Counter[tuple[str | None, str | None]]()
    for example in changed:
        if labels[example.key] and example.label not in labels[example.key]:
            relabelled[labels[example.key][0], example.label] += 1
        elif example.input in old_inputs:
            updated += 1
        else:
            added += 1
    return Changes(
        added,
        updated,
        sum(example.key not in new_keys for example in old),
        [Relabelling(*labels, count) for labels, count in relabelled.most_common()],
        sorted(_classes(after) - _classes(before)),
        sorted(_slot_names(after) - _slot_names(before)),
    )


def _classes(entries: Sequence[Entry]) -> set[str]:
    return {example.label for example in trained_on(entries) if example.label is not None}


def _slot_names(entries: Sequence[Entry]) -> set[str]:
    return {slot.name for example in trained_on(entries) for slot in example.slots or ()}
