"""Arithmetic on rows of embeddings."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Rows = NDArray[np.intp]


def unit(vectors: NDArray[np.floating]) -> Vectors:
    """Each row at unit length."""
    lengths = np.sqrt(np.square(vectors).sum(1, keepdims=True))
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)


def mean_cosine(vectors: Vectors) -> float:
    """The mean cosine over all pairs of different rows, which must have unit length."""
    total, count = vectors.sum(0, dtype=np.float64), len(vectors)
    return float(total @ total - np.square(vectors).sum()) / max(1, count * (count - 1))


def highest(scores: NDArray[np.float32], count: int) -> Rows:
    """The columns of each row's highest scores, the highest first."""
    count, rows = min(count, scores.shape[1]), np.arange(len(scores))[:, None]
    (top := scores.argpartition(-count)[:, -count:]).sort()
    return top[rows, (-scores[rows, top]).argsort(kind="stable")]


def rows_by_number(numbers: Rows, count: int) -> list[Rows]:
    """For each number from 0 up to `count`, the rows that have it, in order."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.searchsorted(numbers[order], np.arange(count + 1)))[1:-1]
