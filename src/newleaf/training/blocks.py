"""Fit classes a block at a time, each block on the examples and n-grams that concern it.

A grow is one small block. So is all of a project of the usual size. With many classes, the cost of each step then
follows the block's examples, and not all examples times all classes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from newleaf.model.vectors import Rows, Vectors
from newleaf.training.regression import Floats, Regression, log_sum

_ONE_BLOCK_CLASSES, _ONE_BLOCK_CELLS = 250, 5_000_000  # cells are examples times classes
_BLOCK = 32  # classes
_SURELY_DRAWN, _LEAST_CHANCE = 0.03, 0.015  # the share of an example that a block claims; an example's chance
_LEAST_USE = 0.03  # of an n-gram, summed over what the block claims


def in_blocks(classes: Rows, directions: Vectors, examples: int) -> list[Rows]:
    """Classes that are alike share a block, so that they are weighed against each other at once."""
    if len(classes) <= max(_BLOCK, min(_ONE_BLOCK_CLASSES, _ONE_BLOCK_CELLS // examples)):
        return [classes] if len(classes) else []
    from scipy.cluster.hierarchy import leaves_list, linkage

    alike = classes[leaves_list(linkage(directions[classes], "ward"))]
    return [np.sort(block) for block in np.array_split(alike, math.ceil(len(classes) / _BLOCK))]


def fit_blocks(
    whole: Regression, weights: Floats, blocks: Sequence[Rows], sweeps: int, steps: int, tick: Callable[[float], None]
) -> None:
    """Changes `weights`. To a block, all the other classes are one constant for each example."""
    if len(blocks[0]) == weights.shape[1]:
        weights[:] = whole.solve(weights, steps, tick)
        return
    frozen = np.setdiff1d(np.arange(weights.shape[1]), np.concatenate(blocks))
    masses = np.stack([whole.masses(weights, columns) for columns in [*blocks, frozen]], 1)
    random, turns = np.random.default_rng(0), sweeps * len(blocks)
    for turn in range(turns):
        block = blocks[number := turn % len(blocks)]
        own, masses[:, number] = masses[:, number].copy(), -np.inf
        place = np.full(weights.shape[1], -1)
        place[block] = np.arange(len(block))
        seen_from_block = replace(whole, truth=place[whole.truth], others=log_sum(masses))
        part, rows, moving = _narrowed(seen_from_block, own, start := weights.take(block, 1), random)
        weights[np.ix_(moving, block)] = fitted = part.solve(start[moving], steps, _share_of(tick, turn, turns))
        own[rows] = part.masses(fitted, np.arange(len(block)))  # on the other rows, it stays too small to matter
        masses[:, number] = own


def _narrowed(
    whole: Regression, masses: Floats, weights: Floats, random: np.random.Generator
) -> tuple[Regression, Rows, Rows]:
    """A problem with nearly the same solution, its examples, and the rows of the weights that it fits."""
    claims = np.where(whole.truth >= 0, 1, np.exp(masses - np.logaddexp(masses, whole.others)))
    # An example that the block hardly claims is seldom drawn, and then counts for those that were not.
    chances = np.clip(claims / _SURELY_DRAWN, _LEAST_CHANCE, 1)
    rows, split = np.flatnonzero(random.random(len(chances)) < chances), whole.dense.shape[1]
    sparse, fixed = whole.sparse[rows], weights[split:].copy()
    used = np.flatnonzero(claims[rows] @ sparse > _LEAST_USE)
    fixed[used] = 0
    labelled = whole.truth[rows], (whole.importance / chances)[rows].astype(np.float32), whole.others[rows]
    part = Regression(whole.dense[rows], sparse[:, used], *labelled, offsets=sparse @ fixed)
    return part, rows, np.append(np.arange(split), split + used)


def _share_of(tick: Callable[[float], None], turn: int, turns: int) -> Callable[[float], None]:
    return lambda done: tick((turn + done) / turns)
