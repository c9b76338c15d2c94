"""Exact nearest neighbours by cosine, a tile of pairs at a time. The tiles are fixed, whatever the number of cores."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from newleaf.parallel import on_all_cores
from newleaf.vectors import Rows, Vectors, highest

_TILE = 1024  # points


class Neighbours(NamedTuple):
    """The row numbers of each point's neighbours, and the cosines to them, with the nearest first."""

    rows: Rows
    cosines: Vectors


def nearest(points: Vectors, count: int, known: Neighbours | None = None, start: int = 0) -> Neighbours:
    """For each point, the nearest of the others. One product serves both points of a pair.

    The points from `start` on may have `known` neighbours among themselves, and those pairs are not compared again.
    """
    end, shape = start + (len(known.rows) if known else 0), (len(points), min(count, len(points)))
    best = Neighbours(np.zeros(shape, np.intp), np.full(shape, -np.inf, points.dtype))
    if known:
        _improve(best, slice(start, end), Neighbours(known.rows + start, known.cosines))
    fresh = [*_tiles(0, start), *_tiles(end, len(points))]
    tiles = [*fresh, *_tiles(start, end)]

    def compare(thresholds: Vectors, pair: tuple[slice, slice]) -> list[tuple[slice, Neighbours]]:
        first, second = pair
        cosines = points[first] @ points[second].T
        if first == second:
            np.fill_diagonal(cosines, -1)
            return [(first, _best(cosines, count, second.start))]
        return [
            (first, _above(cosines, thresholds[first], second.start)),
            (second, _above(cosines.T, thresholds[second], first.start)),
        ]

    for gap in range(len(tiles)):  # the neighbours so far set a threshold, which few cosines of the later tiles pass
        pairs = list(zip(fresh, tiles[gap:], strict=False))
        for results in on_all_cores(partial(compare, best.cosines[:, -1].copy()), pairs):
            for rows, others in results:
                _improve(best, rows, others)
    return best


def nearest_among(points: Vectors, count: int, among: Vectors) -> Neighbours:
    """For each point, the nearest rows of `among`."""

    def search(rows: slice) -> Neighbours:
        best = _best(points[rows] @ among[: _TILE + count].T, count, 0)
        for tile in _tiles(_TILE + count, len(among)):
            _improve(best, slice(None), _above(points[rows] @ among[tile].T, best.cosines[:, -1], tile.start))
        return best

    return Neighbours(*map(np.vstack, zip(*on_all_cores(search, _tiles(0, len(points))), strict=True)))


def _tiles(start: int, end: int) -> list[slice]:
    return [slice(first, min(first + _TILE, end)) for first in range(start, end, _TILE)]


def _best(cosines: Vectors, count: int, first: int) -> Neighbours:
    """Each row's `count` highest cosines, where the columns are the points from `first` on."""
    columns = highest(cosines, count)
    return Neighbours(first + columns, np.take_along_axis(cosines, columns, 1))


def _above(cosines: Vectors, thresholds: Vectors, first: int) -> Neighbours:
    """Each row's cosines above its threshold, unsorted and padded. This is several times faster than `_best`."""
    passes = cosines > thresholds[:, None]
    order: Literal["C", "F"] = "F" if np.isfortran(passes) else "C"  # as it lies in memory
    rows, columns = np.unravel_index(np.flatnonzero(passes.ravel(order)), passes.shape, order)
    by_row, sizes = np.argsort(rows.astype(np.int16), kind="stable"), np.bincount(rows, minlength=len(thresholds))
    rows, columns, shape = rows[by_row], columns[by_row], (len(thresholds), sizes.max())
    above = Neighbours(np.zeros(shape, np.intp), np.full(shape, -np.inf, cosines.dtype))
    places = rows, np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows]
    above.rows[places], above.cosines[places] = first + columns, cosines[rows, columns]
    return above


def _improve(neighbours: Neighbours, rows: slice, others: Neighbours) -> None:
    """Merge `others` into the neighbours of these rows, in place, and keep the nearest."""
    numbers, cosines = (
        np.hstack([neighbours.rows[rows], others.rows]),
        np.hstack([neighbours.cosines[rows], others.cosines]),
    )
    best = np.arange(len(numbers))[:, None], highest(cosines, neighbours.rows.shape[1])
    neighbours.rows[rows], neighbours.cosines[rows] = numbers[best], cosines[best]
