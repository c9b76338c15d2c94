"""Softmax regression over dense and sparse columns.

The work is cut into fixed parts for the cores, so that their number does not change the result.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.encoders.ngrams import Part, row_parts
from newleaf.parallel import on_all_cores
from newleaf.training.lbfgs import minimise
from newleaf.vectors import Rows

Floats = NDArray[np.float32]
_PENALTY = 0.1  # L2
_COLUMNS_AT_ONCE = 256


@dataclass(frozen=True)
class Regression:
    """A row for each example. Weights have a row for each dense column and then for each sparse one."""

    dense: Floats
    sparse: csr_array
    truth: Rows  # the column of each row's class, or -1 if that is one of the others
    importance: Floats
    others: Floats  # each row's `masses` of the classes that are not being fitted
    scale: float = 1.0  # sparse columns count as this much larger, so their weights are penalised less
    offsets: Floats | None = None  # the logits from n-grams that are not being fitted

    def take(self, rows: Rows) -> "Regression":
        dense, sparse, truth = self.dense[rows], self.sparse[rows], self.truth[rows]
        return Regression(dense, sparse, truth, self.importance[rows], self.others[rows], self.scale)

    def own_logits(self, weights: Floats) -> Floats:
        """Each row's logit for its own class."""
        split = self.dense.shape[1]
        by_class = np.ascontiguousarray(weights[:split].T)

        def of_part(part: Part) -> Floats:
            truth, sparse = self.truth[part[0]], part[1]
            cells = sparse.indices * np.intp(weights.shape[1])
            cells += np.repeat(truth, np.diff(sparse.indptr))
            terms = csr_array((weights[split:].take(cells) * sparse.data, sparse.indices, sparse.indptr), sparse.shape)
            return np.vecdot(self.dense[part[0]], by_class[truth]) + terms.sum(1)

        return np.concatenate(list(on_all_cores(of_part, self._parts)))

    def logits(self, weights: Floats, rows: Rows | slice, sparse: csr_array | None = None) -> Floats:
        """The logits of these rows. `sparse` is the same rows of the sparse matrix, if they are at hand."""
        split = self.dense.shape[1]
        logits = (self.sparse[rows] if sparse is None else sparse) @ weights[split:]
        logits += self.dense[rows] @ weights[:split]
        return logits if self.offsets is None else logits + self.offsets[rows]

    def masses(self, weights: Floats, columns: Rows) -> Floats:
        """For each row, the logarithm of the sum of these classes' exponentiated logits."""
        if weights.shape[1] <= min(2 * len(columns), _COLUMNS_AT_ONCE):  # picking the weights out would cost more
            return np.concatenate([log_sum(self.logits(weights, *part)[:, columns]) for part in self._parts])
        masses = np.full(len(self.truth), -np.inf, np.float32)

        def add(some: Floats, part: Part) -> None:
            masses[part[0]] = np.logaddexp(masses[part[0]], log_sum(self.logits(some, *part)))

        for start in range(0, len(columns), _COLUMNS_AT_ONCE):
            list(on_all_cores(partial(add, weights.take(columns[start : start + _COLUMNS_AT_ONCE], 1)), self._parts))
        return masses

    def solve(self, weights: Floats, steps: int, tick: Callable[[float], None]) -> Floats:
        """The weights after at most `steps` steps of L-BFGS from these."""
        split, scale = self.dense.shape[1], np.float32(self.scale)
        start = weights.copy()
        start[split:] /= scale
        fitted = replace(self, sparse=self.sparse * scale, scale=1)._descend(start, steps, tick)
        fitted[split:] *= scale
        return fitted

    def _descend(self, weights: Floats, steps: int, tick: Callable[[float], None]) -> Floats:
        split, transposed = self.dense.shape[1], row_parts(self.sparse.T.tocsr())
        errors, calls = np.empty((len(self.truth), weights.shape[1]), np.float32), 0

        def objective(point: Floats) -> tuple[float, Floats]:
            nonlocal calls
            tick(min(1.0, (calls := calls + 1) / steps))
            gradient, loss = _PENALTY * point, _PENALTY / 2 * float(np.vdot(point, point))
            for part_loss, part_gradient in on_all_cores(partial(self._forward, point, errors), self._parts):
                loss += part_loss
                gradient[:split] += part_gradient

            def backward(part: Part) -> None:
                gradient[split:][part[0]] += part[1] @ errors

            list(on_all_cores(backward, transposed))
            return loss, gradient

        return minimise(objective, weights, steps)

    def _forward(self, weights: Floats, errors: Floats, part: Part) -> tuple[float, Floats]:
        """Fills in the part's `errors`, and returns its loss and the gradient of the dense columns."""
        span, logits = part[0], self.logits(weights, *part)
        truth, importance, others = self.truth[span], self.importance[span], self.others[span]
        rows, peak = np.flatnonzero(truth >= 0), np.maximum(logits.max(1), others)
        shares = np.exp(logits - peak[:, None], out=errors[span])
        total = shares.sum(1) + np.exp(others - peak)
        # Where the class is another, measuring from the others' mass keeps the loss small, for precision.
        losses = np.log(total) + peak - np.where(truth >= 0, logits[np.arange(len(truth)), truth], others)
        shares *= (importance / total)[:, None]
        shares[rows, truth[rows]] -= importance[rows]
        return float(importance @ losses), self.dense[span].T @ shares

    @cached_property
    def _parts(self) -> list[Part]:
        return row_parts(self.sparse)


def log_sum(logits: Floats) -> Floats:
    peak = logits.max(1)
    return peak + np.log(np.exp(logits - peak[:, None]).sum(1))
