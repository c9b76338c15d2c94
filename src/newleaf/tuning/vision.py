"""A vision encoder as a PyTorch module. It does the steps that the ONNX graph does, under the checkpoint's names."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from newleaf.encoders import vision_networks


class VisionNetwork(nn.Module):
    """Only the last layers learn. Batch norms keep their statistics, which small batches would spoil."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.config = config
        self.width: int = config.get("hidden_size") or config["hidden_sizes"][-1]
        for name, weight in weights.items():
            *path, leaf = name.split(".")
            owner: nn.Module = self
            for part in path:
                if not hasattr(owner, part):
                    owner.add_module(part, nn.Module())
                owner = owner.get_submodule(part)
            learns = name.startswith(vision_networks.last_part(config)) and not leaf.startswith("running_")
            owner.register_parameter(leaf, nn.Parameter(weight.float(), learns))

    def forward(self, pixels: Tensor) -> Tensor:
        return vision_networks.states(self, self.config, pixels)

    def add(self, one: Tensor, other: Tensor) -> Tensor:
        return one + other

    def expand(self, state: Tensor, name: str) -> Tensor:
        return functional.gelu(self.dense(state, name))

    def relu(self, state: Tensor) -> Tensor:
        return functional.relu(state)

    def scale(self, state: Tensor, name: str) -> Tensor:
        return state * self.get_parameter(name)

    def dense(self, state: Tensor, *names: str) -> Tensor:
        return torch.cat([functional.linear(state, *self._parts(name, "weight", "bias")) for name in names], -1)

    def norm(self, state: Tensor, name: str) -> Tensor:
        weight, bias = self._parts(name, "weight", "bias")
        return functional.layer_norm(state, [self.width], weight, bias, self.config.get("layer_norm_eps", 1e-12))

    def attend(self, state: Tensor, projections: list[str]) -> Tensor:
        joined = self.dense(state, *projections).reshape(*state.shape[:2], 3, self.config["num_attention_heads"], -1)
        query, key, value = joined.permute(2, 0, 3, 1, 4)
        return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)

    def convolve(self, grid: Tensor, name: str, stride: int, padding: int) -> Tensor:
        weight, bias = self._parts(name, "weight", "bias")
        return functional.conv2d(grid, weight, bias, stride, padding)

    def batch_norm(self, grid: Tensor, name: str) -> Tensor:
        return functional.batch_norm(grid, *self._parts(name, "running_mean", "running_var", "weight", "bias"))

    def max_pool(self, grid: Tensor) -> Tensor:
        return functional.max_pool2d(grid, 3, 2, 1)

    def cells(self, grid: Tensor) -> Tensor:
        return grid.flatten(2).transpose(1, 2)

    def place(self, patches: Tensor) -> Tensor:
        first = self.get_parameter(vision_networks.CLASS_TOKEN).expand(len(patches), -1, -1)
        return torch.cat([first, patches], 1) + self.get_parameter(vision_networks.POSITIONS)

    def _parts(self, name: str, *parts: str) -> list[Any]:
        return [getattr(self.get_submodule(name), part, None) for part in parts]
