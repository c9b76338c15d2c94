"""Fit classes a block at a time, each block on the examples and n-grams that concern it.

A grow is one small block. So is all of a project of the usual size. With many classes, the cost of each step then
follows the block's examples, and not all examples times all classes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from newleaf.training.regression import Floats, Regression, log_sum
from newleaf.vectors import Rows, Vectors

_ONE_BLOCK_CLASSES, _ONE_BLOCK_CELLS = 250, 5_000_000  # cells are examples times classes
_BLOCK = 32  # classes
# A block's claim on an example is its probability against the example's own class, or 1 if it has that class.
_SURELY_DRAWN = 0.03  # with this claim, an example is always in the block's sample
_LEAST_CHANCE = 0.015  # of any example to be in it
_LEAST_USE = 0.03  # an n-gram is fitted if its values, weighted by the claims, add up to more


def in_blocks(classes: Rows, directions: Vectors, examples: int, *, always: bool = False) -> list[Rows]:
    """Divide classes into blocks. Those that are alike share one, so that they are weighed against each other."""
    if len(classes) <= max(_BLOCK, 0 if always else min(_ONE_BLOCK_CLASSES, _ONE_BLOCK_CELLS // examples)):
        return [classes] if len(classes) else []
    from scipy.cluster.hierarchy import leaves_list, linkage

    alike = classes[leaves_list(linkage(directions[classes], "ward"))]
    return [np.sort(block) for block in np.array_split(alike, math.ceil(len(classes) / _BLOCK))]


def fit_blocks(
    whole: Regression, weights: Floats, blocks: Sequence[Rows], sweeps: int, steps: int, tick: Callable[[float], None]
) -> None:
    """Fit `weights` in place, block by block. To a block, all other classes are one constant for each example."""
    if len(blocks[0]) == weights.shape[1]:
        weights[:] = whole.solve(weights, steps, tick)
        return
    frozen = np.setdiff1d(np.arange(weights.shape[1]), np.concatenate(blocks))
    masses, own_logits = np.stack([whole.masses(weights, block) for block in blocks], 1), whole.own_logits(weights)
    random, turns = np.random.default_rng(0), sweeps * len(blocks)
    for turn in range(turns):
        block = blocks[number := turn % len(blocks)]
        place = np.full(weights.shape[1], -1)
        place[block] = np.arange(len(block))
        # An example that the block hardly claims is seldom drawn, and then counts for those that were not.
        claims = np.where(place[whole.truth] >= 0, 1, (1 + np.tanh((masses[:, number] - own_logits) / 2)) / 2)
        chances = np.clip(claims / _SURELY_DRAWN, _LEAST_CHANCE, 1).astype(np.float32)
        drawn = whole.take(rows := np.flatnonzero(random.random(len(chances)) < chances))
        others = log_sum(np.column_stack([np.delete(masses[rows], number, 1), drawn.masses(weights, frozen)]))
        drawn = replace(drawn, truth=place[drawn.truth], importance=drawn.importance / chances[rows], others=others)
        part, moving = _narrowed(drawn, claims[rows], start := weights.take(block, 1))
        weights[np.ix_(moving, block)] = fitted = part.solve(start[moving], steps, _share_of(tick, turn, turns))
        if turn < turns - 1:  # on the other rows, the block's mass stays too small to matter
            logits, members = part.logits(fitted, slice(None)), np.flatnonzero(part.truth >= 0)
            masses[rows, number], own_logits[rows[members]] = log_sum(logits), logits[members, part.truth[members]]


def _narrowed(problem: Regression, claims: Floats, weights: Floats) -> tuple[Regression, Rows]:
    """The problem with only the n-grams that the block has use for, and the rows of the weights left to fit."""
    split, used = problem.dense.shape[1], np.flatnonzero(claims @ problem.sparse > _LEAST_USE / problem.scale)
    fixed = weights[split:].copy()
    fixed[used] = 0
    part = replace(problem, sparse=problem.sparse[:, used], offsets=problem.sparse @ fixed)
    return part, np.append(np.arange(split), split + used)


def _share_of(tick: Callable[[float], None], turn: int, turns: int) -> Callable[[float], None]:
    return lambda done: tick((turn + done) / turns)
