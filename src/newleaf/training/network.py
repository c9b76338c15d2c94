"""Train the slot tagger's network, by gradients that are written out here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.model import crf, lstm
from newleaf.model.classifier import softmax
from newleaf.model.slots import SlotType
from newleaf.model.tagger_network import Floats, Weights, forward, times
from newleaf.model.word_features import TABLE_ROWS
from newleaf.training.adam import Adam

_WIDTH, _STATE, _SPELLING_WIDTH = 128, 96, 32
_UNLIKELY = -4.0  # where a new tag's bias starts, so that a widened tagger first answers as it did
_DROPPED = {"label": 0.15, "vectors": 0.3, "words": 0.1, "traits": 0.5, "states": 0.2, "hidden": 0.2}  # dropout rates
# Factors on the learning rate. A row of a table is seldom updated, so it takes larger steps.
_STEPS = {"table": 4.0, "labels": 4.0, "label_bias": 2.0, "transitions": 3.0, "shortcut": 0.5}
_BY_TAG = "output", "shortcut", "bias", "label_bias"  # the weights with a column for each tag


class Batch(NamedTuple):
    """Texts with the same number of words."""

    vectors: NDArray[np.float16]
    traits: NDArray[np.intp]
    label_rows: NDArray[np.intp]
    tags: NDArray[np.int64]
    replayed: NDArray[np.bool_]


class Sizes(NamedTuple):
    vector: int
    labels: int
    types: Sequence[SlotType]


class Learner:
    """A network in training. `hold` weighs distillation from `start` on the replayed texts."""

    def __init__(self, sizes: Sizes, start: Weights | None, hold: float, dropout: float, seed: int) -> None:
        self._dropout = dropout
        self._random, self._parts, self._adam = np.random.default_rng(seed), _parts_of_tags(sizes.types), Adam()
        self.weights, self._hold = _first_weights(sizes, start, self._random), hold
        self._teacher = {name: array.copy() for name, array in self.weights.items()} if hold else {}

    def step(self, batch: Batch, rate: float) -> Floats:
        """Learn from a batch. Returns how many tags of each text the network was expected to get wrong."""
        weights, parts, adam = self.weights, self._parts, self._adam
        drop = Dropout(self._random, self._dropout)
        by_name, rows, errors = gradients(weights, batch, drop, self._teacher, self._hold)
        for name, gradient in by_name.items():
            size = rate * _STEPS.get(name, 1.0)
            if name == "table":
                weights[name][rows] -= adam.step(name, gradient, size, rows, TABLE_ROWS)
            elif name == "transitions":
                weights[name] -= parts.T @ adam.step(name, parts @ gradient @ parts.T, size) @ parts
            elif name in _BY_TAG:
                weights[name] -= adam.step(name, gradient @ parts.T, size) @ parts
            else:
                weights[name] -= adam.step(name, gradient, size)
        return errors


class Dropout:
    """Dropout that keeps its masks for the backward pass. `strength` scales the usual rates."""

    def __init__(self, random: np.random.Generator, strength: float = 1.0) -> None:
        self.random, self.strength, self.masks = random, strength, dict[str, Floats]()

    def __call__(self, name: str, values: Floats) -> Floats:
        """Drop the same columns from all the words of a text."""
        return values * self.mask(name, len(values), 1, values.shape[2])

    def mask(self, name: str, *shape: int) -> Floats:
        kept = self.random.random(shape, np.float32) >= (share := self.strength * _DROPPED[name])
        return self.masks.setdefault(name, kept.astype(np.float32) * np.float32(1 / (1 - share)))


def gradients(
    weights: Weights, batch: Batch, drop: Dropout, teacher: Weights, hold: float
) -> tuple[dict[str, Floats], NDArray[np.intp], Floats]:
    """The gradients of minus the log probability of the tags, by the name of the weights.

    It also returns the rows of the table that its gradient is for, and each text's expected number of wrong tags.
    """
    (texts, words, traits), whole = batch.traits.shape, batch.vectors.astype(np.float32)
    # With no class, a class that has no marked examples still gets the slots that others have.
    label_rows = batch.label_rows * (drop.mask("label", texts) > 0)
    vectors = drop("vectors", whole) * drop.mask("words", texts, words, 1)
    kept = drop.mask("traits", texts, words, traits, 1)
    activations = forward(weights, vectors, weights["table"][batch.traits] * kept, label_rows, drop)

    chances, moves = crf.expectations(activations.emissions, weights["transitions"])
    chances[np.arange(texts)[:, None], np.arange(words), batch.tags] -= 1
    errors = np.abs(chances).sum((1, 2), np.float32) / 2
    np.subtract.at(moves, (batch.tags[:, :-1], batch.tags[:, 1:]), 1)
    if hold and (old := batch.replayed).any():
        before = forward(teacher, whole[old], teacher["table"][batch.traits[old]], batch.label_rows[old]).emissions
        chances[old] += hold / 2 * (softmax(activations.emissions[old] / 2) - softmax(before / 2))
    emissions = np.where(np.abs(chances) > 1e-10, chances, 0).astype(np.float32)  # subnormal numbers are very slow

    hidden = times(emissions, weights["output"].T) * drop.masks["hidden"]
    fed, recurrent = lstm.gradients(activations.steps, weights["recurrent"], hidden)
    states = times(fed, weights["feed"].T) * drop.masks["states"]
    of_labels = (np.arange(len(weights["labels"]))[:, None] == label_rows).astype(np.float32)
    rows, places = np.unique(batch.traits.ravel(), return_inverse=True)
    uses = csr_array((kept.ravel(), places, np.arange(0, kept.size + 1, traits)), (texts * words, len(rows)))
    return (
        {
            "transitions": moves.astype(np.float32),
            "output": _outer(activations.hidden, emissions),
            "shortcut": _outer(vectors, emissions),
            "bias": emissions.sum((0, 1)),
            "label_bias": of_labels @ emissions.sum(1),
            "recurrent": recurrent,
            "feed": _outer(activations.states, fed),
            "feed_bias": fed.sum((0, 1)),
            "tokens": _outer(vectors, states),
            "spelling": _outer(activations.spelt, states),
            "labels": of_labels @ states.sum(1),
            "table": uses.T @ times(states, weights["spelling"].T).reshape(texts * words, -1),
        },
        rows,
        errors,
    )


def _outer(inputs: Floats, outputs: Floats) -> Floats:
    return inputs.reshape(-1, inputs.shape[2]).T @ outputs.reshape(-1, outputs.shape[2])


def _parts_of_tags(types: Sequence[SlotType]) -> Floats:
    """Which parts each tag is made of, a row for each part. A step for a part moves all the tags that have it.

    So where a slot begins is learnt from all slots, a name from all its roles, and a role from all its names.
    """
    tags = [[("outside",)]] + [
        [
            (kind, place),
            (place,),
            (kind,),
            *([(kind.name, place), ("role", kind.role), ("group", kind.group)] * any(kind[1:])),
        ]
        for kind in types
        for place in ("begins", "inside")
    ]
    return np.array(
        [[part in tag for tag in tags] for part in dict.fromkeys(p for tag in tags for p in tag)], np.float32
    )


def _first_weights(sizes: Sizes, start: Weights | None, random: np.random.Generator) -> dict[str, Floats]:
    """The weights that training starts with. Those of `start` are copied in, and any new labels and tags follow."""
    tags, labels = 1 + 2 * len(sizes.types), sizes.labels + 1
    earlier_widths = start and (len(start["feed"]), start["recurrent"].shape[1], len(start["spelling"]))
    width, state, spelling = earlier_widths or (_WIDTH, _STATE, _SPELLING_WIDTH)
    drawn = {
        "tokens": (sizes.vector, width),
        "spelling": (spelling, width),
        "feed": (width, 8 * state),
        "recurrent": (2, state, 4 * state),
    }
    zero = {
        "table": (TABLE_ROWS, spelling),
        "labels": (labels, width),
        "feed_bias": (8 * state,),
        "transitions": (tags, tags),
    }
    zero |= {
        "output": (2 * state, tags),
        "shortcut": (sizes.vector, tags),
        "bias": (tags,),
        "label_bias": (labels, tags),
    }
    weights = {name: np.zeros(shape, np.float32) for name, shape in zero.items()}
    weights |= {
        name: (random.uniform(-1, 1, shape) / shape[-2] ** 0.5).astype(np.float32) for name, shape in drawn.items()
    }
    weights["bias"][1:] = _UNLIKELY
    if start:
        for name, array in weights.items():
            array[tuple(map(slice, start[name].shape))] = start[name]
    return weights
