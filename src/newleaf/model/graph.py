"""Turn a BERT-style checkpoint into an 8-bit ONNX graph, with no PyTorch.

The graph takes a batch of equally long token rows, so it needs no padding and no mask. Activations are rounded with
a scale for each token and multiplied as integers. Together these make a text's features independent of its batch.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from newleaf.errors import NewleafError


@dataclass(frozen=True)
class Layout:
    """What one family of checkpoints calls its parts."""

    layer: str = "encoder.layer"
    projections: tuple[str, ...] = ("attention.self.query", "attention.self.key", "attention.self.value")
    attention_output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    expand: str = "intermediate.dense"
    contract: str = "output.dense"
    output_norm: str = "output.LayerNorm"
    positions_follow_padding: bool = False


_ROBERTA = Layout(positions_follow_padding=True)
LAYOUTS = {
    "bert": Layout(),
    "camembert": _ROBERTA,
    "distilbert": Layout(
        layer="transformer.layer",
        projections=("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        attention_output="attention.out_lin",
        attention_norm="sa_layer_norm",
        expand="ffn.lin1",
        contract="ffn.lin2",
        output_norm="output_layer_norm",
    ),
    "mpnet": Layout(
        projections=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        attention_output="attention.attn.o",
        attention_norm="attention.LayerNorm",
        positions_follow_padding=True,
    ),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
}
_WORDS = "embeddings.word_embeddings.weight"
_DISTANCE_BIAS = "encoder.relative_attention_bias.weight"
_MAX_WINDOW = 128


def check_supported(config: Mapping[str, Any]) -> None:
    if config.get("model_type") not in LAYOUTS:
        raise NewleafError(f"its type is {config.get('model_type')!r}, and newleaf runs {', '.join(LAYOUTS)}")
    activation = config.get("hidden_act", config.get("activation"))
    if activation != "gelu" or (config.get("position_embedding_type") or "absolute") != "absolute":
        raise NewleafError("newleaf runs encoders with the gelu activation and absolute positions")


def window_of(config: Mapping[str, Any]) -> int:
    """How many tokens the graph reads at once."""
    return min(_MAX_WINDOW, config["max_position_embeddings"] - _first_position(config))


def build_graph(config: Mapping[str, Any], weights: Mapping[str, NDArray[np.float32]]) -> onnx.ModelProto:
    """The graph maps `ids` (texts, tokens) to the states of an `early` layer and the `last` one."""
    layout = LAYOUTS[config["model_type"]]
    layers = config.get("num_hidden_layers") or config["n_layers"]
    graph = _Graph(config, weights)
    states = [graph.embed()]
    for number in range(layers):
        prefix = f"{layout.layer}.{number}."
        mixed = graph.attend(states[-1], [prefix + name for name in layout.projections])
        mixed = graph.dense(mixed, prefix + layout.attention_output)
        state = graph.norm(graph.op("Add", states[-1], mixed), prefix + layout.attention_norm)
        fed = graph.dense(graph.op("Gelu", graph.dense(state, prefix + layout.expand)), prefix + layout.contract)
        states.append(graph.norm(graph.op("Add", state, fed), prefix + layout.output_norm))
    return graph.finish(early=states[layers // 3], last=states[-1])


class _Graph:
    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[np.float32]]) -> None:
        self.config, self.weights = config, weights
        self.heads = config.get("num_attention_heads") or config["n_heads"]
        self.width = weights[_WORDS].shape[1]
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.length = self.op("Shape", "ids", start=1)
        self.attention_bias = self._distance_bias() if _DISTANCE_BIAS in weights else None

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def embed(self) -> str:
        words = self.weights[_WORDS]
        scales = _scales(words, axis=1)
        rows = self.op("Gather", np.rint(words / scales).astype(np.int8), "ids")
        rows = self.op("Mul", self.op("Cast", rows, to=TensorProto.FLOAT), self.op("Gather", scales, "ids"))
        positions = self.weights["embeddings.position_embeddings.weight"][_first_position(self.config) :]
        if (segments := self.weights.get("embeddings.token_type_embeddings.weight")) is not None:
            positions = positions + segments[0]
        used = self.op("Slice", positions[:_MAX_WINDOW], [0], self.length)
        return self.norm(self.op("Add", rows, used), "embeddings.LayerNorm")

    def attend(self, state: str, projections: list[str]) -> str:
        size = self.width // self.heads
        joined = self.op("Reshape", self.dense(state, *projections), [0, 0, 3, self.heads, size])
        joined = self.op("Transpose", joined, perm=[2, 0, 3, 1, 4])
        query, key, value = (self.op("Gather", joined, part) for part in range(3))
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 1, 3, 2]))
        scores = self.op("Mul", scores, np.float32(1 / math.sqrt(size)))
        if self.attention_bias:
            scores = self.op("Add", scores, self.attention_bias)
        mixed = self.op("MatMul", self.op("Softmax", scores), value)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, self.width])

    def dense(self, state: str, *names: str) -> str:
        weight = np.concatenate([self.weights[f"{name}.weight"] for name in names]).T
        bias = np.concatenate([self.weights[f"{name}.bias"] for name in names])
        # Both sides are unsigned: with signed weights, processors without VNNI saturate and answer differently.
        one, zero_point = np.float32(1), np.uint8(128)
        scales = _scales(weight, axis=0)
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

    def finish(self, **outputs: str) -> onnx.ModelProto:
        self.nodes += [helper.make_node("Identity", [source], [name]) for name, source in outputs.items()]
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [helper.make_tensor_value_info("ids", TensorProto.INT64, ["texts", "tokens"])],
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, ["texts", "tokens", self.width]) for n in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, order="C")
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def _distance_bias(self) -> str:
        """MPNet's bias on attention: 16 buckets each way, exact up to a distance of 8 and logarithmic beyond."""
        behind = np.subtract.outer(np.arange(_MAX_WINDOW), np.arange(_MAX_WINDOW))
        distance = np.abs(behind)
        far = np.minimum(8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(np.int64), 15)
        buckets = np.where(distance < 8, distance, far) + 16 * (behind < 0)
        table = self.weights[_DISTANCE_BIAS][buckets].transpose(2, 0, 1)
        return self.op("Slice", table, [0, 0], self.op("Concat", self.length, self.length, axis=0), [1, 2])


def encoder_weights(checkpoint: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[np.float32]]:
    """Drop any task head and the prefix that it adds, and rename the first BERT checkpoints' gamma and beta."""
    prefix = next((name.removesuffix(_WORDS) for name in checkpoint if name.endswith(_WORDS)), "")
    return {
        name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): np.asarray(array, np.float32)
        for name, array in checkpoint.items()
        if name.removeprefix(prefix).startswith(("embeddings.", "encoder.", "transformer.")) and array.dtype.kind != "i"
    }


def _first_position(config: Mapping[str, Any]) -> int:
    return config["pad_token_id"] + 1 if LAYOUTS[config["model_type"]].positions_follow_padding else 0


def _scales(weight: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
    peak = np.maximum(weight.max(axis, keepdims=True), -weight.min(axis, keepdims=True))
    return np.maximum(peak / 127, 1e-12).astype(np.float32)
