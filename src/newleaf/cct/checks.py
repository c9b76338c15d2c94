"""Refuse inputs and labels that a network cannot learn from, before anything is changed."""

import torch
from torch import Tensor

from newleaf.errors import NewleafError


def check_inputs(inputs: object, like: Tensor | None = None, *, same_shape: bool = True) -> None:
    """They must be a tensor of finite numbers, with the type and the rows of the examples that they are `like`."""
    if not isinstance(inputs, Tensor) or not inputs.dim():
        raise NewleafError(f"The inputs must be one tensor with a row for each, not {type(inputs).__name__}.")
    if like is not None and inputs.dtype != like.dtype:
        raise NewleafError(f"The inputs are of {inputs.dtype}, and the first examples were of {like.dtype}.")
    if like is not None and (inputs.shape[1:] != like.shape[1:] if same_shape else inputs.dim() != like.dim()):
        raise NewleafError(
            f"Each input has the shape {list(inputs.shape[1:])}, and each of the first examples had "
            f"{list(like.shape[1:])}. Give a tensor with a row for each input, and pad texts to one length."
        )
    if len(rows := torch.argwhere(~inputs.isfinite())):
        raise NewleafError(f"Input {int(rows[0, 0])} holds a number that is NaN or infinite.")


def check_labels(labels: object, inputs: Tensor) -> None:
    if not isinstance(labels, Tensor) or labels.dim() != 1 or labels.is_floating_point():
        raise NewleafError("The labels must be a tensor of whole numbers, with one dimension.")
    if len(labels) != len(inputs):
        raise NewleafError(f"There are {len(inputs):,} inputs and {len(labels):,} labels. Give one label for each.")


def check_new_classes(labels: Tensor, classes: int) -> None:
    """Labels beyond the network's `classes` must follow on from them, or some node would have no example."""
    if missing := sorted(set(range(classes, int(labels.max()))) - set(labels.tolist())):
        raise NewleafError(
            f"The network has {classes} classes, so new ones are numbered on from {classes}. "
            f"These labels go up to {int(labels.max())} but leave out {missing[0]}."
        )
