"""Build an ONNX graph from a checkpoint's weights, with no PyTorch.

Dense layers round their activations with a scale for each token, and multiply as integers. That keeps an input's
features independent of its batch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_MIDDLE = np.uint8(128)


class Graph:
    """Each step takes the names of values, and returns the name of its result."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[np.float32]]) -> None:
        self.config, self.weights = config, weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.attention_bias: str | None = None
        self._roundings: dict[str, tuple[str, str, str]] = {}

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def add(self, one: str, other: str) -> str:
        return self.op("Add", one, other)

    def expand(self, state: str, name: str) -> str:
        """A dense layer and its activation."""
        return self.fused("BiasGelu", *self.product(state, name))

    def attend(self, state: str, projections: list[str]) -> str:
        heads = self.config.get("num_attention_heads") or self.config["n_heads"]
        products, biases = zip(*(self.product(state, name) for name in projections), strict=True)
        extra = ["", self.attention_bias] if self.attention_bias else []
        return self.fused("MultiHeadAttention", *products, np.concatenate(biases), *extra, num_heads=heads)

    def dense(self, state: str, name: str) -> str:
        return self.op("Add", *self.product(state, name))

    def fused(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.op(kind, *inputs, domain="com.microsoft", **attributes)

    def product(self, state: str, name: str) -> tuple[str, NDArray[np.float32]]:
        """A dense layer, but for its bias, which is returned for the next step to add."""
        weight, bias = self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]
        scales = _unsaturating_scales(weight)
        integers, token_scale, shape = self._rounded(state)
        factors = integers, np.rint(weight / scales).astype(np.int8), np.float32(1), scales, _MIDDLE
        return self.op(
            "Reshape", self.op("Mul", self.fused("MatMulIntegerToFloat", *factors), token_scale), shape
        ), bias

    def _rounded(self, state: str) -> tuple[str, str, str]:
        """As rows of bytes, with each row's scale, and the shape to return to."""
        if state not in self._roundings:
            rows = self.op("Flatten", state, axis=-1)
            peak = self.op("ReduceMax", self.op("Abs", rows), [-1])
            scale = self.op("Add", self.op("Mul", peak, np.float32(1 / 127)), np.float32(1e-12))
            middles = self.op("Expand", _MIDDLE, self.op("Shape", rows, end=1))
            integers = self.op("QuantizeLinear", rows, self.op("Reshape", scale, [-1]), middles, axis=0)
            shape = self.op("Concat", self.op("Shape", state, end=-1), [-1], axis=0)
            self._roundings[state] = integers, scale, shape
        return self._roundings[state]

    def norm(self, state: str, name: str) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.op("LayerNormalization", state, weight, bias, epsilon=self.config.get("layer_norm_eps", 1e-12))

    def finish(self, given: onnx.ValueInfoProto, **outputs: str) -> onnx.ModelProto:
        self.nodes += [helper.make_node("Identity", [source], [name]) for name, source in outputs.items()]
        states = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3) for name in outputs]
        graph = helper.make_graph(self.nodes, "encoder", [given], states, self.constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, order="C")
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def scales_of(weight: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
    peak = np.maximum(weight.max(axis, keepdims=True), -weight.min(axis, keepdims=True))
    return np.maximum(peak / 127, 1e-12).astype(np.float32)


def _unsaturating_scales(weight: NDArray[np.float32]) -> NDArray[np.float32]:
    """A processor without VNNI adds each two adjacent products in 16 bits. Weights whose pairs sum to 128 at most
    cannot overflow that, so every processor gives the same integers, by its fastest instruction."""
    pairs = np.pad(weight, [(0, len(weight) % 2), (0, 0)]).reshape(-1, 2, weight.shape[1])
    peak = np.maximum(pairs.clip(min=0).sum(1).max(0), -pairs.clip(max=0).sum(1).min(0))
    return np.maximum(peak / 127, 1e-12).astype(np.float32)
