"""Build an ONNX graph from a checkpoint's weights, with no PyTorch.

Dense layers round their activations with a scale for each token, and multiply as integers. That keeps an input's
features independent of its batch.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """Each step takes the names of values, and returns the name of its result."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[np.float32]]) -> None:
        self.config, self.weights = config, weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.attention_bias: str | None = None

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def add(self, one: str, other: str) -> str:
        return self.op("Add", one, other)

    def gelu(self, state: str) -> str:
        return self.op("Gelu", state)

    def attend(self, state: str, projections: list[str]) -> str:
        heads = self.config.get("num_attention_heads") or self.config["n_heads"]
        size = len(self.weights[f"{projections[0]}.bias"]) // heads
        joined = self.op("Reshape", self.dense(state, *projections), [0, 0, 3, heads, size])
        joined = self.op("Transpose", joined, perm=[2, 0, 3, 1, 4])
        query, key, value = (self.op("Gather", joined, part) for part in range(3))
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 1, 3, 2]))
        scores = self.op("Mul", scores, np.float32(1 / math.sqrt(size)))
        if self.attention_bias:
            scores = self.op("Add", scores, self.attention_bias)
        mixed = self.op("MatMul", self.op("Softmax", scores), value)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, heads * size])

    def dense(self, state: str, *names: str) -> str:
        weight = np.concatenate([self.weights[f"{name}.weight"] for name in names]).T
        bias = np.concatenate([self.weights[f"{name}.bias"] for name in names])
        # Both sides are unsigned: with signed weights, processors without VNNI saturate and answer differently.
        one, zero_point = np.float32(1), np.uint8(128)
        scales = scales_of(weight, axis=0)
        rounded = (np.rint(weight / scales) + 128).astype(np.uint8)
        peak = self.op("ReduceMax", self.op("Abs", state), [-1])
        token_scale = self.op("Max", self.op("Div", peak, np.float32(127)), np.float32(1e-12))
        integers = self.op("QuantizeLinear", self.op("Div", state, token_scale), one, zero_point)
        product = self.op(
            "MatMulIntegerToFloat", integers, rounded, one, scales[0], zero_point, zero_point, domain="com.microsoft"
        )
        return self.op("Add", self.op("Mul", product, token_scale), bias)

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
