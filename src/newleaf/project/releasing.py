"""Train and grow: from examples to a stored release that has met the gate."""

from itertools import takewhile

from newleaf.checking.finding import quoted
from newleaf.data.inputs import name_of
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError
from newleaf.model import Model
from newleaf.project import encoders, merging
from newleaf.project.draft import Draft, Outcome, Request
from newleaf.project.judging import Contender
from newleaf.store import examples as example_store
from newleaf.store.database import Database
from newleaf.store.examples import Entry


def train(
    database: Database, request: Request, encoder: str | None, seed: int | None, baseline: Model | None
) -> Outcome:
    with database.writing(create=True):
        named = encoder and encoders.setting_for(encoder, database.folder)
        draft = Draft(database, request, encoder=named, seed=seed)
        opponent = Contender(baseline, {}, [], None) if baseline else draft.live
        draft.terms = list(request.terms)
        draft.set_entries(merging.distinct(map(Entry, request.examples)), opponent)
        if baseline and not draft.tests:
            raise NewleafError("A baseline is compared on a test set. Name one with --test.")
        if baseline and not any(test.reviewed and test.label in baseline.classes for test in draft.tests):
            raise NewleafError("No test example has a label that the baseline knows, so nothing can be compared.")
        in_files = {example.key for example in request.examples}
        _guard_local_work(draft, in_files)
        choice = encoders.choose_for_train(database, draft.settings, draft.trained_on)
        if draft.live and not (request.tuning or encoder):
            choice = encoders.keeping_tuned(choice, draft.live.model.encoder)
        if still_pending := [entry for entry in draft.pending if entry.example.key not in in_files]:
            draft.notes.append(f"{len(still_pending):,} accepted or restored examples still wait for the next grow.")
        return draft.release("train", choice, None, still_pending)


def grow(database: Database, request: Request) -> Outcome:
    with database.writing():
        draft = Draft(database, request)
        if (live := draft.live) is None:
            return _first(draft)
        incoming = merging.merge(draft.pending, list(map(Entry, request.examples)))
        draft.set_entries(merging.merge(draft.earlier, incoming), live)
        draft.terms = merging.merge_terms(draft.terms, request.terms)
        same = draft.entries == draft.earlier and draft.terms == draft.earlier_terms
        if same and not draft.has_new_conditions and not request.tuning:
            with database.change() as db:
                example_store.set_pending(db, [])
            return draft.nothing_to_do(live)
        _note_returns(draft)
        added = [entry.example for entry in incoming]
        choice = encoders.choose_for_grow(database, draft.settings, live.model.encoder, draft.trained_on, added)
        return draft.release("grow", choice, draft.warm_start(choice), [])


def _first(draft: Draft) -> Outcome:
    """A project that began with traffic alone gets its first release from what was accepted."""
    if not draft.pending:
        raise NewleafError("No release is live, and nothing was accepted. Run newleaf train, or discover and accept.")
    draft.terms = list(draft.request.terms)
    draft.set_entries(merging.merge(draft.pending, list(map(Entry, draft.request.examples))), None)
    return draft.release("grow", encoders.choose_for_train(draft.database, draft.settings, draft.trained_on), None, [])


def _guard_local_work(draft: Draft, in_files: set[str]) -> None:
    """What was accepted, edited or deleted in the project is not in the team's files until they put it there."""
    labelled = {(example.key, example.label) for example in draft.request.examples}
    dropped = [
        entry.example
        for entry in [*draft.earlier, *draft.pending]
        if (entry.candidate and entry.example.key not in in_files)
        or (entry.edited and (entry.example.key, entry.example.label) not in labelled)
    ]
    if dropped and not draft.request.force:
        raise NewleafError(
            f"{len(dropped):,} examples that were accepted or edited in this project are not in these files, such as "
            f"{excerpt(name_of(dropped[0].input))} with the label {quoted(dropped[0].label)}. Write them out with "
            "newleaf convert --new and put them in your files, in place of any old rows, or pass --force."
        )
    _note_returns(draft)


def _note_returns(draft: Draft) -> None:
    in_files, deleted = {example.key for example in draft.request.examples}, set()
    for release in takewhile(lambda release: release.command != "train", reversed(draft.descent)):
        if release.command in ("remove", "delete") and release.parent:
            with draft.database.transaction() as db:
                before, after = (example_store.of_release(db, number) for number in (release.parent, release.release))
            deleted |= {entry.example.key for entry in before} - {entry.example.key for entry in after}
    if back := len((deleted & in_files) - {entry.example.key for entry in draft.earlier}):
        draft.notes.append(f"{back:,} examples that were deleted in this project are still in these files, and return.")
