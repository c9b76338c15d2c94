"""L-BFGS in single precision. SciPy's needs several times the memory and time at millions of weights."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import saxpy

Point = NDArray[np.float32]
_MEMORY = 6
_SETTLED = 1e-5
_FLAT = 1e-15  # below it, the square of a change can round to nothing


def minimise(objective: Callable[[Point], tuple[float, Point]], point: Point, steps: int) -> Point:
    """Descend a convex `objective`, which returns its value and gradient, for at most `steps` steps."""
    value, gradient = objective(point)
    history: deque[tuple[Point, Point, float]] = deque(maxlen=_MEMORY)
    for _ in range(steps):
        move = _direction(gradient, history)
        for _ in range(10):
            trial = point + move
            trial_value, trial_gradient = objective(trial)
            if trial_value < value + 1e-4 * np.vdot(gradient, move):
                break
            move *= 0.3
        else:
            break
        change = trial_gradient - gradient
        if (curvature := float(np.vdot(move, change))) > _FLAT:
            history.append((move, change, curvature))
        settled = value - trial_value <= _SETTLED * abs(value)
        point, value, gradient = trial, trial_value, trial_gradient
        if settled:
            break
    return point


def _direction(gradient: Point, history: deque[tuple[Point, Point, float]]) -> Point:
    if not history:
        return -gradient / max(float(np.linalg.norm(gradient)), 1.0)
    direction = np.negative(gradient, dtype=np.float32, order="C")
    shares = []
    for move, change, curvature in reversed(history):
        shares.append(np.vdot(move, direction) / curvature)
        _add(direction, -shares[-1], change)
    _, change, curvature = history[-1]
    direction *= curvature / np.vdot(change, change)
    for (move, change, curvature), share in zip(history, reversed(shares), strict=True):
        _add(direction, share - np.vdot(change, direction) / curvature, move)
    return direction


def _add(total: Point, factor: float, other: Point) -> None:
    """In place, and in one pass over memory."""
    saxpy(other.ravel(), total.ravel(), a=factor)
