"""Which of the arriving examples are traffic, and can stand for it when the threshold is set."""

from collections.abc import Sequence, Set
from dataclasses import replace

from newleaf.checking.answers import check_answers
from newleaf.data import Example
from newleaf.data.formats.labels import says_out_of_scope
from newleaf.project.features import check_one_kind
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.request import Request
from newleaf.project.release.state import ProjectState
from newleaf.store import candidates, inbox
from newleaf.store.database import Database
from newleaf.training.folds import FEWEST_OF_TRAFFIC

_LEAST_RIGHT = 0.1  # the share of a batch that the live release must answer or guess right, for it to count as traffic


def with_traffic_marked(database: Database, state: ProjectState, request: Request) -> tuple[ProjectState, Request]:
    """Mark which of the pending and the requested examples are traffic.

    A new example whose input is in the inbox is traffic, and one that was traffic stays so. The members of a
    discovered candidate are all of one kind, and so is a batch that holds only the live release's mistakes. Those say
    nothing of traffic as a whole, so they are not marked.
    """
    marked = {entry.example.key for entry in [*state.entries, *state.pending] if entry.example.traffic}
    marked.update(example.key for example in request.examples if example.traffic)
    in_inbox = set[str]()
    if state.live and state.inbox_kind:
        check_one_kind(request.examples, state.kind)
        with database.transaction() as db:
            corrections = {f"c{n}" for n, c in candidates.listed(db, "accepted").items() if c.origin == "feedback"}
            known = {entry.example.key for entry in state.entries} | marked
            known.update(entry.example.key for entry in state.pending if entry.candidate not in corrections)
            new = [e for e in [*request.examples, *(entry.example for entry in state.pending)] if e.key not in known]
            in_inbox = inbox.keys(db) if new else set()
        batch = _with_null_labels(state.live, [example for example in new if example.key in in_inbox], in_inbox)
        if _is_mixed(state.live, batch):
            marked.update(example.key for example in batch)
    if state.live:
        nulls = {entry.example.key for entry in state.entries if entry.example.label is None}  # for a file given again
        request = replace(request, examples=_with_null_labels(state.live, request.examples, marked | in_inbox | nulls))
    if not marked:
        return state, request
    if state.live and not request.force:
        check_answers([e for e in request.examples if e.key in marked], _names_in_use(state, request, marked))
    # A file of labels alone does not say that its texts have no slots.
    lacks_slots = state.live and state.live.slot_names and not any(example.slots for example in request.examples)
    examples = [
        replace(e, traffic=True, slots=None if lacks_slots else e.slots) if e.key in marked else e
        for e in request.examples
    ]
    pending = [
        replace(e, example=replace(e.example, traffic=True)) if e.example.key in marked else e for e in state.pending
    ]
    return replace(state, pending=pending), replace(request, examples=examples)


def _with_null_labels(live: FittedRelease, examples: Sequence[Example], traffic: Set[str]) -> Sequence[Example]:
    """For traffic, the words that teach asks for mean no class, in any file, unless a class has that name."""
    if any(map(says_out_of_scope, live.model.classes)):
        return examples
    return [replace(e, label=None) if e.key in traffic and says_out_of_scope(e.label) else e for e in examples]


def _is_mixed(live: FittedRelease, batch: Sequence[Example]) -> bool:
    """Whether a batch can stand for traffic: it is neither nearly all mistakes, nor many examples of one label."""
    answers = live.labelled([example.input for example in batch])
    right = sum(e.label in (answer.label, answer.best_guess) for e, answer in zip(batch, answers, strict=True))
    is_one_kind = len(batch) >= FEWEST_OF_TRAFFIC and len({example.label for example in batch}) == 1
    return right >= _LEAST_RIGHT * len(batch) and not is_one_kind


def _names_in_use(state: ProjectState, request: Request, traffic: Set[str]) -> set[str]:
    """The labels of the project's examples, and of the request's that are not traffic."""
    written = [example for example in request.examples if example.key not in traffic]
    return {e.label for e in [*written, *(entry.example for entry in [*state.entries, *state.pending])] if e.label}
