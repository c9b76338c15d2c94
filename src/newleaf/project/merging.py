"""Work out the next release's examples, and how they differ from the live one's."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import chain

from newleaf.data import Example, Term
from newleaf.data.text import normalised
from newleaf.model.encoder import Encoder
from newleaf.store.examples import Entry, trained_on
from newleaf.training.folds import IN_NO_TWIN, assign_folds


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


def merge(known: Sequence[Entry], incoming: Sequence[Entry]) -> list[Entry]:
    """Where an input is known, the incoming label wins, unless a machine gave it and a person the other."""
    reviewed = {entry.example.key for entry in known if entry.example.reviewed}
    arriving = defaultdict(list)
    for entry in distinct(incoming):
        if entry.example.reviewed or entry.example.key not in reviewed:
            arriving[entry.example.key].append(entry)
    merged, replaced = [], {}
    labels = {key: {entry.example.label for entry in entries} for key, entries in arriving.items()}
    rows = {(entry.example.input, entry.example.group) for entries in arriving.values() for entry in entries}
    inputs, copies = {given for given, _ in rows}, Counter(entry.example.input for entry in known)
    for entry in known:
        old = entry.example
        if (old.input, old.group) in rows or (old.input in inputs and (old.group is None or copies[old.input] == 1)):
            replaced[old.input, old.group if copies[old.input] > 1 else None] = old
        elif old.key in labels and old.label not in labels[old.key]:
            new = arriving[old.key][0].example
            merged.append(replace(entry, example=replace(old, label=new.label, reviewed=new.reviewed)))
        else:
            merged.append(entry)
    for entry in chain.from_iterable(arriving.values()):
        new = entry.example
        if before := replaced.get((new.input, new.group)) or replaced.get((new.input, None)):
            # A row that is silent on slots or the group does not erase them.
            new = replace(new, slots=before.slots if new.slots is None else new.slots, group=new.group or before.group)
        merged.append(replace(entry, example=new))
    return distinct(merged)


def merge_terms(known: Sequence[Term], incoming: Sequence[Term]) -> list[Term]:
    """A known text under a new value takes that value."""

    def key(term: Term) -> tuple[str, str, str]:
        return term.kind, term.slot, term.text if term.kind == "regex" else normalised(term.text)

    arriving = set(map(key, incoming))
    return sorted({*incoming, *(term for term in known if key(term) not in arriving)})


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """In a fixed order, so that the order of the rows in a file cannot matter."""
    by_line = {entry.example.line: entry for entry in reversed(list(entries))}
    return [by_line[line] for line in sorted(by_line)]


def follow(
    tests: Sequence[Example], steps: Sequence[tuple[Mapping[str, str], Collection[str]]], classes: Set[str | None]
) -> list[Example]:
    """Under today's labels, after each step's renames and removals. A train may have brought an old name back."""
    today = {}
    for given in {test.label for test in tests if test.label}:
        label, removed_once = given, False
        for renamed, removed in steps:
            if removed_once and label in renamed.values():
                break  # another class has taken its name
            label, removed_once = renamed.get(label, label), removed_once or label in removed
        else:
            if alive := [name for name in (label, given) if name in classes] or [label] * (not removed_once):
                today[given] = alive[0]
    kept = (test for test in tests if test.label is None or test.label in today)
    return [replace(test, label=today[test.label]) if test.label else test for test in kept]


def place(entries: Sequence[Entry], earlier: Sequence[Entry], tests: Sequence[Example]) -> list[Entry]:
    """Give each entry its fold, and withhold those that share an input or a group with the test set."""
    folds = assign_folds([entry.example for entry in entries], {entry.example.key: entry.fold for entry in earlier})
    in_tests = Overlap(tests)
    places = zip(entries, folds, (entry.example in in_tests for entry in entries), strict=True)
    return [
        own if (own.fold, own.withheld) == (fold, held) else Entry(own.example, own.candidate, fold, held, own.edited)
        for own, fold, held in places
    ]


class Overlap:
    """Holds every example that shares an input or a group with the given ones."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.keys = {example.key for example in examples}
        self.groups = {example.group for example in examples if example.group}

    def __contains__(self, example: Example) -> bool:
        return example.key in self.keys or example.group in self.groups


class TunedOn:
    """Holds every example that an encoder has seen, and those that the entries' groups have tied to one since."""

    def __init__(self, encoder: Encoder, entries: Sequence[Entry]) -> None:
        # A text that several groups share ties none of them.
        placed = trained_on(entry for entry in entries if entry.fold != IN_NO_TWIN)
        groups = {example.group for example in placed if example.group and encoder.saw(example)}
        self.encoder, self.tied = encoder, Overlap([example for example in placed if example.group in groups])

    def __contains__(self, example: Example) -> bool:
        return example in self.tied or self.encoder.saw(example)


def compare(before: Sequence[Entry], after: Sequence[Entry]) -> Changes:
    old, new = [entry.example for entry in before], [entry.example for entry in after]
    lines, keys = {example.line for example in old}, {example.key for example in new}
    changed = [example for example in new if example.line not in lines]
    labels: dict[str, list[str | None]] = {example.key: [] for example in changed}
    for example in old:
        if example.key in labels:
            labels[example.key].append(example.label)
    inputs = {example.input for example in old}
    added, updated, relabelled = 0, 0, Counter[tuple[str | None, str | None]]()
    for example in changed:
        if labels[example.key] and example.label not in labels[example.key]:
            relabelled[labels[example.key][0], example.label] += 1
        elif example.input in inputs:
            updated += 1
        else:
            added += 1
    return Changes(
        added,
        updated,
        sum(example.key not in keys for example in old),
        [Relabelling(*labels, count) for labels, count in relabelled.most_common()],
        sorted(_classes(after) - _classes(before)),
        sorted(_slot_names(after) - _slot_names(before)),
    )


def _classes(entries: Sequence[Entry]) -> set[str]:
    return {example.label for example in trained_on(entries) if example.label is not None}


def _slot_names(entries: Sequence[Entry]) -> set[str]:
    return {slot.name for example in trained_on(entries) for slot in example.slots or ()}
