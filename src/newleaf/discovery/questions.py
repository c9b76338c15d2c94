"""Choose the inputs whose labels would help most: some at random, and the rest uncertain, frequent and varied."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from newleaf.parallel import on_all_cores
from newleaf.vectors import Rows, Vectors, highest

_AT_RANDOM = 0.3  # the share drawn at random, which shows how the model does where it is sure of itself
_POOL = 2000  # inputs that the rest are chosen among
_ALIKE = 0.7  # of the distance between unrelated inputs; a label says nothing of what is further away
_AT_ONCE = 1000  # examples
_FRESH_FOR_A_LABEL = 20  # new inputs that enter the sample with each label


class Choice(NamedTuple):
    row: int
    at_random: bool
    alike: int  # how many other uncertain inputs its label speaks for


def sample(
    keys: Sequence[str], counts: NDArray[np.float64], most: int, labelled: int
) -> tuple[Rows, NDArray[np.float64]]:
    """The rows to choose among, each with how much traffic it stands for.

    It is a priority sample: frequent inputs are likelier, and the order stays as the inbox grows. Each input that is
    `labelled` moves it on a little, so all the inbox has its turn, and few of the next sample are new to the cache.
    """
    if len(keys) <= most:
        return np.arange(len(keys)), counts
    places = (np.fromiter(map(zlib.crc32, map(str.encode, keys)), float, len(keys)) + 0.5) / 2**32
    priorities = counts / (1 - (places + _FRESH_FOR_A_LABEL * labelled / len(keys)) % 1)
    order = np.argsort(-priorities, kind="stable")
    return order[:most], np.maximum(counts[order[:most]], priorities[order[most]])


def choose(
    embeddings: Vectors,
    doubts: NDArray[np.float64],
    counts: NDArray[np.float64],
    labelled: Vectors,
    spread: float,
    wanted: int,
) -> list[Choice]:
    """Choose `wanted` inputs to ask about.

    `doubts` are the chances that each answer is wrong, and `labelled` the embeddings of examples. Each next choice is
    the input that lies near the most doubt that no label has yet covered.
    """
    random = np.random.default_rng(len(labelled))  # so that the same project is asked the same, until it changes
    wanted = min(wanted, len(doubts))
    drawn = _drawn(counts, round(_AT_RANDOM * wanted), random)
    worth = doubts * np.sqrt(counts)
    pool = np.union1d(drawn, _drawn(worth**2, max(_POOL, wanted), random))

    points = embeddings[pool]

    def likeness(cosines: Vectors) -> Vectors:
        """Turn cosines, in place, into how far one input's label speaks for the other, from 0 to 1."""
        distances = np.divide(np.subtract(1, cosines, out=cosines), np.float32(_ALIKE * spread), out=cosines)
        return np.square(np.subtract(1, distances, out=cosines).clip(0, 1, out=cosines), out=cosines)

    def to_nearest(start: int) -> Vectors:
        return likeness((points @ labelled[start : start + _AT_ONCE].T).max(1))

    between = likeness(points @ points.T)
    covered = np.max([np.zeros(len(pool), np.float32), *on_all_cores(to_nearest, range(0, len(labelled), _AT_ONCE))], 0)
    choices, free = [Choice(row, True, 0) for row in drawn.tolist()], ~np.isin(pool, drawn)
    covered = np.maximum(covered, between[~free].max(0, initial=0))
    weights = worth[pool].astype(np.float32)
    gains = np.maximum(between - covered, 0) @ weights
    while len(choices) < wanted:
        best = int(np.where(free, gains, -np.inf).argmax())
        nearer = np.flatnonzero(between[best] > covered)
        choices.append(Choice(int(pool[best]), False, max(0, int((between[best, nearer] > 0.25).sum()) - 1)))
        lost = np.clip(between[:, nearer], covered[nearer], between[best, nearer]) - covered[nearer]
        gains -= lost @ weights[nearer]
        covered[nearer], free[best] = between[best, nearer], False
    # Whoever stops early should have answered some of each kind.
    places = [(n + 0.5) / len(drawn) for n in range(len(drawn))] + [
        n / wanted / (1 - _AT_RANDOM) for n in range(wanted)
    ]
    return [choices[number] for number in np.argsort(places[:wanted], kind="stable")]


def _drawn(weights: NDArray[np.float64], count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Rows drawn in proportion to their weights, none twice."""
    keys = np.log(np.maximum(weights, 1e-12)) + random.gumbel(size=len(weights))
    return highest(keys[None].astype(np.float32), count)[0] if count else np.zeros(0, np.intp)
