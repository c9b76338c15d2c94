"""Rename, merge and remove classes, and relabel or delete examples. Each makes a release."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches

from newleaf.data.example import check_name
from newleaf.data.inputs import Given, key_of, name_of, path_of
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError
from newleaf.project.release.commands import make_release, no_release
from newleaf.project.release.commit import Outcome
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.plan import plan_edit
from newleaf.project.release.renames import NO_RENAMES, Step
from newleaf.project.release.request import Request
from newleaf.project.release.state import ProjectState, read_state
from newleaf.store.database import Database
from newleaf.store.examples import Entry, replace_pending

_CLOSE = 0.8  # how alike two names or texts must be, from 0 to 1, for one to be offered as what was meant
_LONGEST_HINTED = 300  # characters; a text this long gets no such offer


def rename(database: Database, request: Request, old: str, new: str) -> Outcome:
    check_name(new, "The new name")
    with _editing(database, request, [old]) as edit:
        if new in _labels(edit.live):
            raise NewleafError(f"There is already a class {new!r}. To join the two, run newleaf merge.")
        return edit.release("rename", _renamed(edit.live.entries, {old: new}), Step({old: new}))


def merge(database: Database, request: Request, labels: Collection[str], into: str) -> Outcome:
    check_name(into, "The merged class's name")
    names = {label: into for label in labels if label != into}
    with _editing(database, request, names) as edit:
        if len({*names, into} & _labels(edit.live)) < 2:
            raise NewleafError("A merge takes two classes or more. To change one's name, run newleaf rename.")
        return edit.release("merge", _renamed(edit.live.entries, names), Step(names))


def remove(database: Database, request: Request, labels: Collection[str]) -> Outcome:
    with _editing(database, request, labels) as edit:
        kept = [entry for entry in edit.live.entries if entry.example.label not in labels]
        return edit.release("remove", kept, Step({}, sorted(set(labels))))


def relabel(database: Database, request: Request, given: Given, label: str | None) -> Outcome:
    with _editing(database, request, []) as edit:
        key, known = _find(edit.live, given), _labels(edit.live)
        is_new = label not in known
        if label and is_new and not request.force and (close := get_close_matches(label, known, 1, _CLOSE)):
            raise NewleafError(f"There is no class {label!r}. Did you mean {close[0]!r}? --force makes it a new one.")
        entries = [
            _edited(entry, label, reviewed=True) if entry.example.key == key else entry for entry in edit.live.entries
        ]
        return edit.release("relabel", entries)


def delete(database: Database, request: Request, given: Sequence[Given]) -> Outcome:
    with _editing(database, request, []) as edit:
        keys = {_find(edit.live, example) for example in given}
        return edit.release("delete", [entry for entry in edit.live.entries if entry.example.key not in keys])


def delete_unreviewed(database: Database, request: Request) -> Outcome:
    """Delete the examples that a machine labelled. Losing what they taught is the aim, so the gate only reports."""
    with _editing(database, replace(request, force=True), []) as edit:
        pending = [entry for entry in edit.state.pending if entry.example.reviewed]
        with database.change() as db:
            replace_pending(db, edit.state.pending, pending)
        kept = [entry for entry in edit.live.entries if entry.example.reviewed]
        removed = sorted(_labels(edit.live) - {entry.example.label for entry in kept})
        return replace(edit, state=replace(edit.state, pending=pending)).release("delete", kept, Step({}, removed))


@dataclass(frozen=True)
class _Edit:
    database: Database
    request: Request
    state: ProjectState
    live: FittedRelease

    def release(self, command: str, entries: Sequence[Entry], step: Step = NO_RENAMES) -> Outcome:
        if [e.example for e in entries] == [e.example for e in self.live.entries] and not self.state.is_stale:
            return no_release(self.live, self.request.notes)
        return make_release(self.database, plan_edit(command, self.state, self.request, entries, step))


@contextmanager
def _editing(database: Database, request: Request, labels: Collection[str]) -> Iterator[_Edit]:
    """Hold the writer's lock, having checked that these classes can be changed."""
    with database.writing():
        state = read_state(database, request.expect_live)
        if state.live is None:
            raise NewleafError("No release is live, so there is nothing to change. Run newleaf train first.")
        known = _labels(state.live)
        for label in labels:
            if label not in known:
                close = "".join(f" Did you mean {name!r}?" for name in get_close_matches(label, known, 1))
                raise NewleafError(f"There is no class {label!r}.{close} newleaf classes lists them.")
            if any(entry.example.label == label for entry in state.pending):
                raise NewleafError(
                    f"Examples of {label!r} wait for the next grow, and would bring it back. Grow first."
                )
        yield _Edit(database, request, state, state.live)


def _labels(live: FittedRelease) -> set[str]:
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


def _find(live: FittedRelease, given: Given) -> str:
    """The key of an example, from its text, its file, the path that it went by, or an image's digest."""
    examples = [entry.example for entry in live.entries]
    if len(by_path := {example.key for example in examples if path_of(example.input) == str(given)}) == 1:
        return by_path.pop()
    keys = {example.key for example in examples}
    if isinstance(given, str) and given in keys:
        return given
    if (key := key_of(wanted := live.model.input_of(given))) not in keys:
        is_short_text = len(key) < _LONGEST_HINTED and isinstance(wanted, str)
        close = get_close_matches(key, keys, 1, _CLOSE) if is_short_text else []
        hint = "".join(f" Did you mean {excerpt(text)}?" for text in close)
        raise NewleafError(f"Release {live.model.release} has no example {excerpt(name_of(wanted))}.{hint}")
    return key
