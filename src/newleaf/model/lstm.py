"""A bidirectional LSTM and its gradients. Arrays are (words, directions, texts, width), each in its reading order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Steps(NamedTuple):
    gates: Floats  # input, forget, candidate and output, side by side
    cells: Floats  # these two begin with the zeros before the first word
    states: Floats

    @property
    def outputs(self) -> Floats:
        return _by_text(self.states[1:])


def run(fed: Floats, recurrent: Floats) -> Steps:
    """Run the LSTM. `fed` is (texts, words, both directions' gates), and `recurrent` is (directions, width, gates)."""
    gates, width = _by_step(fed), recurrent.shape[1]
    cells, states = np.zeros((2, len(gates) + 1, *gates.shape[1:3], width), np.float32)
    # A sigmoid is a tanh of half the value, halved and raised, so one call serves all four gates.
    scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), width)
    for word, at_word in enumerate(gates):
        if word:
            at_word += states[word] @ recurrent
        np.add(np.tanh(at_word * scale) * scale, 1 - scale, out=at_word)
        input_gate, forget, candidate, output_gate = _split_gates(at_word)
        np.add(forget * cells[word], input_gate * candidate, out=cells[word + 1])
        np.multiply(output_gate, np.tanh(cells[word + 1]), out=states[word + 1])
    return Steps(gates, cells, states)


def gradients(steps: Steps, recurrent: Floats, of_outputs: Floats) -> tuple[Floats, Floats]:
    """Backpropagate the gradient `of_outputs`. Returns the gradients of `fed` and of the recurrent weights."""
    (input_gate, forget, candidate, output_gate), squashed = _split_gates(steps.gates), np.tanh(steps.cells[1:])
    slopes = [
        candidate * input_gate * (1 - input_gate),
        steps.cells[:-1] * forget * (1 - forget),
        input_gate * (1 - candidate**2),
    ]
    gates = np.stack([*slopes, squashed * output_gate * (1 - output_gate)], axis=3)
    states, to_cell = _by_step(of_outputs), output_gate * (1 - squashed**2)
    back = recurrent.transpose(0, 2, 1).copy()
    flat, cell = gates.reshape(steps.gates.shape), np.zeros_like(states[0])
    for word in reversed(range(len(gates))):
        cell += states[word] * to_cell[word]
        gates[word, :, :, :3] *= cell[:, :, None]
        gates[word, :, :, 3] *= states[word]
        if word:
            states[word - 1] += flat[word] @ back
            cell *= forget[word]
    before, after = (a.transpose(1, 0, 2, 3).reshape(2, -1, a.shape[3]) for a in (steps.states[:-1], flat))
    return _by_text(flat), before.transpose(0, 2, 1) @ after


def _split_gates(gates: Floats) -> list[Floats]:
    width = gates.shape[-1] // 4
    return [gates[..., start : start + width] for start in range(0, 4 * width, width)]


def _by_step(both: Floats) -> Floats:
    """From (texts, words, both directions) to (words, directions, texts, width), with the second direction reversed."""
    by_word, width = both.transpose(1, 0, 2), both.shape[2] // 2
    steps = np.empty((len(by_word), 2, len(both), width), both.dtype)
    steps[:, 0], steps[:, 1] = by_word[:, :, :width], by_word[::-1, :, width:]
    return steps


def _by_text(steps: Floats) -> Floats:
    """The inverse of `_by_step`."""
    return np.concatenate([steps[:, 0].transpose(1, 0, 2), steps[::-1, 1].transpose(1, 0, 2)], axis=2)
