"""Rename, merge and remove classes, and relabel or delete examples. Each makes a release."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches

from newleaf.data.example import check_name
from newleaf.data.inputs import Given, for_model, key_of, name_of, path_of
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError
from newleaf.project import merging
from newleaf.project.draft import Draft, Outcome, Request
from newleaf.project.encoders import Choice
from newleaf.project.judging import Contender
from newleaf.store.database import Database
from newleaf.store.examples import Entry


def rename(database: Database, request: Request, old: str, new: str) -> Outcome:
    check_name(new, "The new name")
    with _editing(database, request, [old]) as (draft, live):
        if new in _labels(live):
            raise NewleafError(f"There is already a class {new!r}. To join the two, run newleaf merge.")
        return _release(draft, live, "rename", _renamed(live.entries, {old: new}), renamed={old: new})


def merge(database: Database, request: Request, labels: Collection[str], into: str) -> Outcome:
    check_name(into, "The merged class's name")
    names = {label: into for label in labels if label != into}
    with _editing(database, request, names) as (draft, live):
        if len({*names, into} & _labels(live)) < 2:
            raise NewleafError("A merge takes two classes or more. To change one's name, run newleaf rename.")
        return _release(draft, live, "merge", _renamed(live.entries, names), renamed=names)


def remove(database: Database, request: Request, labels: Collection[str]) -> Outcome:
    with _editing(database, request, labels) as (draft, live):
        kept = [entry for entry in live.entries if entry.example.label not in labels]
        return _release(draft, live, "remove", kept, removed=sorted(set(labels)))


def relabel(database: Database, request: Request, given: Given, label: str | None) -> Outcome:
    with _editing(database, request, []) as (draft, live):
        key, known = _find(live, given), _labels(live)
        if label and label not in known and not request.force and (close := get_close_matches(label, known, 1, 0.8)):
            raise NewleafError(f"There is no class {label!r}. Did you mean {close[0]!r}? --force makes it a new one.")
        entries = [
            _edited(entry, label, reviewed=True) if entry.example.key == key else entry for entry in live.entries
        ]
        return _release(draft, live, "relabel", entries)


def delete(database: Database, request: Request, given: Given) -> Outcome:
    with _editing(database, request, []) as (draft, live):
        key = _find(live, given)
        return _release(draft, live, "delete", [entry for entry in live.entries if entry.example.key != key])


@contextmanager
def _editing(database: Database, request: Request, labels: Collection[str]) -> Iterator[tuple[Draft, Contender]]:
    with database.writing():
        draft = Draft(database, request)
        if (live := draft.live) is None:
            raise NewleafError("No release is live, so there is nothing to change. Run newleaf train first.")
        known = _labels(live)
        for label in labels:
            if label not in known:
                close = "".join(f" Did you mean {name!r}?" for name in get_close_matches(label, known, 1))
                raise NewleafError(f"There is no class {label!r}.{close} newleaf classes lists them.")
            if any(entry.example.label == label for entry in draft.pending):
                raise NewleafError(
                    f"Examples of {label!r} wait for the next grow, and would bring it back. Grow first."
                )
        yield draft, live


def _release(
    draft: Draft,
    live: Contender,
    command: str,
    entries: Sequence[Entry],
    renamed: Mapping[str, str] = {},
    removed: Sequence[str] = (),
) -> Outcome:
    """The gate sees the live release as if it had had the same change, so that only side effects count."""
    if [entry.example for entry in entries] == [entry.example for entry in live.entries] and not draft.stale:
        return draft.nothing_to_do(live)
    draft.renamed, draft.removed = dict(renamed), list(removed)
    draft.set_entries(merging.distinct(entries), replace(live, entries=entries, renamed=renamed, removed=removed))
    choice = Choice(live.model.encoder, draft.settings, [])
    parent = draft.warm_start(choice)
    if command == "rename" and parent and not draft.has_new_conditions:
        model = replace(live.model, heads=live.model.heads.renamed(renamed), release=draft.number)
        twins = {fold: twin.renamed(renamed) for fold, twin in live.twins.items()}
        return draft.release(command, choice, parent, draft.pending, Contender(model, twins, draft.entries, live.cache))
    return draft.release(command, choice, parent, draft.pending)


def _labels(live: Contender) -> set[str]:
    return {*live.model.classes, *(entry.example.label for entry in live.entries if entry.example.label)}


def _renamed(entries: Sequence[Entry], names: Mapping[str, str]) -> list[Entry]:
    return [
        _edited(entry, names[label], reviewed=entry.example.reviewed)
        if (label := entry.example.label or "") in names
        else entry
        for entry in entries
    ]


def _edited(entry: Entry, label: str | None, *, reviewed: bool) -> Entry:
    return replace(entry, example=replace(entry.example, label=label, reviewed=reviewed), edited=True)


def _find(live: Contender, given: Given) -> str:
    """The key of an example, from its text, its file, or the path that it went by."""
    examples = [entry.example for entry in live.entries]
    if len(by_path := {example.key for example in examples if path_of(example.input) == str(given)}) == 1:
        return by_path.pop()
    wanted = for_model(given, takes_images=live.model.takes_images)
    if (key := key_of(wanted)) not in (keys := {example.key for example in examples}):
        close = get_close_matches(key, keys, 1, 0.8) if len(key) < 300 and isinstance(wanted, str) else []
        hint = "".join(f" Did you mean {excerpt(text)}?" for text in close)
        raise NewleafError(f"Release {live.model.release} has no example {excerpt(name_of(wanted))}.{hint}")
    return key
