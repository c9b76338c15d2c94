"""Describe inputs by what several layers of a network see.

The last layer keeps little but what tells the known classes apart, so a new class shows better in the earlier ones.
"""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from newleaf.cct.network import read
from newleaf.vectors import Vectors, unit

_MOST_LAYERS = 5
_NARROWEST, _WIDEST = 8, 512  # a narrower layer is passed over, and a wider one is pooled


class LayerEmbedder:
    def __init__(self, network: nn.Module, output: nn.Linear, examples: Tensor) -> None:
        """Each layer's features are taken from their mean over these `examples`, which are two or more."""
        self.network, self.output = network, output
        layers = [m for m in network.modules() if isinstance(m, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d)]
        one, two = (self._seen_by(layers, examples[:count])[0] for count in (1, 2))
        # A layer that runs several times, or on a batch of tokens, does not have a row for each input.
        usable = [m for m in two if (len(one.get(m, ())), len(two[m])) == (1, 2) and two[m].shape[1] >= _NARROWEST]
        usable = [*(layer for layer in usable if layer is not output), output]
        places = np.linspace(0, len(usable) - 1, min(_MOST_LAYERS, len(usable))).round().astype(int)
        seen, _ = self._seen_by([usable[place] for place in places], examples)
        self.means = {layer: features.mean(0) for layer, features in seen.items()}

    def read(self, inputs: Tensor) -> tuple[Vectors, Vectors]:
        """An embedding of each input, in which the layers count alike, and its logits."""
        seen, logits = self._seen_by(list(self.means), inputs)
        parts = [unit(seen.get(layer, np.zeros((0, len(mean)))) - mean) for layer, mean in self.means.items()]
        return unit(np.hstack(parts)), logits

    def _seen_by(self, layers: Sequence[nn.Module], inputs: Tensor) -> tuple[dict[nn.Module, Vectors], Vectors]:
        """What goes into each of these layers, in the order that they run; and the logits."""
        seen: dict[nn.Module, list[Tensor]] = {}

        def keep(layer: nn.Module, given: tuple[Tensor, ...]) -> None:
            seen.setdefault(layer, []).append(_pooled(layer, given[0]))

        with ExitStack() as stack:
            for layer in layers:
                stack.enter_context(layer.register_forward_pre_hook(keep))
            _, logits = read(self.network, inputs, self.output)
        return {layer: torch.cat(batches).numpy() for layer, batches in seen.items()}, logits.numpy()


def _pooled(layer: nn.Module, features: Tensor) -> Tensor:
    """Rows of features, as means over the positions of a picture or a text."""
    features = features.float() if features.dim() > 1 else features.float()[None]
    if features.dim() > 2:
        features = features.flatten(1, -2).mean(1) if isinstance(layer, nn.Linear) else features.flatten(2).mean(2)
    return functional.adaptive_avg_pool1d(features.cpu(), min(features.shape[1], _WIDEST))
