"""Build an ONNX graph from a checkpoint's weights, with no PyTorch.

Dense layers round their activations with a scale for each token, and multiply as integers. That keeps an input's
features independent of its batch. States keep the shape (inputs, tokens, width) throughout, since a lone input pays
for every node, even a Reshape.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
_OPSETS, _IR_VERSION = {"": 23, "com.microsoft": 1}, 11
_ZERO_POINT = np.uint8(128)  # the byte that stands for an activation of 0
_GELU_DEPTH = np.float32(0.17)  # how far below zero GELU reaches


class Graph:
    """Each step takes the names of values, and returns the name of its result."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[np.float32]]) -> None:
        self.config, self.weights = config, weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.attention_bias: str | None = None
        self._gelu_outputs: set[str] = set()
        self._zero_points: str | None = None

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node. An input that is not a value's name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def add(self, one: str, other: str) -> str:
        return self.op("Add", one, other)

    def expand(self, state: str, name: str) -> str:
        """A dense layer and its activation."""
        self._gelu_outputs.add(result := self.op("Gelu", self.dense(state, name)))
        return result

    def attend(self, state: str, projections: list[str]) -> str:
        heads = self.config.get("num_attention_heads") or self.config["n_heads"]
        joined = self.op("Add", *self._product(state, *projections))
        parts = [f"{joined}_{part}" for part in ("query", "key", "value")]
        self.nodes.append(helper.make_node("Split", [joined], parts, axis=2, num_outputs=len(parts)))
        extra = [self.attention_bias] if self.attention_bias else []
        return self.op("Attention", *parts, *extra, q_num_heads=heads, kv_num_heads=heads)

    def dense(self, state: str, name: str) -> str:
        return self.op("Add", *self._product(state, name))

    def norm(self, state: str, name: str) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        epsilon = float(self.config.get("layer_norm_eps", 1e-12))
        return self.op("LayerNormalization", state, weight, bias, epsilon=epsilon)

    def finish(self, input_name: str, input_type: int, shape: Sequence[int | str], **outputs: str) -> bytes:
        """Serialise the graph, with its one input and these named outputs."""
        self.nodes += [helper.make_node("Identity", [source], [name]) for name, source in outputs.items()]
        states = [helper.make_tensor_value_info(name, FLOAT, ["inputs", "tokens", "width"]) for name in outputs]
        inputs = [helper.make_tensor_value_info(input_name, input_type, shape)]
        graph = helper.make_graph(self.nodes, "encoder", inputs, states, self.constants)
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()

    def _product(self, state: str, *names: str) -> tuple[str, NDArray[np.float32]]:
        """Multiply a state by the weights of these dense layers, side by side, as 8-bit integers.

        Their bias is returned too, for the caller to add.
        """
        weight = np.concatenate([self.weights[f"{name}.weight"] for name in names]).T
        bias = np.concatenate([self.weights[f"{name}.bias"] for name in names])
        scales = _unsaturating_scales(weight)
        integers, token_scales = self._quantized(state, len(weight))
        factors = integers, np.rint(weight / scales).astype(np.int8), token_scales, scales, _ZERO_POINT
        return self.op("MatMulIntegerToFloat", *factors, domain="com.microsoft"), bias

    def _quantized(self, state: str, width: int) -> tuple[str, str]:
        """A state as bytes, and each token's scale.

        A scale of zero is harmless, since it multiplies the product too.
        """
        if state in self._gelu_outputs:  # these are the widest states, and their known floor saves a pass for Abs
            peak = self.op("Max", self.op("ReduceMax", state, [-1]), _GELU_DEPTH)
        else:
            peak = self.op("ReduceMax", self.op("Abs", state), [-1])
        scales = self.op("Mul", peak, np.float32(1 / 127))
        self._zero_points = self._zero_points or self.op("Expand", _ZERO_POINT, self.op("Shape", scales))
        return self.op("QuantizeLinear", state, scales, self._zero_points, axis=2, block_size=width), scales

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def scales_of(weight: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
    """The scales that bring the largest magnitude along `axis` to 127."""
    peak = np.maximum(weight.max(axis, keepdims=True), -weight.min(axis, keepdims=True))
    return np.maximum(peak / 127, 1e-12).astype(np.float32)


def _unsaturating_scales(weight: NDArray[np.float32]) -> NDArray[np.float32]:
    """A scale for each column of a weight, such that no sum of two adjacent products can overflow.

    A processor without VNNI adds each two adjacent products in 16 bits. Weights whose pairs sum to 128 at most cannot
    overflow that, so every processor gives the same integers, by its fastest instruction.
    """
    pairs = np.pad(weight, [(0, len(weight) % 2), (0, 0)]).reshape(-1, 2, weight.shape[1])
    peak = np.maximum(pairs.clip(min=0).sum(1).max(0), -pairs.clip(max=0).sum(1).min(0))
    return np.maximum(peak / 127, 1e-12).astype(np.float32)
