"""The vision networks. Each is written once, in steps that both the ONNX graph and tuning's PyTorch module can do."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
CLASS_TOKEN, POSITIONS = "embeddings.cls_token", "embeddings.position_embeddings"
_USUAL_SIDE = 224  # pixels


class Steps(Protocol[T]):
    """The operations that a vision network is made of. A `name` is that of the checkpoint's weights."""

    def add(self, one: T, other: T) -> T: ...
    def expand(self, state: T, name: str) -> T: ...
    def relu(self, state: T) -> T: ...
    def scale(self, state: T, name: str) -> T: ...
    def dense(self, state: T, name: str) -> T: ...
    def norm(self, state: T, name: str) -> T: ...
    def attend(self, state: T, projections: list[str]) -> T: ...
    def convolve(self, grid: T, name: str, stride: int, padding: int) -> T: ...
    def batch_norm(self, grid: T, name: str) -> T: ...
    def max_pool(self, grid: T) -> T: ...

    def cells(self, grid: T) -> T:
        """From (images, width, rows, columns) to (images, cells, width)."""

    def place(self, patches: T) -> T:
        """Put the class token first, and add the positions."""


@dataclass(frozen=True)
class _Layout:
    """What one family of vision transformers calls the parts of a layer."""

    norms: tuple[str, str]
    expand: str
    contract: str
    scales: tuple[str, ...] = ()


_LAYOUTS = {
    "dinov2": _Layout(("norm1", "norm2"), "mlp.fc1", "mlp.fc2", ("layer_scale1.lambda1", "layer_scale2.lambda1")),
    "vit": _Layout(("layernorm_before", "layernorm_after"), "intermediate.dense", "output.dense"),
}
FAMILIES = (*_LAYOUTS, "resnet")


def unsupported(config: Mapping[str, Any]) -> str | None:
    """Why newleaf cannot run a network with this config, or None if it can."""
    usual = {"num_channels": 3, "qkv_bias": True, "use_swiglu_ffn": False, "downsample_in_bottleneck": False}
    usual["hidden_act"] = "gelu" if config["model_type"] in _LAYOUTS else "relu"  # type: ignore[assignment]
    if unusual := [name for name, value in usual.items() if config.get(name, value) != value]:
        return f"its {unusual[0]} is {config[unusual[0]]!r}, and newleaf runs only {usual[unusual[0]]!r}"
    return None


def side_of(config: Mapping[str, Any]) -> int:
    """The side in pixels of the square that the network sees.

    DINOv2's config names a square of 518, but it learnt mostly on the usual one, at a fifth of the cost.
    """
    side = config.get("image_size", _USUAL_SIDE)
    return min(side, _USUAL_SIDE) if config["model_type"] == "dinov2" else side


def last_part(config: Mapping[str, Any]) -> tuple[str, ...]:
    """The prefixes of the weights that tuning moves: the last third of the layers, or a ResNet's last stage."""
    if config["model_type"] not in _LAYOUTS:
        return (f"encoder.stages.{len(config['depths']) - 1}.",)
    layers = config["num_hidden_layers"]
    return ("layernorm.", *(f"encoder.layer.{number}." for number in range(2 * layers // 3, layers)))


def network_weights(
    config: Mapping[str, Any], checkpoint: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[np.float32]]:
    """Drop any task head and the prefix that it adds, and fit the positions to the square that newleaf uses."""
    weights = {
        bare: np.asarray(array, np.float32)
        for name, array in checkpoint.items()
        if (bare := name.removeprefix(f"{config['model_type']}.")).startswith(("embed", "encoder.", "layernorm."))
        and array.dtype.kind != "i"
    }
    if config["model_type"] in _LAYOUTS:
        first, patches = np.split(weights[POSITIONS][0], [1])
        old, new = math.isqrt(len(patches)), side_of(config) // config["patch_size"]
        resampling = _bicubic(old, new)
        weights[POSITIONS] = np.vstack([first, np.kron(resampling, resampling) @ patches])[None]
    return weights


def states(steps: Steps[T], config: Mapping[str, Any], pixels: T) -> T:
    """Run the network, and return its last layer's states as (images, tokens or cells, width)."""
    return (_transformer if config["model_type"] in _LAYOUTS else _resnet)(steps, config, pixels)


def _transformer(steps: Steps[T], config: Mapping[str, Any], pixels: T) -> T:
    layout = _LAYOUTS[config["model_type"]]
    patches = steps.convolve(pixels, "embeddings.patch_embeddings.projection", config["patch_size"], 0)
    state = steps.place(steps.cells(patches))
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}."
        projections = [f"{layer}attention.attention.{part}" for part in ("query", "key", "value")]
        mixed = steps.attend(steps.norm(state, layer + layout.norms[0]), projections)
        mixed = steps.dense(mixed, f"{layer}attention.output.dense")
        state = steps.add(state, steps.scale(mixed, layer + layout.scales[0]) if layout.scales else mixed)
        fed = steps.expand(steps.norm(state, layer + layout.norms[1]), layer + layout.expand)
        fed = steps.dense(fed, layer + layout.contract)
        state = steps.add(state, steps.scale(fed, layer + layout.scales[1]) if layout.scales else fed)
    return steps.norm(state, "layernorm")


def _resnet(steps: Steps[T], config: Mapping[str, Any], pixels: T) -> T:
    def convolve(grid: T, name: str, size: int, stride: int) -> T:
        return steps.batch_norm(steps.convolve(grid, f"{name}.convolution", stride, size // 2), f"{name}.normalization")

    grid = steps.max_pool(steps.relu(convolve(pixels, "embedder.embedder", 7, 2)))
    sizes, width = (1, 3, 1) if config["layer_type"] == "bottleneck" else (3, 3), config["embedding_size"]
    for stage, (depth, wider) in enumerate(zip(config["depths"], config["hidden_sizes"], strict=True)):
        for number in range(depth):
            block = f"encoder.stages.{stage}.layers.{number}"
            stride = 2 if number == 0 and (stage or config.get("downsample_in_first_stage")) else 1
            shortcut = convolve(grid, f"{block}.shortcut", 1, stride) if stride > 1 or width != wider else grid
            for part, size in enumerate(sizes):
                step = stride if part == sizes.index(3) else 1
                grid = convolve(steps.relu(grid) if part else grid, f"{block}.layer.{part}", size, step)
            grid, width = steps.relu(steps.add(grid, shortcut)), wider
    return steps.cells(grid)


def _bicubic(old: int, new: int) -> NDArray[np.float32]:
    """PyTorch's bicubic resampling from `old` to `new` points, as a matrix.

    DINOv2 learnt its positions with it. Pillow's smooths more.
    """
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    gap, sharpness = np.abs(taps - centres[:, None]), -0.75
    near, far = ((sharpness + 2) * gap - sharpness - 3) * gap**2 + 1, sharpness * (((gap - 5) * gap + 8) * gap - 4)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1).astype(int)), np.where(gap <= 1, near, far))
    return matrix
