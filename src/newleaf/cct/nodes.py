"""The nodes of an output layer. It is changed in place, so the network around it needs no change."""

import copy
from collections.abc import Callable

import torch
from torch import nn

SHARES = 1000  # the paper's N


@torch.no_grad()
def add_nodes(layer: nn.Linear, count: int, shares: int = SHARES) -> None:
    """Add `count` nodes to an output `layer`, in place.

    By Eq. 5, each old node gives up one of its `shares`, and each new node starts as the sum of those.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> cct.add_nodes(layer := torch.nn.Linear(4, 3), 2)
        >>> layer.out_features
        5
    """
    for name, old in list(layer.named_parameters()):
        new = old.sum(0, keepdim=True).repeat_interleave(count, 0) / shares
        setattr(layer, name, nn.Parameter(torch.cat([old * (1 - 1 / shares), new])))
    layer.out_features += count


def prime(layer: nn.Linear, shares: int = SHARES) -> None:
    """Add the node that stands for every unknown class to a `layer`, in place. `shares` is as for `add_nodes`.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> cct.prime(layer := torch.nn.Linear(4, 3))
        >>> layer.out_features
        4
    """
    add_nodes(layer, 1, shares)


def restorer(network: nn.Module, layer: nn.Linear) -> Callable[[], None]:
    """A function that gives the network its present weights again, and its output layer its present nodes."""
    parameters, nodes = dict(layer.named_parameters()), layer.out_features
    weights = copy.deepcopy(network.state_dict())

    def restore() -> None:
        for name, parameter in parameters.items():
            setattr(layer, name, parameter)
        layer.out_features = nodes
        network.load_state_dict(weights)
        network.eval()

    return restore
