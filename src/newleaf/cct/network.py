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
    epochs: int = 10
    batch_size: int = 32
    learning_rate: float = 1e-3  # Adam's at the start. It falls in a line to zero.


def output_layer(network: nn.Module, inputs: Tensor | None = None) -> nn.Linear:
    """The linear layer that was made last, unless on these inputs another runs after it and gives what is returned."""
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
    """What goes into the output layer and what comes out: features and logits, whatever the network returns."""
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
    """The outputs for any number of inputs, in evaluation mode, on the CPU."""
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
    """Minimise `loss`, which takes the row numbers of a batch."""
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
    """Ordinary training, by cross-entropy."""
    layer = layer or output_layer(network, inputs)

    def loss(rows: Tensor) -> Tensor:
        _, logits = outputs(network, inputs[rows], layer)
        return functional.cross_entropy(logits, labels[rows].to(logits.device))

    descend(network, len(inputs), loss, training or Training())
