"""The novelty head: how familiar an input is, from its top logit and its nearest examples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_NEIGHBOUR_WEIGHTS = np.array([1, 2, 4], np.float32)  # the nearest comes last
_CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Familiarity:
    known: NDArray[np.float32]  # embeddings of the examples that have a class
    outside: NDArray[np.float32]  # and of the null-labelled ones
    similarity_weight: float  # logits for each unit of cosine similarity

    def score(self, embeddings: NDArray[np.float32], logits: NDArray[np.float32]) -> NDArray[np.float64]:
        similarity = _nearest(embeddings, self.known)
        if not len(self.outside):
            return logits.max(1) + self.similarity_weight * similarity
        top, none = logits[:, :-1].max(1), logits[:, -1]
        nearer_outside = np.maximum(0, _nearest(embeddings, self.outside) - similarity)
        return top - np.logaddexp(0, none - top) + self.similarity_weight * (similarity - nearer_outside)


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
