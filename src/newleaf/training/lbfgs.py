"""L-BFGS in single precision. SciPy's needs several times the memory and time at millions of weights."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Point = NDArray[np.float32]
_MEMORY = 6  # moves in the history
_SETTLED = 1e-5  # it stops once a step lowers the value by less than this share
_FLAT = 1e-15  # the least curvature of a move that is kept; below it, a squared change can round to nothing


def minimise(objective: Callable[[Point], tuple[float, Point]], point: Point, steps: int) -> Point:
    """Descend a convex `objective`, which returns its value and gradient, for at most `steps` steps."""
    value, gradient = objective(point)
    history = _History(gradient, min(_MEMORY, steps))
    for step in range(steps):
        move = history.direction()
        for _ in range(10):  # a backtracking line search, with Armijo's condition
            trial = point + move
            trial_value, trial_gradient = objective(trial)
            if trial_value < value + 1e-4 * (slope := float(np.vdot(gradient, move))):
                break
            move *= 0.3
        else:
            break
        settled = value - trial_value <= _SETTLED * abs(value)
        point, value, gradient = trial, trial_value, trial_gradient
        if settled or step == steps - 1:
            break
        history.add(move, slope, gradient)
    return point


class _History:
    """The last moves, each with the change of gradient that it made.

    A direction is a sum of these and the gradient, with shares that follow from their inner products. So a step takes
    two products with one matrix, where the usual recursion would pass over memory twice as often.
    """

    def __init__(self, gradient: Point, size: int) -> None:
        self.gradient, self.size, self.order = gradient, size, list[int]()  # the rows of the moves, oldest first
        self.vectors = np.empty((2 * size, gradient.size), np.float32)  # each move, and in the next row its change
        self.with_gradient, self.with_change = np.zeros(2 * size), np.zeros((2 * size, 2 * size))  # by row

    def direction(self) -> Point:
        if not self.order:
            return -self.gradient / max(float(np.linalg.norm(self.gradient)), 1.0)
        products, shares, firsts = self.with_change, np.zeros(2 * self.size), {}
        for row in reversed(self.order):
            firsts[row] = (products[row] @ shares - self.with_gradient[row]) / products[row, row + 1]
            shares[row + 1] = -firsts[row]
        last = self.order[-1]
        shares *= (scale := products[last, last + 1] / products[last + 1, last + 1])
        for row in self.order:
            along = products[:, row + 1] @ shares - scale * self.with_gradient[row + 1]
            shares[row] = firsts[row] - along / products[row, row + 1]
        used = 2 * len(self.order)
        direction = ((shares[:used] / -scale).astype(np.float32) @ self.vectors[:used]).reshape(self.gradient.shape)
        direction += self.gradient
        direction *= np.float32(-scale)
        return direction

    def add(self, move: Point, slope: float, gradient: Point) -> None:
        """`slope` is the move's product with the gradient before it, and `gradient` the one after."""
        earlier, self.gradient, before = self.gradient, gradient, self.with_gradient
        curvature = float(np.vdot(move, gradient)) - slope
        if is_kept := curvature > _FLAT:
            self.order.append(row := self.order.pop(0) if len(self.order) == self.size else 2 * len(self.order))
            self.vectors[row] = move.ravel()
            change = np.subtract(gradient.ravel(), earlier.ravel(), out=self.vectors[row + 1])
        used, self.with_gradient = 2 * len(self.order), np.zeros(2 * self.size)
        self.with_gradient[:used] = self.vectors[:used] @ gradient.ravel()
        if is_kept:
            products = self.with_gradient - before
            products[row : row + 2] = curvature, max(float(change @ change), _FLAT)
            self.with_change[:, row + 1] = products
            self.with_change[row + 1, 1::2] = products[1::2]
