"""Logistic regression on a few terms, with each weight drawn towards a prior belief."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from newleaf.training.lbfgs import minimise


def fit_logistic(
    terms: NDArray[np.float32],
    truth: NDArray[np.bool_],
    belief: Sequence[float],
    stiffness: Sequence[float],
    steps: int,
) -> NDArray[np.float32]:
    """A weight for each column of `terms`. The stiffer its belief, the more rows it takes to move it."""
    start, springs = np.array(belief, np.float32), np.array(stiffness, np.float32)

    def objective(weights: NDArray[np.float32]) -> tuple[float, NDArray[np.float32]]:
        odds, pull = terms @ weights, springs * (weights - start)
        softplus = np.logaddexp(0, odds)
        loss = (softplus - odds * truth).sum() + pull @ (weights - start) / 2
        return float(loss), terms.T @ (np.exp(odds - softplus) - truth) + pull

    return minimise(objective, start, steps)
