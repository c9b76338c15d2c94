"""From the states of an input's tokens to its embedding. It is written once, for NumPy and for tuning's PyTorch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders.spec import EncoderSpec

Array = Any  # of the library `xp`, which is numpy or torch


def _weighted_mean(states: Array, xp: Any, skipped: int) -> Array:
    places = xp.arange(skipped + 1, skipped + 1 + states.shape[1], dtype=states.dtype, device=states.device)
    return (states * places[:, None]).sum(1) / places.sum()


def _gelu(values: Array, xp: Any) -> Array:
    from scipy.special import erf

    return values * (1 + (erf if xp is np else xp.erf)(values / 2**0.5)) / 2


POOLINGS: dict[str, Callable[[Array, Any, int], Array]] = {
    "first": lambda states, xp, skipped: states[:, 0],
    "max": lambda states, xp, skipped: xp.amax(states, 1),
    "mean": lambda states, xp, skipped: states.sum(1) / states.shape[1],
    "root": lambda states, xp, skipped: states.sum(1) / states.shape[1] ** 0.5,
    "weighted": _weighted_mean,
    "last": lambda states, xp, skipped: states[:, -1],
}
ACTIVATIONS: dict[str, Callable[[Array, Any], Array]] = {
    "Identity": lambda values, xp: values,
    "Tanh": lambda values, xp: xp.tanh(values),
    "ReLU": lambda values, xp: values.clip(0),
    "Sigmoid": lambda values, xp: (1 + xp.tanh(values / 2)) / 2,
    "SiLU": lambda values, xp: values * (1 + xp.tanh(values / 2)) / 2,
    "GELU": _gelu,
}


@dataclass(frozen=True)
class Pooler:
    """Pools the states of tokens, and runs the layers that follow.

    A layer is Normalize, LayerNorm, or a dense layer, which is named by its activation.
    """

    spec: EncoderSpec
    weights: Mapping[str, NDArray[np.float32]]  # such as "0.bias", for the first layer

    def __call__(self, states: Array, xp: Any = np, skipped: int = 0) -> Array:
        """`states` is (inputs, tokens, width), with no padding. The first `skipped` tokens do not count."""
        skipped = min(skipped, states.shape[1] - 1)
        parts = [POOLINGS[mode](states[:, skipped:], xp, skipped) for mode in self.spec.pooling.split("+")]
        return self.projected(parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=1), xp)

    def projected(self, pooled: Array, xp: Any = np) -> Array:
        """Run the layers that follow the pooling, and keep the spec's number of dimensions."""
        for number, layer in enumerate(self.spec.layers):
            weights = {
                name: xp.asarray(self.weights[key], device=pooled.device)
                for name in ("weight", "bias", "residual")
                if (key := f"{number}.{name}") in self.weights
            }
            pooled = _run_layer(layer, weights, pooled, xp)
        return pooled[:, : self.spec.dimensions]


def _run_layer(layer: str, weights: Mapping[str, Array], pooled: Array, xp: Any) -> Array:
    if layer == "Normalize":
        return pooled / ((pooled**2).sum(1)[:, None] ** 0.5).clip(1e-12)
    if layer == "LayerNorm":
        centred = pooled - pooled.mean(1)[:, None]
        return centred / ((centred**2).mean(1)[:, None] + 1e-5) ** 0.5 * weights["weight"] + weights["bias"]
    rows = pooled[:, None]  # one product for each input, so that its batch cannot change the rounding
    result = ACTIVATIONS[layer](rows @ weights["weight"].T + weights.get("bias", 0), xp)
    return (result + rows @ weights["residual"].T if "residual" in weights else result)[:, 0]
