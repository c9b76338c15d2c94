"""Group the traffic: find small, pure fragments, join those of one class, and let each group claim its inputs."""

from dataclasses import dataclass

import numpy as np

from newleaf.discovery.answers import Answers
from newleaf.discovery.claims import SMALLEST_GROUP, claim, claim_unsampled, fit_groups
from newleaf.discovery.evidence import Evidence
from newleaf.discovery.graph import build_graph, cluster
from newleaf.discovery.joining import Joiner
from newleaf.discovery.space import Space
from newleaf.model.vectors import Rows, Vectors, rows_by_number

MAX_CLUSTERED = 8000  # average linkage holds every pair in memory
FEWEST_MEMBERS = 5, 8  # in a small inbox and in a large one
_THINNED = 3 * MAX_CLUSTERED
_FRAGMENT_CUT = 0.45
_ROUNDS = 4
_UNKNOWN_WITHIN, _SURELY_KNOWN = 0.25, 0.8


@dataclass(frozen=True)
class Group:
    rows: list[int]  # the most typical first
    nearest: int | None
    is_new: bool
    score: float


def find_groups(space: Space, answers: Answers) -> list[Group]:
    distinct = space.copies.thinned_traffic(sample(answers, _THINNED), answers.unknown)
    pool = np.sort(sample(answers, MAX_CLUSTERED, distinct))
    fewest = int(np.clip(np.sqrt(answers.doubtful[pool].sum()) / 2, *FEWEST_MEMBERS))
    if len(pool) < fewest:
        return []
    graph, own = build_graph(space, pool), answers.take(pool)
    evidence, joiner = Evidence(space, pool, graph, answers), Joiner(space, pool, graph, own)
    (numbers,) = cluster(graph.smoothed[: graph.size], [_FRAGMENT_CUT * graph.cut])
    fragments = [rows for rows in rows_by_number(numbers, numbers.max() + 1) if len(rows) >= SMALLEST_GROUP]
    fragments = [rows for rows in fragments if not evidence.is_out_of_scope(rows)]
    groups = list(filter(evidence.is_worth_a_try, fragments))
    for _ in range(_ROUNDS):
        groups = joiner.joined(claim(graph, groups))
    fits = filter(evidence.is_a_class, fit_groups(graph, [rows for rows in groups if len(rows) >= fewest]))
    new = [(fit, score) for fit in fits if (score := evidence.newness(fit)) > 0.5]

    found, taken = [], np.zeros(graph.size, bool)
    rest = np.setdiff1d(np.arange(len(space.traffic)), pool)
    claimed = claim_unsampled(graph, [fit for fit, _ in new], space.traffic[rest], answers.doubtful[rest])
    for (fit, score), more in zip(new, claimed, strict=True):
        taken[fit.members] = True
        rows = np.append(pool[fit.members], rest[more])
        found.append(describe(space.traffic, answers, rows, score, is_new=True))
    left = [rows[~taken[rows]] for rows in fragments if evidence.holds_together(rows)]
    for fit in fit_groups(graph, _failing(left, evidence, fewest)):
        if (score := 1 - evidence.newness(fit)) > _SURELY_KNOWN:
            found.append(describe(space.traffic, answers, pool[fit.members], score, is_new=False))
    return found


def sample(answers: Answers, most: int, rows: Rows | None = None) -> Rows:
    """In random order, with the doubtful chosen first. A sample by novelty would be mostly strays."""
    shuffled = np.random.default_rng(0).permutation(np.arange(len(answers.doubtful)) if rows is None else rows)
    return shuffled[np.sort(np.argsort(~answers.doubtful[shuffled], kind="stable")[:most])]


def describe(vectors: Vectors, answers: Answers, rows: Rows, score: float, *, is_new: bool) -> Group:
    typical_first = rows[np.argsort(-(vectors[rows] @ vectors[rows].mean(0)), kind="stable")]
    return Group(typical_first.tolist(), answers.commonest_guess(rows), is_new, score)


def _failing(fragments: list[Rows], evidence: Evidence, fewest: int) -> list[Rows]:
    """More examples of a known class are worth a look only where the model is failing on them."""
    answers, by_class = evidence.answers, dict[int, list[Rows]]()
    for fragment in fragments:
        rows = fragment[answers.doubtful[fragment]]
        if len(rows) and (guess := answers.commonest_guess(rows)) is not None:
            rows = rows[answers.guesses[rows] == guess]
            rows = rows[evidence.resemble(rows, guess)]
            if len(rows) and answers.unknown[rows].mean() >= _UNKNOWN_WITHIN:
                by_class.setdefault(guess, []).append(rows)
    return [rows for parts in by_class.values() if len(rows := np.concatenate(parts)) >= fewest]
