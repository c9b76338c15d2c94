"""Work out the next release's examples and terms from the live one's and those that arrive."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from newleaf.data import Example, Term
from newleaf.data.text import normalised
from newleaf.project.release.overlap import Overlap
from newleaf.store.examples import Entry
from newleaf.training.folds import assign_folds


def merge(known: Sequence[Entry], incoming: Sequence[Entry]) -> list[Entry]:
    """The known entries together with the incoming ones.

    Where an input is known, the incoming label wins, unless a machine gave it and a person the other.
    """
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
    """The known terms with the incoming ones. A known text under a new value takes it, and a slot has one type."""

    def key(term: Term) -> tuple[str, str, str]:
        if term.kind == "type":
            return term.kind, term.slot, ""
        return term.kind, term.slot, term.text if term.kind == "regex" else normalised(term.text)

    arriving = set(map(key, incoming))
    return sorted({*incoming, *(term for term in known if key(term) not in arriving)})


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """The first entry of each example, in a fixed order, so that the order of the rows in a file cannot matter."""
    by_line = {entry.example.line: entry for entry in reversed(list(entries))}
    return [by_line[line] for line in sorted(by_line)]


def first_entries(examples: Iterable[Example]) -> list[Entry]:
    """The entries, with their folds, that a first train with no test set would make of these examples."""
    return place(distinct(map(Entry, examples)), [], [])


def place(entries: Sequence[Entry], earlier: Sequence[Entry], tests: Sequence[Example]) -> list[Entry]:
    """Give each entry its fold, and withhold those that share an input or a group with the test set."""
    folds = assign_folds([entry.example for entry in entries], {entry.example.key: entry.fold for entry in earlier})
    in_tests = Overlap(tests)
    places = zip(entries, folds, (entry.example in in_tests for entry in entries), strict=True)
    return [
        e if (e.fold, e.withheld) == (fold, withheld) else Entry(e.example, e.candidate, fold, withheld, e.edited)
        for e, fold, withheld in places
    ]
