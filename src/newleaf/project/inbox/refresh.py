"""Keep the open candidates true when the classes change, without looking through the inbox again."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from sqlite3 import Connection

from newleaf.data import Example
from newleaf.data.inputs import key_of
from newleaf.project.release.fitted import FittedRelease
from newleaf.store import candidates
from newleaf.store import examples as example_store
from newleaf.store.candidates import StoredCandidate
from newleaf.store.database import Database

_SAMPLE = 20  # at most so many members are asked, to see whether a release has learnt a candidate's topic


def answered_anew(
    database: Database, release: FittedRelease, taught: Collection[str | None]
) -> dict[int, StoredCandidate]:
    """The candidates for a new class that a class which was just `taught` now takes with no doubt.

    Each is returned as a candidate that adds to that class.
    """
    with database.transaction() as db:
        still_open = candidates.listed(db, "open") if taught else {}
    changed, doubtful_above = {}, release.model.calibration.doubtful_above
    for number, candidate in still_open.items():
        if candidate.is_new:
            sample = release.labelled(candidate.inputs[:: 1 + len(candidate.inputs) // _SAMPLE])
            sure = Counter(answer.label for answer in sample if answer.novelty <= doubtful_above)
            for label, count in sure.most_common(1):
                if label and label in taught and 2 * count >= len(sample):
                    changed[number] = _more_of(label, candidate, release)
    return changed


def refresh(
    db: Connection, renamed: Mapping[str, str] = {}, labelled: Sequence[Example] = (), *, live_changed: bool = False
) -> None:
    """Update the open candidates for today's classes, and take the `labelled` inputs out of them.

    A candidate adds to a class if it has that class's name, and is new otherwise. With `live_changed`, proposed merges
    are withdrawn: they were about another release's examples, whose labels a person may have changed since.
    """
    still_open = {number: c for number, c in candidates.listed(db, "open").items() if c.origin != "feedback"}
    if live_changed:
        candidates.withdraw(db, [number for number, c in still_open.items() if c.merges])
        still_open = {number: c for number, c in still_open.items() if not c.merges}
    names, keys = example_store.labels_in_use(db) if still_open else set(), {example.key for example in labelled}
    for number, before in still_open.items():
        name = before.name if before.is_new else renamed.get(before.name, before.name)
        nearest = name if name in names else renamed.get(before.nearest_label or "", before.nearest_label)
        after = replace(
            before,
            members=[member for member in before.members if key_of(member.input) not in keys],
            name=name,
            is_new=name not in names,
            nearest_label=nearest if nearest in names else None,
        )
        if after != before:
            candidates.put(db, number, after)


def _more_of(label: str, candidate: StoredCandidate, release: FittedRelease) -> StoredCandidate:
    """The candidate as one that adds to this class, with the release's answers to its members."""
    answers = list(zip(candidate.members, release.labelled([m.input for m in candidate.members]), strict=True))
    missed = sum(member.frequency for member, answer in answers if answer.label != label)
    mends = round(missed / max(1, sum(member.frequency for member in candidate.members)), 3)
    members = [replace(member, unknown=answer.label is None) for member, answer in answers]
    return replace(candidate, members=members, name=label, is_new=False, nearest_label=label, mends=mends)
