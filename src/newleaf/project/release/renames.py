"""Follow a label from one release to another, through the renames, merges and removals between them."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from newleaf.data import Example
from newleaf.store.examples import Entry
from newleaf.store.releases import Release


class Step(NamedTuple):
    """What one release did to the names of the classes."""

    renamed: Mapping[str, str]
    removed: Collection[str] = ()


NO_RENAMES = Step({})


def steps_between(start: Sequence[Release], end: Sequence[Release]) -> list[Step]:
    """The steps that lead from one release's class names to another's, given the descent of each.

    They undo the renames of `start` back to where the two lines part, and then follow `end`.
    """
    shared = {release.release for release in start} & {release.release for release in end}
    undone = [release for release in start[::-1] if release.release not in shared and release.command == "rename"]
    steps = [Step({new: old for old, new in release.changes["renamed"].items()}) for release in undone]
    return steps + [Step(r.changes["renamed"], r.changes["removed"]) for r in end if r.release not in shared]


def follow(examples: Sequence[Example], steps: Sequence[Step], classes: Set[str | None]) -> list[Example]:
    """The examples under today's class names, without those whose class was removed."""
    today = _todays_names(examples, steps, classes)
    kept = (example for example in examples if example.label is None or example.label in today)
    return [replace(example, label=today[example.label]) if example.label else example for example in kept]


def with_todays_labels(entries: Sequence[Entry], steps: Sequence[Step], classes: Set[str | None]) -> list[Entry]:
    """The entries under today's class names. Those of a removed class keep their label."""
    today = _todays_names([entry.example for entry in entries], steps, classes)
    renamed = {old: new for old, new in today.items() if old != new}
    return [
        replace(entry, example=replace(entry.example, label=name))
        if (name := renamed.get(entry.example.label or ""))
        else entry
        for entry in entries
    ]


def _todays_names(examples: Sequence[Example], steps: Sequence[Step], classes: Set[str | None]) -> dict[str, str]:
    """Today's name for each label whose class was not removed. A train may have brought an old name back."""
    today = {}
    for original in {example.label for example in examples if example.label}:
        label, removed_once = original, False
        for renamed, removed in steps:
            if removed_once and label in renamed.values():
                break  # another class has taken its name
            label, removed_once = renamed.get(label, label), removed_once or label in removed
        else:
            if alive := [name for name in (label, original) if name in classes] or [label] * (not removed_once):
                today[original] = alive[0]
    return today
