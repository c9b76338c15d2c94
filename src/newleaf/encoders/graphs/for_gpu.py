"""An 8-bit graph for a GPU, on which ONNX Runtime has no MatMulIntegerToFloat. It computes the same integers in floats.

Single precision holds whole numbers up to 2**24 exactly, so the order in which a GPU adds them does not matter.
"""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from newleaf.encoders.graphs.builder import FLOAT

_OPSET = 18  # some versions have no CUDA kernels for later ones, such as 23's Attention, and would run those on the CPU


class _Steps:
    """The nodes that replace one node of the 8-bit graph, whose output is named `result`."""

    def __init__(self, result: str) -> None:
        self.result, self.nodes = result, list[onnx.NodeProto]()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [
            value if isinstance(value, str) else self.op("Constant", value=numpy_helper.from_array(np.asarray(value)))
            for value in inputs
        ]
        self.nodes.append(helper.make_node(kind, names, [name := f"{self.result}_{len(self.nodes)}"], **attributes))
        return name


def in_floats(graph: bytes) -> bytes:
    """Rewrite an 8-bit graph with operators that have CUDA kernels."""
    model, nodes = onnx.load_from_string(graph), []
    for node in model.graph.node:
        if replace := _REPLACEMENTS.get(node.op_type):
            attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            replace(steps := _Steps(node.output[0]), *node.input, **attributes)
            steps.nodes[-1].output[0] = steps.result
            nodes += steps.nodes
        else:
            nodes.append(node)
    original = model.graph
    changed = helper.make_graph(nodes, original.name, original.input, original.output, original.initializer)
    opsets = [helper.make_opsetid("", _OPSET), *(opset for opset in model.opset_import if opset.domain)]
    return helper.make_model(changed, opset_imports=opsets, ir_version=model.ir_version).SerializeToString()


def _rounding(steps: _Steps, state: str, scales: str, _zero_points: str, **_: int) -> None:
    steps.op("Round", steps.op("Div", state, steps.op("Max", scales, np.float32(1e-30))))


def _product(steps: _Steps, integers: str, weight: str, token_scales: str, scales: str, _zero_point: str) -> None:
    sums = steps.op("MatMul", integers, steps.op("Cast", weight, to=FLOAT))
    steps.op("Mul", steps.op("Mul", sums, scales), token_scales)


def _gelu(steps: _Steps, state: str) -> None:
    steps.op("Gelu", state, domain="com.microsoft")  # the standard one came after `_OPSET`


def _attention(steps: _Steps, query: str, key: str, value: str, bias: str = "", *, q_num_heads: int, **_: int) -> None:
    def by_head(state: str, *order: int) -> str:
        return steps.op("Transpose", steps.op("Reshape", state, [0, 0, q_num_heads, -1]), perm=order)

    queries = by_head(query, 0, 2, 1, 3)
    root = steps.op("Sqrt", steps.op("Cast", steps.op("Shape", queries, start=3), to=FLOAT))
    scores = steps.op("Div", steps.op("MatMul", queries, by_head(key, 0, 2, 3, 1)), root)
    shares = steps.op("Softmax", steps.op("Add", scores, bias) if bias else scores)
    mixed = steps.op("MatMul", shares, by_head(value, 0, 2, 1, 3))
    steps.op("Reshape", steps.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])


_REPLACEMENTS: dict[str, Any] = {
    "Gelu": _gelu,
    "QuantizeLinear": _rounding,
    "MatMulIntegerToFloat": _product,
    "Attention": _attention,
}
