"""Leo and Kalita's rule for unknowns. The product offers it, and `newleaf.cct` is built on it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from newleaf.errors import NewleafError


@dataclass(frozen=True)
class ConfidenceRule:
    accuracy: float  # of the first model on examples that it did not train on, from 0 to 1
    increment: int = 1  # new classes in a round
    round: int = 1
    constant: float = 10
    bias: float = 0

    def __post_init__(self) -> None:
        if not 0 < self.accuracy <= 1:
            raise NewleafError(f"The accuracy is {self.accuracy}, and must be a fraction: above 0, and at most 1.")

    @property
    def threshold(self) -> float:
        """Eq. 7: how many times the mean of the other probabilities the highest must exceed."""
        return (self.increment * self.round + self.constant) / self.accuracy + self.bias

    def next_round(self) -> "ConfidenceRule":
        return replace(self, round=self.round + 1)

    def least_confidence(self, classes: int) -> float:
        """Algorithm 2 on a primed network comes to this: an input is known if its confidence is higher."""
        return self.threshold / (self.threshold + classes)

    def catches(self, probabilities: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Algorithm 2, for rows with a column for each class and for any priming node."""
        highest = probabilities.max(1)
        return highest <= self.threshold * (probabilities.sum(1) - highest) / (probabilities.shape[1] - 1)
