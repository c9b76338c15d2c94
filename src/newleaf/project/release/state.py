"""What a project holds when a release is planned. It is read once, so that planning itself reads nothing."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import takewhile
from sqlite3 import Connection

from newleaf.data import Example, Input, Term
from newleaf.data.kinds import InputKind, kind_of
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.switch import check_live
from newleaf.settings import Settings, read_settings
from newleaf.store import examples as example_store
from newleaf.store import inbox, releases, self_labelled, standing
from newleaf.store.database import Database
from newleaf.store.examples import Entry
from newleaf.store.releases import Release
from newleaf.store.standing import StandingAnswer

_MOST_REPLAYED = 2000  # inputs of the inbox that the gate replays
_CHUNKS_REPLAYED = 4  # that they may fill: 240,000 characters, or 400 images


@dataclass(frozen=True)
class ProjectState:
    settings: Settings
    next_number: int
    live: FittedRelease | None
    descent: Sequence[Release]  # of the live release, oldest first
    is_stale: bool  # whether the live heads learnt from something that has been erased
    pending: Sequence[Entry]
    tests: Sequence[Example]  # with their labels as they were given
    tests_descent: Sequence[Release]  # of the release that they were given with
    deleted: Set[str]  # the keys of the examples that were removed or deleted since the last train
    standing: Sequence[StandingAnswer]  # the live release's
    traffic: Mapping[Input, int]  # a sample of the inbox, with frequencies
    has_forgotten: bool  # whether traffic that the live release labelled for itself has left the inbox
    kind: InputKind | None  # None if there is no release
    inbox_kind: InputKind | None  # None if it is empty

    @property
    def entries(self) -> Sequence[Entry]:
        return self.live.entries if self.live else []

    @property
    def terms(self) -> Sequence[Term]:
        return list(self.live.model.lexicon.terms) if self.live else []


def traffic_sample(db: Connection) -> dict[Input, int]:
    return inbox.sample(db, _MOST_REPLAYED, _CHUNKS_REPLAYED)


def read_state(database: Database, expect_live: int | None = None) -> ProjectState:
    settings = read_settings(database.folder)
    with database.transaction() as db:
        check_live(db, expect_live)
        number, next_number, inbox_input = releases.live(db), releases.next_number(db), inbox.any_input(db)
        live, listed = FittedRelease.stored(database, db, number) if number else None, releases.listed(db)
        descent = releases.descent_of(listed, number)
        kind = live.model.kind if live else releases.load_kind(database, db, 1) if next_number > 1 else None
        since_train = takewhile(lambda release: release.command != "train", reversed(descent))
        deletions = [release for release in since_train if release.command in ("remove", "delete")]
        self_trained_on = descent[-1].self_labelled if descent else 0
        return ProjectState(
            settings=settings,
            next_number=next_number,
            live=live,
            descent=descent,
            is_stale=number is not None and releases.is_stale(db, number),
            pending=example_store.pending(db),
            tests=example_store.tests(db),
            tests_descent=releases.descent_of(listed, example_store.tests_given_with(db) or None),
            deleted={entry.example.key for release in deletions for entry in example_store.dropped_by(db, release)},
            standing=standing.of_release(db, number) if number else [],
            traffic=traffic_sample(db),
            has_forgotten=bool(self_trained_on and number and self_labelled.count(db, number) < self_trained_on),
            kind=kind,
            inbox_kind=None if inbox_input is None else kind_of(inbox_input),
        )
