"""The slot tagger's network: a bidirectional LSTM, and a shortcut from each word's vector to its tags."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from newleaf.model import lstm

Floats = NDArray[np.float32]
Weights = Mapping[str, Floats]


class Activations(NamedTuple):
    """The output of each layer. Training needs them all, and tagging only the emissions."""

    spelt: Floats
    states: Floats
    steps: lstm.Steps
    hidden: Floats
    emissions: Floats


def forward(
    weights: Weights,
    vectors: Floats,
    traits: Floats,
    label_rows: NDArray[np.intp],
    drop: Callable[[str, Floats], Floats] = lambda name, values: values,
) -> Activations:
    """Run the network on texts of one length. `traits` are the words' rows of the table, and `drop` is dropout."""
    spelt = traits.sum(2)
    states = times(vectors, weights["tokens"]) + times(spelt, weights["spelling"]) + weights["labels"][label_rows, None]
    steps = lstm.run(
        times(states := drop("states", states), weights["feed"]) + weights["feed_bias"], weights["recurrent"]
    )
    hidden = drop("hidden", steps.outputs)
    emissions = times(hidden, weights["output"]) + times(vectors, weights["shortcut"]) + weights["bias"]
    return Activations(spelt, states, steps, hidden, emissions + weights["label_bias"][label_rows, None])


def times(inputs: Floats, weight: Floats) -> Floats:
    """`inputs @ weight`, as a single two-dimensional product."""
    return (inputs.reshape(-1, inputs.shape[-1]) @ weight).reshape(*inputs.shape[:-1], -1)
