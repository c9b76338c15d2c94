"""A linear map, learnt on the known classes, under which an input's neighbours are of its own class."""

import numpy as np

from newleaf.vectors import Rows, Vectors

_STEPS, _RATE, _PENALTY, _TEMPERATURE = 25, 0.003, 0.02, 0.1
_CLASSES, _ROWS = 100, 10  # in each step
# The steps grow from none to all between these numbers of examples. On fewer, the map would learn the examples
# themselves, and part them from traffic.
_FEWEST, _PLENTY = 1000, 4000


def learn_projection(vectors: Vectors, by_class: list[Rows]) -> Vectors:
    """Learn the map by Adam on a supervised contrastive loss, with a penalty that holds it near the identity."""
    random, identity = np.random.default_rng(0), np.eye(vectors.shape[1], dtype=np.float32)
    change, mean, square = np.zeros((3, *identity.shape), np.float32)
    usable = [rows for rows in by_class if len(rows) > 1]
    plenty = np.interp(sum(map(len, usable)), [_FEWEST, _PLENTY], [0, 1]) * (len(usable) > 1)
    for step in range(1, round(_STEPS * plenty) + 1):
        each = max(_ROWS, _CLASSES * _ROWS // len(usable))
        drawn = [random.permutation(usable[number])[:each] for number in random.permutation(len(usable))[:_CLASSES]]
        classes = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
        gradient = _gradient(vectors[np.concatenate(drawn)], classes, identity + change) + 2 * _PENALTY * change
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        change -= _RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return identity + change


def _gradient(batch: Vectors, classes: Rows, projection: Vectors) -> Vectors:
    mapped = batch @ projection
    lengths = np.maximum(np.linalg.norm(mapped, axis=1, keepdims=True), 1e-9)
    points, same = mapped / lengths, (classes[:, None] == classes).astype(np.float32)
    weights = np.exp((points @ points.T - 1) / _TEMPERATURE)
    np.fill_diagonal(weights, 0)
    np.fill_diagonal(same, 0)
    errors = (weights * (same.sum(1) / weights.sum(1))[:, None] - same) / (same.sum() * _TEMPERATURE)
    along = (errors + errors.T) @ points
    return batch.T @ ((along - points * (points * along).sum(1, keepdims=True)) / lengths)
