"""A linear-chain CRF over BIO tags. Tag 0 is O; slot type k has B at 2k + 1 and I at 2k + 2."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class TaggedSpan(NamedTuple):
    slot_type: int
    first: int
    last: int
    probability: float  # that exactly these words are one slot of this type


@cache
def legal_moves(tags: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which tags may come first, and which may follow which: an I only continues its own type."""
    tag = np.arange(tags)
    opens = (tag == 0) | (tag % 2 == 1)
    slot_type = (tag - 1) // 2
    return opens, opens[None, :] | (slot_type[:, None] == slot_type[None, :])


def decode(emissions: NDArray[np.floating], transitions: NDArray[np.floating]) -> list[list[TaggedSpan]]:
    """The spans on the best legal path of each row of `emissions` (texts, words, tags)."""
    opens, (scores, moves) = legal_moves(len(transitions))[0], _legal_only(emissions, transitions)
    before, after = _forward_backward(scores, moves)
    decoded = []
    for row, path in enumerate(_best_paths(scores, moves).tolist()):
        total = np.logaddexp.reduce(before[row, -1])
        spans = []
        for slot_type, first, last in spans_of(path):
            score = before[row, first, path[first]]
            score += sum(moves[path[i - 1], path[i]] + scores[row, i, path[i]] for i in range(first + 1, last + 1))
            if last + 1 < len(path):
                onward = moves[path[last]] + scores[row, last + 1] + after[row, last + 1]
                score += np.logaddexp.reduce(onward[opens])
            spans.append(TaggedSpan(slot_type, first, last, float(np.exp(min(0.0, score - total)))))
        decoded.append(spans)
    return decoded


def expectations(
    emissions: NDArray[np.floating], transitions: NDArray[np.floating]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each tag's probability at each word, and how often each move is expected in all the texts."""
    scores, moves = _legal_only(emissions, transitions)
    before, after = _forward_backward(scores, moves)
    peaks = before.max(2, keepdims=True)
    totals = np.log(np.exp(before[:, -1:] - peaks[:, -1:]).sum(2, keepdims=True)) + peaks[:, -1:]
    leaving, arriving = np.exp(before - peaks)[:, :-1], np.exp((scores + after)[:, 1:] + peaks[:, :-1] - totals)
    tags = len(moves)
    return np.exp(before + after - totals), leaving.reshape(-1, tags).T @ arriving.reshape(-1, tags) * np.exp(moves)


def _legal_only(
    emissions: NDArray[np.floating], transitions: NDArray[np.floating]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    opens, follows = legal_moves(len(transitions))
    scores = emissions.astype(np.float64)
    scores[:, 0, ~opens] = -np.inf
    return scores, np.where(follows, transitions.astype(np.float64), -np.inf)


def spans_of(path: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    for first, tag in enumerate(path):
        if tag % 2 == 1:
            last = first
            while last + 1 < len(path) and path[last + 1] == tag + 1:
                last += 1
            yield tag // 2, first, last


def _best_paths(scores: NDArray[np.float64], moves: NDArray[np.float64]) -> NDArray[np.intp]:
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


def _forward_backward(
    scores: NDArray[np.float64], moves: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Log sums over the paths up to and including each tag, and over those after it."""
    weights = np.exp(moves)
    before, after = scores.copy(), np.zeros_like(scores)
    for word in range(1, scores.shape[1]):
        before[:, word] += _log_product(before[:, word - 1], weights)
        after[:, -word - 1] = _log_product(after[:, -word] + scores[:, -word], weights.T)
    return before, after


def _log_product(logs: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    peak = logs.max(1, keepdims=True)
    return np.log(np.maximum(np.exp(logs - peak) @ weights, 1e-300)) + peak
