"""A linear-chain CRF over BIO tags. Tag 0 is O; slot type k has B at 2k + 1 and I at 2k + 2."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
# A tag's score counts as at most this far below its word's best, so that products of chances do not underflow.
_FAINTEST = -150.0


class TaggedSpan(NamedTuple):
    slot_type: int
    first: int
    last: int
    probability: float  # that exactly these words are one slot of this type


class _Passes(NamedTuple):
    """The results of the forward-backward algorithm.

    They are scaled at each word, so that a path's probability is the product of its chances and weights.
    """

    before: Doubles  # for each word and tag, the sum over the paths up to and including it
    after: Doubles  # and the sum over the paths after it
    chances: Doubles  # the exponentiated emissions
    weights: Doubles  # the exponentiated transitions, with 0 for an illegal move


@cache
def legal_moves(tags: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which tags may come first, and which may follow which: an I only continues its own type."""
    tag = np.arange(tags)
    opens = (tag == 0) | (tag % 2 == 1)
    slot_type = (tag - 1) // 2
    return opens, opens[None, :] | (slot_type[:, None] == slot_type[None, :])


def decode(emissions: NDArray[np.floating], transitions: NDArray[np.floating]) -> list[list[TaggedSpan]]:
    """The spans on the best legal path of each row of `emissions` (texts, words, tags)."""
    opens = legal_moves(len(transitions))[0]
    before, after, chances, weights = _forward_backward(emissions, transitions)
    # The likeliest tags are the best path if together they are likelier than all other paths. Mostly they are.
    paths, texts = (before * after).argmax(2), np.arange(len(emissions))[:, None]
    steps = chances[texts, np.arange(paths.shape[1]), paths]
    steps[:, 1:] *= weights[paths[:, :-1], paths[:, 1:]]
    if len(doubtful := np.flatnonzero(steps.prod(1) <= 0.5)):
        paths[doubtful] = _best_paths(*_legal_only(emissions[doubtful], transitions))
    decoded = []
    for row, path in enumerate(paths.tolist()):
        spans = []
        for slot_type, first, last in spans_of(path):
            mass = before[row, first, path[first]]
            for word in range(first + 1, last + 1):
                mass *= weights[path[word - 1], path[word]] * chances[row, word, path[word]]
            if last + 1 < len(path):
                mass *= (weights[path[last]] * chances[row, last + 1] * after[row, last + 1]) @ opens
            spans.append(TaggedSpan(slot_type, first, last, min(1.0, float(mass))))
        decoded.append(spans)
    return decoded


def expectations(emissions: NDArray[np.floating], transitions: NDArray[np.floating]) -> tuple[Doubles, Doubles]:
    """Each tag's probability at each word, and how often each move is expected in all the texts."""
    before, after, chances, weights = _forward_backward(emissions, transitions)
    leaving, arriving = before[:, :-1].reshape(-1, len(weights)), (chances * after)[:, 1:].reshape(-1, len(weights))
    return before * after, leaving.T @ arriving * weights


def _legal_only(emissions: NDArray[np.floating], transitions: NDArray[np.floating]) -> tuple[Doubles, Doubles]:
    """The emissions and transitions, with minus infinity for each illegal start or move."""
    opens, follows = legal_moves(len(transitions))
    scores = emissions.astype(np.float64)
    scores[:, 0, ~opens] = -np.inf
    return scores, np.where(follows, transitions.astype(np.float64), -np.inf)


def spans_of(path: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The slot type, first word and last word of each span in a path of tags."""
    for first, tag in enumerate(path):
        if tag % 2 == 1:
            last = first
            while last + 1 < len(path) and path[last + 1] == tag + 1:
                last += 1
            yield tag // 2, first, last


def _best_paths(scores: Doubles, moves: Doubles) -> NDArray[np.intp]:
    """The highest-scoring path of each text, by the Viterbi algorithm."""
    texts, words, _ = scores.shape
    arriving = np.ascontiguousarray(moves.T)
    best = scores.copy()
    for word in range(1, words):
        best[:, word] += (best[:, word - 1, None, :] + arriving).max(2)
    paths = np.zeros((texts, words), np.intp)
    paths[:, -1] = best[:, -1].argmax(1)
    for word in range(words - 1, 0, -1):
        paths[:, word - 1] = (best[:, word - 1] + arriving[paths[:, word]]).argmax(1)
    return paths


def _forward_backward(emissions: NDArray[np.floating], transitions: NDArray[np.floating]) -> _Passes:
    opens, follows = legal_moves(len(transitions))
    weights = np.exp(transitions, dtype=np.float64) * follows
    chances = np.exp(np.maximum(emissions - emissions.max(2, keepdims=True), _FAINTEST), dtype=np.float64)
    chances[:, 0] *= opens
    before, after = chances.copy(), np.ones_like(chances)
    for word in range(chances.shape[1]):
        if word:
            before[:, word] *= before[:, word - 1] @ weights
        total = before[:, word].sum(1, keepdims=True)
        before[:, word] /= total
        chances[:, word] /= total
    for word in range(chances.shape[1] - 1, 0, -1):
        after[:, word - 1] = (chances[:, word] * after[:, word]) @ weights.T
    return _Passes(before, after, chances, weights)
