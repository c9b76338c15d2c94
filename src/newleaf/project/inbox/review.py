"""What a person decides about a candidate: accept or dismiss it, take that back, or make one from typed examples.

A page names what it showed: the ids of the members as `shown`, or the candidate's `version_of` as `expect`. If the
candidate has changed since, the decision is refused with a StaleError.
"""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from sqlite3 import Connection
from typing import Any

from newleaf.data import Example, Slot
from newleaf.data.inputs import key_of, name_of
from newleaf.data.notebook import displayed
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError, StaleError
from newleaf.project.inbox.labels import in_words, take_back_pending
from newleaf.project.inbox.refresh import refresh
from newleaf.project.inbox.suggest import fill_slots
from newleaf.store import candidates, inbox, releases
from newleaf.store import examples as example_store
from newleaf.store.candidates import Member, Origin, State, StoredCandidate
from newleaf.store.database import Database
from newleaf.store.examples import TAUGHT, Entry

Marks = Mapping[str, Sequence[Slot]]
_LIKELY = 0.7  # the least score of a candidate that may be accepted unattended


@displayed("id name size is_new state", "members")
@dataclass(frozen=True)
class Candidate:
    id: str
    name: str
    size: int
    frequency: int  # how many times its members were seen in all
    unknown: int  # how many members the live release called unknown
    members: list[str]
    keywords: list[str]
    nearest_label: str | None
    is_new: bool
    score: float | None  # from 0 to 1; None unless discovery proposed it
    first_seen: str | None
    trend: str | None
    origin: Origin
    state: State
    label: str | None  # that it was accepted as, or that feedback asks for
    contact_sheet: str | None  # the path of a picture of its members, if they are images
    merges: str | None  # the class that the machine made twice, if its examples are the members

    @classmethod
    def of(cls, database: Database, number: int, stored: StoredCandidate) -> "Candidate":
        members, sheet = [member for member in stored.members if member.taken], database.sheets / sheet_name(number)
        return cls(
            f"c{number}",
            stored.name,
            len(members),
            sum(member.frequency for member in members),
            sum(member.unknown for member in members),
            [name_of(member.input) for member in members],
            stored.keywords,
            stored.nearest_label,
            stored.is_new,
            stored.score,
            min(filter(None, (member.first_seen for member in members)), default=None),
            stored.trend,
            stored.origin,
            stored.state,
            stored.label if stored.state == "accepted" else stored.asked,
            str(sheet) if sheet.is_file() else None,
            stored.merges,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def is_likely(score: float | None) -> bool:
    """Whether a candidate with this score may be accepted unattended. Any other is shown as "perhaps"."""
    return score is None or score >= _LIKELY


def sheet_name(number: int) -> str:
    return f"c{number}.png"


def version_of(candidate: StoredCandidate) -> int:
    """A number that changes with the candidate's members, and with what was decided about them."""
    members = sorted((member.id, member.taken) for member in candidate.members)
    return zlib.crc32(repr((candidate.state, candidate.state == "accepted" and candidate.label, members)).encode())


def accept(
    database: Database,
    name: str,
    label: str | None,
    members: Collection[str] | None,
    slots: Marks,
    shown: Collection[str] | None = None,
) -> Candidate:
    with database.deciding():
        with database.change() as db:
            number, candidate = _as_shown(db, name, shown)
            marked = chosen(candidate, slots) if slots else []
            marks = {m.input: tuple(slots[key]) for m in marked for key in (name_of(m.input), m.id) if key in slots}
            edited = [replace(m, slots=marks.get(m.input, m.slots)) for m in _taking(candidate, members)]
            candidate = replace(candidate, members=edited, label=label, state="accepted", reviewed=True)
            if shown is not None and candidate.origin != "feedback":
                candidate = _sparing_labelled(db, candidate)
            _queue(db, {number: candidate})
            candidates.take_from_open(db, set(candidate.inputs))
        fill_slots(database, [number])
    return Candidate.of(database, number, candidate)


def accept_unreviewed(db: Connection, shown: Mapping[int, StoredCandidate]) -> dict[int, StoredCandidate]:
    accepted = {
        number: replace(
            c, members=[replace(m, taken=True) for m in c.members], label=c.name, state="accepted", reviewed=False
        )
        for number, c in shown.items()
    }
    _queue(db, accepted)
    return accepted


def add_examples(database: Database, examples: Sequence[Example]) -> Candidate:
    """Queue examples of one label as a candidate that is already accepted, so they can be undone like any other."""
    label = examples[0].label
    members = {example.input: Member(example.input, slots=example.slots) for example in examples}
    candidate = replace(StoredCandidate.of_corrections([*members.values()], label), label=label, state="accepted")
    with database.deciding():
        with database.change() as db:
            inbox.add_unseen(db, members, recorded=False)
            _queue(db, {(number := candidates.next_number(db)): candidate})
            candidates.take_from_open(db, members)
        fill_slots(database, [number])
    return Candidate.of(database, number, candidate)


def dismiss(database: Database, name: str, members: Collection[str] | None, shown: Collection[str] | None) -> Candidate:
    with database.deciding(), database.change() as db:
        number, candidate = _as_shown(db, name, shown)
        return saved(database, db, number, replace(candidate, members=_taking(candidate, members), state="dismissed"))


def undo(database: Database, name: str, expect: int | None = None) -> Candidate:
    with database.deciding(), database.change() as db:
        return _reopen(database, db, name, expect)


def withdraw(database: Database, name: str, expect: int | None = None) -> Candidate:
    """Undo `add_examples`."""
    with database.deciding(), database.change() as db:
        undone = _reopen(database, db, name, expect)
        candidates.withdraw(db, [candidates.number_of(undone.id)])
        inbox.delete_unseen(db)
    return undone


def find(db: Connection, name: str, *states: State, expect: int | None = None) -> tuple[int, StoredCandidate]:
    """A candidate and its number, by its id or, if it is open and new, by its suggested name.

    It must be in one of the `states`, if any are given, and have the version `expect`, if that is given.
    """
    number = candidates.number_of(name)
    if (candidate := candidates.find(db, number)) is None:
        still_open = candidates.listed(db, "open")
        number = next((n for n, c in still_open.items() if c.is_new and c.name == name), 0)
        if (candidate := still_open.get(number)) is None:
            ids = ", ".join(f"c{n}" for n in still_open)
            advice = f"Open: {ids}." if ids else "Run newleaf discover."
            raise NewleafError(f"There is no candidate {excerpt(name)}. {advice}")
    if expect not in (None, version_of(candidate)):
        raise _stale(db, number, candidate)
    if states and candidate.state not in states:
        raise NewleafError(
            {
                "open": f"{name} has been neither accepted nor dismissed.",
                "withdrawn": f"{name} is no longer proposed. Run newleaf discover for today's candidates.",
            }.get(candidate.state, f"{name} is already {candidate.state}. To reopen it, run newleaf undo.")
        )
    return number, candidate


def chosen(candidate: StoredCandidate, names: Collection[str]) -> list[Member]:
    """The members with these names. A member goes by its text or path, or by its id."""
    wanted = {names} if isinstance(names, str) else set(names)
    aliases = [{name_of(member.input), member.id} for member in candidate.members]
    if not_members := wanted.difference(*aliases):
        raise NewleafError(f"{excerpt(min(not_members))} is not a member. The candidate may have changed: look again.")
    if not wanted:
        raise NewleafError("Choose at least one member.")
    return [member for member, known_as in zip(candidate.members, aliases, strict=True) if known_as & wanted]


def saved(database: Database, db: Connection, number: int, candidate: StoredCandidate) -> Candidate:
    candidates.put(db, number, candidate)
    return Candidate.of(database, number, candidate)


def what_became_of(db: Connection, number: int, candidate: StoredCandidate) -> str:
    """A sentence on what happened to a candidate, for a person who last saw it in another state."""
    if into := candidate.state == "withdrawn" and candidates.merged_into(db, number):
        return f"It was merged into c{into} meanwhile."
    return {
        "open": "It was reopened, or its members changed, meanwhile.",
        "accepted": f"It was accepted as {in_words(candidate.label)} meanwhile.",
        "dismissed": "It was dismissed meanwhile.",
        "withdrawn": "It is no longer proposed: its inputs were regrouped, labelled or deleted meanwhile.",
    }[candidate.state]


def _stale(db: Connection, number: int, candidate: StoredCandidate) -> StaleError:
    return StaleError(f"Nothing was done to c{number}. {what_became_of(db, number, candidate)}")


def _as_shown(db: Connection, name: str, shown: Collection[str] | None) -> tuple[int, StoredCandidate]:
    """An open candidate with the members that the person saw. Without `shown`, those are the last discover's.

    Corrections arrive at any time. Those that the person has not seen go on waiting, in a new candidate.
    """
    if shown is None:
        number, candidate = find(db, name, "open")
        late = [member for member in candidate.members if not member.shown]
    else:
        (number, candidate), seen = find(db, name), set(shown)
        late = [member for member in candidate.members if member.id not in seen]
        has_lost_members = len(candidate.members) - len(late) < len(seen)
        if candidate.state != "open" or has_lost_members or (late and candidate.origin != "feedback"):
            raise _stale(db, number, candidate)
    if not late or candidate.origin != "feedback":
        return number, candidate
    if len(late) == len(candidate.members):
        raise NewleafError(f"The corrections in {name} are new. Look at them first: newleaf discover lists them.")
    candidates.put(db, candidates.next_number(db), replace(candidate, members=late))
    return number, candidates.without(candidate, {member.input for member in late})


def _taking(candidate: StoredCandidate, names: Collection[str] | None) -> list[Member]:
    """The candidate's members, with only those of these names marked as taken. None takes them all."""
    kept = {member.input for member in (candidate.members if names is None else chosen(candidate, names))}
    return [replace(member, taken=member.input in kept) for member in candidate.members]


def _sparing_labelled(db: Connection, candidate: StoredCandidate) -> StoredCandidate:
    """The candidate without the inputs that someone labelled while discover ran. Those labels hold."""
    labelled = {e.example.input for e in example_store.pending(db) if e.candidate == TAUGHT and e.example.reviewed}
    if not (rest := candidates.without(candidate, labelled)).inputs:
        raise StaleError("Nothing was accepted. Each of these inputs was labelled meanwhile.")
    return rest


def _reopen(database: Database, db: Connection, name: str, expect: int | None) -> Candidate:
    number, candidate = find(db, name, "accepted", "dismissed", expect=expect)
    live, name = releases.live(db), f"c{number}"
    if live and name in example_store.candidates_in(db, live):
        raise NewleafError(f"{name} is part of the live release, {live}. Roll that back first.")
    take_back_pending(database, db, [entry for entry in example_store.pending(db) if entry.candidate == name])
    example_store.add_pending(db, _displaced(db, number, candidate, example_store.pending(db)))
    # Their rows may have expired while they were examples.
    inbox.add_unseen(db, candidate.inputs, recorded=True)
    members = [replace(member, taken=True, shown=True) for member in _still_free(db, number, candidate)]
    candidates.put(db, number, reopened := replace(candidate, members=members, state="open"))
    refresh(db)
    return Candidate.of(database, number, candidates.find(db, number) or reopened)


def _still_free(db: Connection, number: int, candidate: StoredCandidate) -> list[Member]:
    """The candidate's members, except those that it left out and that have since joined another or been labelled."""
    if not (left_out := [member.input for member in candidate.members if not member.taken]):
        return candidate.members
    entries = example_store.pending(db) + example_store.of_live(db)
    others = [other for held_by, other in candidates.holding(db, left_out).items() if held_by != number]
    settled = {entry.example.key for entry in entries} | {key_of(given) for other in others for given in other.inputs}
    return [member for member in candidate.members if member.taken or key_of(member.input) not in settled]


def _entries(accepted: Mapping[int, StoredCandidate]) -> list[Entry]:
    return [
        Entry(Example(member.input, candidate.label, member.slots, reviewed=candidate.reviewed), f"c{number}")
        for number, candidate in accepted.items()
        for member in candidate.members
        if member.taken
    ]


def _displaced(db: Connection, number: int, undone: StoredCandidate, waiting: Sequence[Entry]) -> list[Entry]:
    """The entries that other accepted candidates had for an undone one's members, which wait for a grow again."""
    freed = set(map(key_of, undone.inputs)) - {entry.example.key for entry in waiting}
    grown = example_store.candidates_in(db, None)
    others = {other: candidate for other, candidate in candidates.listed(db, "accepted").items() if other != number}
    entries = _entries({other: candidate for other, candidate in others.items() if f"c{other}" not in grown})
    return [*{entry.example.key: entry for entry in entries if entry.example.key in freed}.values()]


def _queue(db: Connection, accepted: Mapping[int, StoredCandidate]) -> None:
    """Store accepted candidates, and queue their members for the next grow.

    Where an input already waits under another label, the later decision holds, unless it is the machine's.
    """
    pending = example_store.pending(db)
    by_a_person = {entry.example.key for entry in pending if entry.example.reviewed}
    arriving = [entry for entry in _entries(accepted) if entry.example.reviewed or entry.example.key not in by_a_person]
    labels = {entry.example.key: entry.example.label for entry in arriving}
    overruled = [e for e in pending if labels.get(e.example.key, e.example.label) != e.example.label]
    example_store.drop_pending(db, overruled)
    example_store.add_pending(db, arriving)
    for number, candidate in accepted.items():
        candidates.put(db, number, candidate)
    refresh(db)
