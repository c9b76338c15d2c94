"""Group the doubtful traffic, and tell new classes from hard examples of old ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from newleaf.discovery.space import Space, Vectors, cluster

MAX_CLUSTERED = 8000  # average linkage holds every pair in memory
_FEWEST_MEMBERS = 5, 8  # in a small inbox and in a large one
_DOUBTFUL_AROUND = 0.6
_UNKNOWN_WITHIN = 0.25
_MANY = 16
_NEIGHBOURS = 4
_CROSSING = 0.15  # the share of neighbours on the other side below which two halves are two classes

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Answers:
    """What the live release made of each input."""

    guesses: NDArray[np.intp]
    novelty: NDArray[np.float64]
    doubtful: NDArray[np.bool_]
    unknown: NDArray[np.bool_]

    def most_novel(self, among: NDArray[np.bool_], most: int) -> Rows:
        rows = np.flatnonzero(among)
        return np.sort(rows[np.argsort(-self.novelty[rows], kind="stable")[:most]])


@dataclass(frozen=True)
class Group:
    rows: list[int]  # the most typical first
    nearest: int
    is_new: bool


def find_groups(space: Space, answers: Answers) -> list[Group]:
    pool = answers.most_novel(answers.doubtful, MAX_CLUSTERED)
    fewest = int(np.clip(np.sqrt(len(pool)) / 3, *_FEWEST_MEMBERS))
    (numbers,) = cluster(space.traffic[pool], [space.cut])
    seeds = [rows for number in np.unique(numbers) if len(rows := pool[numbers == number]) >= fewest]
    seeds = [part for rows in seeds for part in _halves(space.traffic, rows, 3 * fewest)]
    new, old = [], []
    for rows in seeds:
        nearest = _commonest(answers.guesses[rows])
        if _is_new(space, answers, rows, nearest):
            new.append(rows)
        else:
            old.append(rows[answers.guesses[rows] == nearest])
    new = [rows for rows in _settle(space, new) if len(rows) >= fewest]
    taken = [row for rows in new for row in rows]
    # More examples of an old class are worth a look only where the model is failing on them.
    old = [np.setdiff1d(rows, taken) for rows in old]
    old = [rows for rows in old if len(rows) >= fewest and answers.unknown[rows].mean() >= _UNKNOWN_WITHIN]
    return [
        describe(space.traffic, answers, rows, is_new=is_new)
        for groups, is_new in ((new, True), (old, False))
        for rows in groups
    ]


def describe(vectors: Vectors, answers: Answers, rows: Rows, *, is_new: bool) -> Group:
    typical_first = rows[np.argsort(-(vectors[rows] @ vectors[rows].mean(0)), kind="stable")]
    return Group(typical_first.tolist(), _commonest(answers.guesses[rows]), is_new)


def _halves(vectors: Vectors, rows: Rows, fewest: int) -> list[Rows]:
    """Part two close classes that linkage joined: two large halves whose members' neighbours stay on their side."""
    if len(rows) < 2 * fewest:
        return [rows]
    centred = vectors[rows] - vectors[rows].mean(0)
    side = centred @ np.linalg.svd(centred, full_matrices=False).Vh[0] > 0
    for _ in range(5):  # two-means, started from the main axis
        if min(side.sum(), (~side).sum()) < fewest:
            return [rows]
        one, other = centred[side].mean(0), centred[~side].mean(0)
        side = (centred - (one + other) / 2) @ (one - other) > 0
    neighbours = np.argpartition(-(vectors[rows] @ vectors[rows].T), fewest // 2, axis=1)[:, : fewest // 2]
    crossing = (side[neighbours] != side[:, None]).mean()
    return [rows[side], rows[~side]] if crossing < _CROSSING else [rows]


def _is_new(space: Space, answers: Answers, rows: Rows, nearest: int) -> bool:
    """The doubtful fringe of an old class sits among confident answers of that class. A new class does not."""
    if len(rows) < _MANY and answers.unknown[rows].mean() < _UNKNOWN_WITHIN:
        return False  # a few inputs that the model answers are more likely a wording that its examples lack
    around = _within_reach(space, rows)
    around = np.union1d(rows, around[answers.guesses[around] == nearest])
    return bool(answers.doubtful[around].mean() >= _DOUBTFUL_AROUND)


def _settle(space: Space, seeds: list[Rows]) -> list[Rows]:
    """Each input within reach goes to the group that it is closest to, unless the known examples are closer."""
    if not seeds:
        return []
    best, owner = _closeness(space.traffic, space.known), np.full(len(space.traffic), -1)
    for number, seed in enumerate(seeds):
        rows = np.union1d(seed, _within_reach(space, seed))
        closeness = _closeness_within(space.traffic, rows, seed)
        won = closeness > best[rows]
        best[rows[won]], owner[rows[won]] = closeness[won], number
    return [np.flatnonzero(owner == number) for number in range(len(seeds))]


def _within_reach(space: Space, rows: Rows) -> Rows:
    return np.flatnonzero(space.traffic @ space.traffic[rows].mean(0) > 1 - space.cut)


def _closeness_within(vectors: Vectors, rows: Rows, members: Rows) -> NDArray[np.float32]:
    cosines = vectors[rows] @ vectors[members].T
    cosines[rows[:, None] == members] = -1
    return _top_mean(cosines)


def _closeness(vectors: Vectors, references: Vectors) -> NDArray[np.float32]:
    return np.concatenate([_top_mean(vectors[i : i + 500] @ references.T) for i in range(0, len(vectors), 500)])


def _top_mean(cosines: NDArray[np.float32]) -> NDArray[np.float32]:
    count = min(_NEIGHBOURS, cosines.shape[1])
    return np.partition(cosines, -count, axis=1)[:, -count:].mean(1)


def _commonest(values: NDArray[np.intp]) -> int:
    return int(np.bincount(values).argmax())
