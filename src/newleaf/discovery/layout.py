"""Lay vectors out in the plane so that neighbours stay neighbours: exact t-SNE, for about a thousand points."""

import numpy as np

from newleaf.vectors import Vectors

_PERPLEXITY = 15
_STEPS, _EARLY_STEPS = 300, 80


def lay_out(vectors: Vectors) -> Vectors:
    """A point in the unit square for each vector."""
    count = len(vectors)
    if count < 3:
        return np.array([[0.3, 0.5], [0.7, 0.5]][:count], np.float32)
    attraction = _affinities(vectors)
    centred = vectors - vectors.mean(0)
    points = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, [-1, -2]]
    points *= 0.01 / max(float(points.std()), 1e-9)
    velocity, ones = np.zeros_like(points), np.ones(count, np.float32)
    nearness, product = np.empty((2, count, count), np.float32)
    for step in range(_STEPS):
        exaggeration, momentum = (8, 0.5) if step < _EARLY_STEPS else (1.5, 0.8)
        squares = (points**2).sum(1)
        # One product gives one more than each squared distance.
        np.matmul(np.column_stack([-2 * points, squares + 1, ones]), np.vstack([points.T, ones, squares]), out=nearness)
        np.divide(1, np.maximum(1, nearness, out=nearness), out=nearness)
        np.fill_diagonal(nearness, 0)
        with_ones = np.column_stack([points, ones])
        pull = exaggeration * (np.multiply(attraction, nearness, out=product) @ with_ones)
        pull -= np.square(nearness, out=product) @ with_ones / (nearness @ ones).sum()
        velocity = momentum * velocity + count / exaggeration * (pull[:, :2] - pull[:, 2:] * points)
        points = points + velocity
    return (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)


def _affinities(vectors: Vectors) -> Vectors:
    """t-SNE's affinities between the vectors. Each row's sharpness is bisected until it has the perplexity."""
    distances = 1 - vectors @ vectors.T
    np.fill_diagonal(distances, 1e4)
    distances -= distances.min(1, keepdims=True)
    entropy = np.log(min(_PERPLEXITY, len(vectors) / 3))
    sharpness = np.full((len(vectors), 1), 30, np.float32)
    for halving in range(10):
        weights = np.exp(-sharpness * distances)
        total = weights.sum(1, keepdims=True)
        weights /= total
        too_wide = np.log(total) + sharpness * (weights * distances).sum(1, keepdims=True) > entropy
        sharpness *= np.where(too_wide, 4, 0.25).astype(np.float32) ** 0.5**halving
    return (weights + weights.T) / (2 * len(vectors))
