"""Group the traffic: find small, pure fragments, join those of one class, and let each group claim its inputs."""

from dataclasses import dataclass

import numpy as np

from newleaf.discovery.evidence import Answers, Evidence
from newleaf.discovery.graph import Graph, build_graph, cluster, membership, nearest
from newleaf.discovery.space import Space, trust_in
from newleaf.model.vectors import Rows, Vectors, unit

MAX_CLUSTERED = 8000  # average linkage holds every pair in memory
FEWEST_MEMBERS = 5, 8  # in a small inbox and in a large one
_FRAGMENT_CUT, _SMALLEST_FRAGMENT = 0.5, 4
_WORTH_A_TRY = 0.1  # the newness that a fragment needs; a whole group needs a half
_ROUNDS = 3
_LOGIT_SAY, _LINK_SAY, _USUAL_LINKS, _SIZE_SAY = 0.6, 0.8, 0.1, 0.07
_NEAREST = 3
_REACH, _DEVIATIONS = 0.47, 9  # a share of its typical member's closeness, and median deviations below that
_HEAD_START = 0.06, 0.02  # over the known classes, for a doubtful input and for a confident one
_UNKNOWN_WITHIN, _SURELY_KNOWN = 0.25, 0.8


@dataclass(frozen=True)
class Group:
    rows: list[int]  # the most typical first
    nearest: int | None
    is_new: bool
    score: float


def find_groups(space: Space, answers: Answers) -> list[Group]:
    pool = sample(answers)
    fewest = int(np.clip(np.sqrt(answers.doubtful.sum()) / 2, *FEWEST_MEMBERS))
    if len(pool) < fewest:
        return []
    graph, own = build_graph(space, pool), answers.take(pool)
    evidence, claims = Evidence(space, pool, graph, own), _Claims(space, graph, answers)
    (numbers,) = cluster(graph.smoothed[: graph.size], [_FRAGMENT_CUT * graph.cut])
    fragments = [rows for rows in _by_number(numbers, _SMALLEST_FRAGMENT) if evidence.holds_together(rows)]
    fragments = [rows for rows in fragments if not evidence.is_out_of_scope(rows)]
    groups = [rows for rows in fragments if evidence.newness(rows) > _WORTH_A_TRY]
    for _ in range(_ROUNDS):
        groups = _by_number(
            claims.owners([pool[rows] for rows in _joined(graph, own, groups)], pool), _SMALLEST_FRAGMENT
        )
    groups = [rows for rows in _joined(graph, own, groups) if len(rows) >= fewest and evidence.holds_together(rows)]
    scores = [evidence.newness(rows) for rows in groups]
    new = [(pool[rows], score) for rows, score in zip(groups, scores, strict=True) if score > 0.5]

    rest = np.setdiff1d(np.arange(len(space.traffic)), pool)
    owners = claims.owners([rows for rows, _ in new], rest)
    new = [(np.append(rows, rest[owners == number]), score) for number, (rows, score) in enumerate(new)]
    found = [describe(space.traffic, answers, rows, score, is_new=True) for rows, score in new]
    taken = np.array([row for group in found for row in group.rows], np.intp)
    for rows in _failing([pool[rows] for rows in fragments], taken, answers, fewest):
        score = 1 - evidence.newness(np.searchsorted(pool, rows))
        found += [describe(space.traffic, answers, rows, score, is_new=False)] * (score > _SURELY_KNOWN)
    return found


def sample(answers: Answers) -> Rows:
    """The doubtful inputs first. A sample by novelty would be mostly strays."""
    shuffled = np.random.default_rng(0).permutation(len(answers.doubtful))
    return np.sort(shuffled[np.argsort(~answers.doubtful[shuffled], kind="stable")[:MAX_CLUSTERED]])


def describe(vectors: Vectors, answers: Answers, rows: Rows, score: float, *, is_new: bool) -> Group:
    typical_first = rows[np.argsort(-(vectors[rows] @ vectors[rows].mean(0)), kind="stable")]
    return Group(typical_first.tolist(), answers.commonest_guess(rows), is_new, score)


def _by_number(numbers: Rows, fewest: int) -> list[Rows]:
    return [
        rows for number in np.unique(numbers[numbers >= 0]) if len(rows := np.flatnonzero(numbers == number)) >= fewest
    ]


def _joined(graph: Graph, answers: Answers, groups: list[Rows]) -> list[Rows]:
    """Join, pair by pair, groups that lie together, are each other's neighbours, and look alike to the model."""
    logits = unit(answers.logits - answers.logits.mean(0))
    logit_say = _LOGIT_SAY * trust_in(logits.shape[1])
    while len(groups) > 1:
        sizes = np.array(list(map(len, groups)))
        members = membership(groups, graph.size)
        centres, looks = members @ graph.smoothed[: graph.size] / sizes[:, None], unit(members @ logits)
        kinship = (1 - logit_say) * (centres @ centres.T) + logit_say * (looks @ looks.T) - (1 - graph.cut)
        kinship += _LINK_SAY * (graph.links(groups) - _USUAL_LINKS)
        kinship -= _SIZE_SAY * np.log(
            np.minimum.outer(sizes, sizes).clip(max=40) / 20
        )  # a small one seldom stands alone
        np.fill_diagonal(kinship, -1)
        best = kinship.argmax(1)
        pairs = {one: other for one, other in enumerate(best) if best[other] == one and kinship[one, other] > 0}
        if not pairs:
            break
        alone = [rows for number, rows in enumerate(groups) if number not in pairs]
        groups = alone + [np.append(groups[one], groups[other]) for one, other in pairs.items() if one < other]
    return groups


class _Claims:
    """An input's closeness to a group is the mean of that to its centre and that to its nearest members."""

    def __init__(self, space: Space, graph: Graph, answers: Answers) -> None:
        self.traffic, self.to_beat = space.traffic, np.zeros(len(space.traffic), np.float32)
        if len(space.centres):
            _, to_centre = nearest(self.traffic, space.centres, 1)
            _, to_examples = nearest(self.traffic, graph.anchors, min(_NEAREST, len(graph.anchors)))
            self.to_beat = (to_centre[:, 0] + to_examples.mean(1)) / 2 - np.where(answers.doubtful, *_HEAD_START)

    def owners(self, groups: list[Rows], rows: Rows) -> Rows:
        """For each row, its group's number or -1. So an input that the model got confidently wrong can still join."""
        best, owners = self.to_beat[rows], np.full(len(rows), -1)
        vectors = self.traffic[rows]
        for number, group in enumerate(groups):
            members = self.traffic[group]
            typical = np.median(inside := _closeness(members, members, np.arange(len(group))))
            least = max(_REACH * typical, typical - _DEVIATIONS * np.median(np.abs(inside - typical)))
            near = np.flatnonzero(vectors @ unit(members.sum(0, keepdims=True))[0] > least / 2)
            if len(near):
                place = np.full(len(self.traffic), -1)
                place[group] = np.arange(len(group))
                closeness = _closeness(vectors[near], members, place[rows[near]])
                won = closeness > np.maximum(best[near], least)
                best[near[won]], owners[near[won]] = closeness[won], number
        return owners


def _closeness(vectors: Vectors, members: Vectors, own: Rows) -> Vectors:
    """A member does not count for itself."""
    total, inside = members.sum(0), own >= 0
    along = vectors @ total - inside
    to_centre = along / np.sqrt(np.maximum(total @ total - inside * (2 * along + 1), 1e-6))
    return (to_centre + nearest(vectors, members, _NEAREST, own)[1].mean(1)) / 2


def _failing(fragments: list[Rows], taken: Rows, answers: Answers, fewest: int) -> list[Rows]:
    """More examples of a known class are worth a look only where the model is failing on them."""
    by_class: dict[int, list[Rows]] = {}
    for fragment in fragments:
        rows = np.setdiff1d(fragment[answers.doubtful[fragment]], taken)
        if len(rows) and (guess := answers.commonest_guess(rows)) is not None:
            rows = rows[answers.logits[rows].argmax(1) == guess]
            if answers.unknown[rows].mean() >= _UNKNOWN_WITHIN:
                by_class.setdefault(guess, []).append(rows)
    return [rows for parts in by_class.values() if len(rows := np.concatenate(parts)) >= fewest]
