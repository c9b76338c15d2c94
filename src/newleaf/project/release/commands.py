"""Train and grow, and the steps that every release goes through."""

from collections.abc import Sequence, Set
from dataclasses import replace

from newleaf.memory import seldom_collecting
from newleaf.project.release.build import build
from newleaf.project.release.changes import changes_between
from newleaf.project.release.commit import Outcome, commit
from newleaf.project.release.compare import compare
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.plan import Plan, plan_grow, plan_train
from newleaf.project.release.request import Request
from newleaf.project.release.state import read_state
from newleaf.project.release.traffic import with_traffic_marked
from newleaf.project.release.unattended import MOST_RETRIES, without_the_blamed
from newleaf.store import examples as example_store
from newleaf.store.database import Database


@seldom_collecting()
def train(database: Database, request: Request) -> Outcome:
    with database.writing(create=True):
        return make_release(database, plan_train(*with_traffic_marked(database, read_state(database), request)))


@seldom_collecting()
def grow(database: Database, request: Request, queued: Set[str] | None = None) -> Outcome:
    with database.writing():
        state = read_state(database, request.expect_live)
        if state.pending:
            with database.change() as db:
                state = replace(state, pending=example_store.claim_pending(db, queued))
        state, request = with_traffic_marked(database, state, request)
        plan = plan_grow(state, request)
        if not state.live or plan.changes_examples or plan.has_new_conditions or request.tuning:
            return make_release(database, plan)
        with database.change() as db:
            example_store.replace_pending(db, state.pending, [])
        return no_release(state.live, plan.notes)


@seldom_collecting()
def make_release(database: Database, plan: Plan) -> Outcome:
    """Build a planned release, put it to the gate and commit it. The caller holds the writer's lock.

    If the gate blames candidates that nobody reviewed, it tries again without them. What people decide meanwhile waits
    for the next grow.
    """
    with database.admitting_decisions():
        for retries_left in range(MOST_RETRIES, -1, -1):
            built = build(database, plan)
            compared = compare(plan, built.release)
            if not (retries_left and (next_plan := without_the_blamed(plan, compared.gate))):
                break
            plan = next_plan
    return commit(database, plan, built, compared)


def no_release(live: FittedRelease, notes: Sequence[str]) -> Outcome:
    """The outcome of a command that found nothing to change."""
    counts = len(live.entries), len(live.model.classes)
    return Outcome(live.model.release, True, None, *counts, changes_between([], []), list(notes))
