"""Run and train a classifier of which nothing is known but its output layer."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from newleaf.errors import NewleafError


@dataclass(frozen=True, kw_only=True)
class Training:
    """How `fit`, `descend` and a `Learner` train.

    Args:
        epochs: Passes over the examples.
        batch_size: Examples in a step, at most.
        learning_rate: Adam's at the start. It falls in a line to zero.

    Raises:
        NewleafError: A number is not above 0.

    Examples:
        >>> from newleaf import cct
        >>> cct.Training(epochs=3).batch_size
        32
    """

    epochs: int = 10
    batch_size: int = 32
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        if min(self.epochs, self.batch_size, self.learning_rate) <= 0:
            raise NewleafError(f"Every number in {self} must be above 0.")


def output_layer(network: nn.Module, inputs: Tensor | None = None) -> nn.Linear:
    """The linear layer that gives a `network`'s scores.

    It is the one that was made last, unless on these `inputs` another runs after it and gives what is returned.

    Raises:
        NewleafError: The network has no linear layer.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> cct.output_layer(torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Linear(8, 3))).out_features
        3
    """
    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    if not layers:
        raise NewleafError("The network has no nn.Linear layer to give its classes' scores.")
    if inputs is None or not len(inputs):
        return layers[-1]
    ran: list[nn.Linear] = []
    with ExitStack() as stack, torch.no_grad():
        for module in network.modules():
            stack.callback(setattr, module, "training", module.training)
        for layer in layers:
            stack.enter_context(layer.register_forward_hook(lambda layer, *_: ran.append(layer)))
        returned = network.eval()(inputs[:2].to(layers[-1].weight.device))
    is_returned = ran and isinstance(returned, Tensor) and returned.shape[1:] == (ran[-1].out_features,)
    return ran[-1] if is_returned else layers[-1]


def outputs(network: nn.Module, inputs: Tensor, layer: nn.Linear | None = None) -> tuple[Tensor, Tensor]:
    """The features and the logits of one batch of `inputs`, with gradients, whatever the `network` returns.

    They are what goes into the output `layer` and what comes out. By default, `output_layer` finds it.

    Raises:
        NewleafError: The layer does not give one row of scores for each input.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> [list(part.shape) for part in cct.outputs(torch.nn.Linear(4, 3), torch.ones(5, 4))]
        [[5, 4], [5, 3]]
    """
    layer = layer or output_layer(network, inputs)
    seen: list[tuple[Tensor, Tensor]] = []
    with layer.register_forward_hook(lambda _, given, logits: seen.append((given[0], logits))):
        network(inputs.to(layer.weight.device))
    if not seen or seen[-1][1].shape != (len(inputs), layer.out_features):
        raise NewleafError(
            f"{layer} does not give one row of scores for each input. Name the output layer with layer=."
        )
    return seen[-1]


@torch.no_grad()
def read(
    network: nn.Module, inputs: Tensor, layer: nn.Linear | None = None, batch_size: int = 128
) -> tuple[Tensor, Tensor]:
    """The features and the logits of any number of `inputs`, as by `outputs` of this `network` and `layer`.

    It runs in evaluation mode, `batch_size` inputs at a time, and returns tensors on the CPU with no gradients.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> features, logits = cct.read(torch.nn.Linear(4, 3), torch.ones(500, 4))
        >>> list(logits.shape)
        [500, 3]
    """
    network.eval()
    layer = layer or output_layer(network, inputs)
    if not len(inputs):
        return torch.zeros(0, layer.in_features), torch.zeros(0, layer.out_features)
    parts = [
        [part.float().cpu() for part in outputs(network, batch, layer)] for batch in torch.split(inputs, batch_size)
    ]
    features, logits = zip(*parts, strict=True)
    return torch.cat(features), torch.cat(logits)


@torch.enable_grad()
def descend(network: nn.Module, examples: int, loss: Callable[[Tensor], Tensor], training: Training) -> None:
    """Train a network in place by any loss, and leave it in evaluation mode.

    Args:
        network: Its parameters that require gradients are changed.
        examples: How many there are.
        loss: It takes the row numbers of a batch, and returns their loss.
        training: A `Training`.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> network = torch.nn.Linear(1, 1)
        >>> cct.descend(network, 1, lambda rows: -network.bias.sum(), cct.Training(learning_rate=1))
        >>> network.bias.item() > 1
        True
    """
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.Adam(learning, training.learning_rate, fused=True)
    batches = -(-examples // training.batch_size)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, training.epochs * batches)
    network.train()
    for _ in range(training.epochs):
        for rows in torch.randperm(examples).tensor_split(batches):  # of even size: batch norm fails on a batch of one
            optimiser.zero_grad()
            torch.autograd.backward(loss(rows))
            optimiser.step()
            schedule.step()
    network.eval()


def fit(
    network: nn.Module, inputs: Tensor, labels: Tensor, training: Training | None = None, layer: nn.Linear | None = None
) -> None:
    """Train a network in place, by cross-entropy.

    Args:
        network: A classifier with a linear output layer.
        inputs: The examples.
        labels: Their classes, from 0.
        training: By default, `Training()`.
        layer: The output layer, if `output_layer` would not find it.

    Examples:
        >>> import torch
        >>> from newleaf import cct
        >>> network = torch.nn.Linear(2, 2)
        >>> cct.fit(network, torch.eye(2), torch.arange(2), cct.Training(learning_rate=1))
        >>> network(torch.eye(2)).argmax(1).tolist()
        [0, 1]
    """
    layer = layer or output_layer(network, inputs)

    def loss(rows: Tensor) -> Tensor:
        _, logits = outputs(network, inputs[rows], layer)
        return functional.cross_entropy(logits, labels[rows].to(logits.device))

    descend(network, len(inputs), loss, training or Training())
