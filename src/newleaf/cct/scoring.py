"""Score classes that were found without labels."""

import statistics
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def match_classes(found: ArrayLike, truth: ArrayLike, free: Collection[int]) -> dict[int, int]:
    """Pair found classes with the `free` true ones, one to one, so that the most inputs agree.

    Negative numbers in `found` are no class. A class that shares no input with its partner stays unpaired.
    """
    found, truth = (np.asarray(part.cpu() if isinstance(part, Tensor) else part) for part in (found, truth))
    rows, columns = np.unique(found[found >= 0]).tolist(), sorted(free)
    shared = np.array([[np.sum((found == row) & (truth == column)) for column in columns] for row in rows])
    pairs = zip(*linear_sum_assignment(shared.reshape(len(rows), len(columns)), maximize=True), strict=True)
    return {rows[row]: columns[column] for row, column in pairs if shared[row, column]}


def ila(accuracies: Iterable[float]) -> float:
    """Eq. 8, the incremental learning accuracy: the mean of the accuracies after rounds 1 to l."""
    return statistics.fmean(accuracies)
