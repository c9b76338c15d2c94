"""The novelty head: how familiar an input is, from its logits and its nearest examples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_NEIGHBOUR_WEIGHTS = np.array([1, 2, 4], np.float32)  # the nearest comes last
_RIVALS_WEIGHT, _TIGHTNESS_WEIGHT = 2.0, 0.5
_CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Familiarity:
    known: NDArray[np.float32]  # embeddings of the examples that have a class
    outside: NDArray[np.float32]  # and of the null-labelled ones
    similarity_weight: float  # logits for each unit of cosine similarity
    tightness: NDArray[np.float32]  # how much more alike each class's examples are than a typical class's

    def score(self, embeddings: NDArray[np.float32], logits: NDArray[np.float32]) -> NDArray[np.float64]:
        own, similarity = logits[:, : len(self.tightness)], _nearest(embeddings, self.known)
        top = own.max(1)
        # A blend of several classes lifts many logits at once, where a true member lifts one.
        rivals = np.partition(own, -1, axis=1)[:, :-1].std(1) if own.shape[1] > 1 else 0
        score = top - _RIVALS_WEIGHT * rivals
        if len(self.outside):
            score = score - np.logaddexp(0, logits[:, -1] - top)
            similarity -= np.maximum(0, _nearest(embeddings, self.outside) - similarity)
        return score + self.similarity_weight * (similarity - _TIGHTNESS_WEIGHT * self.tightness[own.argmax(1)])


def _nearest(embeddings: NDArray[np.float32], references: NDArray[np.float32]) -> NDArray[np.float64]:
    weights = _NEIGHBOUR_WEIGHTS[-len(references) :]
    similarity = np.zeros(len(embeddings))
    step = max(1, _CELLS_AT_ONCE // len(references))
    for start in range(0, len(embeddings), step):
        cosines = embeddings[start : start + step] @ references.T
        rows = np.arange(len(cosines))
        for weight in weights[::-1] / weights.sum():  # three passes of argmax beat one partition
            best = cosines.argmax(1)
            similarity[start : start + step] += weight * cosines[rows, best]
            cosines[rows, best] = -np.inf
    return similarity
