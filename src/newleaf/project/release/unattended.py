"""One bad candidate should not hold up an unattended round: plan the grow again without it."""

from dataclasses import replace
from sqlite3 import Connection

from newleaf.data.text import listing
from newleaf.evaluation.gate_report import GateReport
from newleaf.project.release.plan import Plan, plan_grow
from newleaf.store import candidates
from newleaf.store import examples as example_store
from newleaf.store.candidates import number_of

MOST_RETRIES = 3


def without_the_blamed(plan: Plan, gate: GateReport) -> Plan | None:
    """Plan a refused grow again, without the unreviewed candidates whose classes did the damage.

    It gives None if there are no such candidates, or if nothing else is pending.
    """
    takers, state = {damage.taken_by for damage in gate.damage} - {None}, plan.state
    unreviewed = [e for e in state.pending if not e.example.reviewed and number_of(e.candidate)]
    blamed = [entry for entry in unreviewed if entry.example.label in takers]
    if gate.verdict != "refused" or plan.command != "grow" or not blamed or len(blamed) == len(state.pending):
        return None
    returned, left_out = [*plan.returned, *blamed], set(blamed)
    again = plan_grow(replace(state, pending=[e for e in state.pending if e not in left_out]), plan.request)
    named = listing(sorted({f"{entry.candidate} ({entry.example.label})" for entry in returned}))
    note = f"The gate found harm in {named}, which nobody had reviewed. That is left out, and open again."
    return replace(again, returned=returned, notes=[*again.notes, note])


def reopen_returned(db: Connection, plan: Plan) -> None:
    """Reopen the candidates that the plan left out, for a person to judge."""
    example_store.drop_pending(db, plan.returned)
    for number in {number_of(entry.candidate) for entry in plan.returned}:
        if candidate := candidates.find(db, number):
            candidates.put(
                db, number, replace(candidate, state="open", origin="review", label=None, score=candidates.FOR_A_PERSON)
            )
