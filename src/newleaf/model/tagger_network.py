"""The slot tagger's network: two convolutions over the words, and a shortcut from each word's vector to its tags."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Weights = Mapping[str, Floats]
NEAR, FAR = 1, 2  # how many words apart each convolution looks


class Activations(NamedTuple):
    """Each is (texts, words, width). Training needs all, and tagging only the emissions."""

    spelt: Floats
    near_input: Floats
    near: Floats
    far_input: Floats
    far: Floats
    hidden: Floats
    emissions: Floats


def forward(
    weights: Weights,
    vectors: Floats,
    traits: Floats,
    label_rows: NDArray[np.intp],
    drop: Callable[[str, Floats], Floats] = lambda name, values: values,
) -> Activations:
    """For texts of one length. `traits` are the words' rows of the table, and `drop` is training's dropout."""
    spelt = traits.sum(2)
    states = times(vectors, weights["tokens"]) + times(spelt, weights["spelling"]) + weights["labels"][label_rows, None]
    near_input = windows(drop("states", states), NEAR)
    near = np.maximum(times(near_input, weights["near"]) + weights["near_bias"], 0)
    far = np.maximum(times(far_input := windows(near, FAR), weights["far"]) + weights["far_bias"], 0)
    hidden = drop("hidden", near + far)
    emissions = times(hidden, weights["output"]) + times(vectors, weights["shortcut"]) + weights["bias"]
    return Activations(
        spelt, near_input, near, far_input, far, hidden, emissions + weights["label_bias"][label_rows, None]
    )


def windows(states: Floats, apart: int) -> Floats:
    """Each word's state, between those of the words so far before and after it."""
    texts, words, width = states.shape
    joined = np.zeros((texts, words, 3, width), np.float32)
    joined[:, apart:, 0], joined[:, :, 1], joined[:, :-apart, 2] = states[:, :-apart], states, states[:, apart:]
    return joined.reshape(texts, words, 3 * width)


def times(inputs: Floats, weight: Floats) -> Floats:
    return (inputs.reshape(-1, inputs.shape[-1]) @ weight).reshape(*inputs.shape[:-1], -1)
