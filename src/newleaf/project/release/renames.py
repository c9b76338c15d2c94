"""Follow a label from one release to another, through the renames, merges and removals between them."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from newleaf.data import Example
from newleaf.store.examples import Entry
from newleaf.store.releases import Release


class Step(NamedTuple):
    renamed: Mapping[str, str]
    removed: Collection[str] = ()


NO_RENAMES = Step({})


def steps_between(start: Sequence[Release], end: Sequence[Release]) -> list[Step]:
    """From the last of one line of descent back to where the two lines part, and on to the last of the other."""
    shared = {release.release for release in start} & {release.release for release in end}
    undone = [release for release in start[::-1] if release.release not in shared and release.command == "rename"]
    steps = [Step({new: old for old, new in release.changes["renamed"].items()}) for release in undone]
    return steps + [Step(r.changes["renamed"], r.changes["removed"]) for r in end if r.release not in shared]


def follow(examples: Sequence[Example], steps: Sequence[Step], classes: Set[str | None]) -> list[Example]:
    """Under today's labels, without those whose class was removed."""
    today = _todays_names(examples, steps, classes)
    kept = (example for example in examples if example.label is None or example.label in today)
    return [replace(example, label=today[example.label]) if example.label else example for example in kept]


def with_todays_labels(entries: Sequence[Entry], steps: Sequence[Step], classes: Set[str | None]) -> list[Entry]:
    """Those of a removed class keep their label."""
    today = _todays_names([entry.example for entry in entries], steps, classes)
    renamed = {old: new for old, new in today.items() if old != new}
    return [
        replace(entry, example=replace(entry.example, label=name))
        if (name := renamed.get(entry.example.label or ""))
        else entry
        for entry in entries
    ]


def _todays_names(examples: Sequence[Example], steps: Sequence[Step], classes: Set[str | None]) -> dict[str, str]:
    """For each label whose class was not removed. A train may have brought an old name back."""
    today = {}
    for given in {example.label for example in examples if example.label}:
        label, removed_once = given, False
        for renamed, removed in steps:
            if removed_once and label in renamed.values():
                break  # another class has taken its name
            label, removed_once = renamed.get(label, label), removed_once or label in removed
        else:
            if alive := [name for name in (label, given) if name in classes] or [label] * (not removed_once):
                today[given] = alive[0]
    return today
