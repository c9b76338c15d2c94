"""Split a candidate, join several, and put them back as they were."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from sqlite3 import Connection

import numpy as np

from newleaf.data.inputs import key_of
from newleaf.discovery.naming import Namer
from newleaf.errors import NewleafError, StaleError
from newleaf.model import Model
from newleaf.project.features import FeatureSource
from newleaf.project.inbox.review import Candidate, chosen, find, saved
from newleaf.project.release.state import traffic_sample
from newleaf.store import candidates
from newleaf.store import examples as example_store
from newleaf.store.candidates import Origin, StoredCandidate
from newleaf.store.database import Database
from newleaf.vectors import Vectors

_NAMED_BY = 300  # at most so many of a candidate's members are read to name it


@dataclass(frozen=True)
class Grouping:
    """An open candidate as it was before a split or a join."""

    id: str
    members: list[str]  # their ids
    name: str
    is_new: bool
    nearest_label: str | None
    keywords: list[str]
    score: float | None
    trend: str | None
    asked: str | None
    origin: Origin
    mends: float
    merges: str | None

    @classmethod
    def of(cls, number: int, candidate: StoredCandidate) -> "Grouping":
        return cls(f"c{number}", [m.id for m in candidate.members], **{k: getattr(candidate, k) for k in _DETAILS})


_DETAILS = [field.name for field in fields(Grouping)][2:]  # all but the id and the members


def split(
    database: Database, model: Model | None, name: str, members: Collection[str], expect: int | None
) -> Candidate:
    """Move these members into a new candidate, which is returned."""
    with database.deciding(), database.change() as db:
        number, candidate = find(db, name, "open", expect=expect)
        moved = chosen(candidate, members)
        if not (rest := candidates.without(candidate, {member.input for member in moved})).members:
            raise NewleafError(f"That is every member of c{number}. A split leaves some behind.")
        halves = {number: _by_hand(rest), candidates.next_number(db): _by_hand(replace(candidate, members=moved))}
        if candidate.origin != "feedback":  # corrections go by the label that they ask for
            halves = _named_anew(database, db, model, halves)
        return [saved(database, db, *half) for half in halves.items()][1]


def join(database: Database, names: Sequence[str], expect: Mapping[str, int]) -> Candidate:
    """Move the members of the other candidates into the first."""
    with database.deciding(), database.change() as db:
        joining = dict(find(db, name, "open", expect=expect.get(name)) for name in names)
        if len(joining) < 2:
            raise NewleafError("It takes two candidates or more to join them.")
        (number, first), *others = joining.items()
        members = {member.input: member for candidate in joining.values() for member in candidate.members}
        candidates.withdraw(db, dict(others))
        candidates.mark_merged(db, dict(others), number)
        return saved(database, db, number, _by_hand(replace(first, members=[*members.values()])))


def put_back(database: Database, former: Sequence[Grouping], expect: Mapping[str, int]) -> None:
    """Undo a split or a join: the candidates in `expect` become the `former` ones again."""
    with database.deciding(), database.change() as db:
        present = dict(find(db, name, "open", expect=version) for name, version in expect.items())
        members = {member.id: member for candidate in present.values() for member in candidate.members}
        if members.keys() != {member for grouping in former for member in grouping.members}:
            raise StaleError("That cannot be undone, since the candidates' members have changed meanwhile.")
        candidates.withdraw(db, present)
        for grouping in former:
            details = {key: getattr(grouping, key) for key in _DETAILS}
            restored = StoredCandidate([members[member] for member in dict.fromkeys(grouping.members)], **details)
            candidates.put(db, find(db, grouping.id, "withdrawn")[0], restored)


def _by_hand(candidate: StoredCandidate) -> StoredCandidate:
    """The candidate marked as a person's work, so that the next discover does not replace it."""
    return replace(candidate, origin="review", merges=None) if candidate.origin == "discovery" else candidate


def _named_anew(
    database: Database, db: Connection, model: Model | None, halves: Mapping[int, StoredCandidate]
) -> dict[int, StoredCandidate]:
    """The halves of a split, each with a name, keywords and a nearest label from its own members."""

    def embed(phrases: list[str]) -> Vectors:
        """Embed phrases for the namer. With no release all get the same vector, so the commonest phrase wins."""
        if model is None:
            return np.ones((len(phrases), 1), np.float32)
        return np.array([item.embedding for item in model.encoder.encode(phrases, with_tokens=False)], np.float32)

    shown = {number: half.inputs[:_NAMED_BY] for number, half in halves.items()}
    everything = {*traffic_sample(db), *(given for inputs in shown.values() for given in inputs)}
    classes = model.classes if model else []
    taken = [other.name for number, other in candidates.listed(db, "open").items() if number not in halves]
    taken += [batch.label for batch in example_store.pending_batches(db) if batch.label]
    background = [key_of(given) for given in everything if isinstance(given, str)]
    namer, named = Namer(lambda: background, [*classes, *taken], embed), {}
    for number, half in halves.items():
        texts = [key_of(given) for given in shown[number] if isinstance(given, str)]
        keywords, centre, nearest = namer.keywords(texts), np.ones(1, np.float32), half.nearest_label
        if model:
            features = FeatureSource.of(model, database.cache).features(shown[number])
            centre = features.embeddings.mean(0)
            if half.is_new or half.name in classes:  # the release cannot guess a class that waits for a grow
                guesses = Counter(a.best_guess for a in model.without_slots().answer(shown[number], features))
                nearest = guesses.most_common(1)[0][0]
        fallback = f"near_{nearest}" if nearest else "new_class"
        name = namer.name(texts, keywords, centre, fallback) if half.is_new else nearest or half.name
        named[number] = replace(half, name=name, keywords=keywords, nearest_label=nearest, score=None, trend=None)
    return named
