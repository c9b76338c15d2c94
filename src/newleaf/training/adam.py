"""Adam, in single precision and in place."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from newleaf.model.tagger_network import Floats

_MEMORY, _SQUARES_MEMORY = np.float32(0.9), np.float32(0.98)  # beta 1 and beta 2
_TINY = np.float32(1e-7)


class Adam:
    def __init__(self) -> None:
        self._moments, self._steps = dict[str, tuple[Floats, Floats]](), Counter[str]()

    def step(
        self, name: str, gradient: Floats, size: float, rows: NDArray[np.intp] | None = None, height: int = 0
    ) -> Floats:
        """The update to subtract from the named weights. It overwrites `gradient`.

        For a table with `height` rows, the gradient may have only the given `rows`.
        """
        if name not in self._moments:
            shape = gradient.shape if rows is None else (height, gradient.shape[1])
            self._moments[name] = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self._steps[name] += 1
        means, squares = (moment if rows is None else moment[rows] for moment in self._moments[name])
        gradient += _TINY**2  # or the moments of an unused weight would fade into subnormal numbers, which are slow
        means *= _MEMORY
        means += gradient
        squares *= _SQUARES_MEMORY
        squares += np.square(gradient, out=gradient)
        if rows is not None:
            self._moments[name][0][rows], self._moments[name][1][rows] = means, squares
        # The moments are kept as sums rather than means, so the bias correction also rescales them.
        mean_scale, square_scale = ((1 - m) / (1 - m ** self._steps[name]) for m in (_MEMORY, _SQUARES_MEMORY))
        move = np.sqrt(squares, out=gradient)
        move += 100 * _TINY
        np.divide(means, move, out=move)
        move *= np.float32(size * mean_scale / square_scale**0.5)
        return move
