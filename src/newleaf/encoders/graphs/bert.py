"""Turn a BERT-style checkpoint into an 8-bit ONNX graph.

The graph takes a batch of equally long token rows, so it needs no padding and no mask.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders.graphs.builder import FLOAT, INT64, Graph, scales_of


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
    positions_follow_padding: bool = False  # whether position numbers start after the padding token's id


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


def is_supported(config: Mapping[str, Any]) -> bool:
    return (
        config.get("model_type") in LAYOUTS
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and (config.get("position_embedding_type") or "absolute") == "absolute"
        and not config.get("is_decoder")
    )


def width_of(config: Mapping[str, Any]) -> int:
    return config.get("hidden_size") or config["dim"]


def window_of(config: Mapping[str, Any]) -> int:
    """How many tokens the graph reads at once."""
    return min(_MAX_WINDOW, config["max_position_embeddings"] - _first_position(config))


def build_graph(config: Mapping[str, Any], weights: Mapping[str, NDArray[np.float32]]) -> bytes:
    """The graph maps `ids` (texts, tokens) to the states of an `early` layer and the `last` one."""
    layout = LAYOUTS[config["model_type"]]
    layers = config.get("num_hidden_layers") or config["n_layers"]
    graph = _BertGraph(config, weights)
    states = [graph.embed()]
    for number in range(layers):
        prefix = f"{layout.layer}.{number}."
        mixed = graph.attend(states[-1], [prefix + name for name in layout.projections])
        state = graph.update(states[-1], mixed, prefix + layout.attention_output, prefix + layout.attention_norm)
        fed = graph.expand(state, prefix + layout.expand)
        states.append(graph.update(state, fed, prefix + layout.contract, prefix + layout.output_norm))
    return graph.finish("ids", INT64, ["inputs", "tokens"], early=states[layers // 3], last=states[-1])


class _BertGraph(Graph):
    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[np.float32]]) -> None:
        super().__init__(config, weights)
        self.length = self.op("Shape", "ids", start=1)
        self.attention_bias = self._distance_bias() if _DISTANCE_BIAS in weights else None

    def update(self, state: str, source: str, dense: str, norm: str) -> str:
        """Add a dense layer of `source` to the state, and normalise it."""
        return self.norm(self.add(state, self.dense(source, dense)), norm)

    def embed(self) -> str:
        """Look up the tokens' 8-bit vectors, add their positions, and normalise the sum."""
        words = self.weights[_WORDS]
        scales = scales_of(words, axis=1)
        rows = self.op("Gather", np.rint(words / scales).astype(np.int8), "ids")
        rows = self.op("Mul", self.op("Cast", rows, to=FLOAT), self.op("Gather", scales, "ids"))
        positions = self.weights["embeddings.position_embeddings.weight"][_first_position(self.config) :]
        if (segments := self.weights.get("embeddings.token_type_embeddings.weight")) is not None:
            positions = positions + segments[0]
        used = self.op("Slice", positions[:_MAX_WINDOW], [0], self.length)
        return self.norm(self.op("Add", rows, used), "embeddings.LayerNorm")

    def _distance_bias(self) -> str:
        """MPNet's bias on attention: 16 buckets each way, exact up to a distance of 8 and logarithmic beyond."""
        behind = np.subtract.outer(np.arange(_MAX_WINDOW), np.arange(_MAX_WINDOW))
        distance = np.abs(behind)
        far = np.minimum(8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(np.int64), 15)
        buckets = np.where(distance < 8, distance, far) + 16 * (behind < 0)
        table = self.weights[_DISTANCE_BIAS][buckets].transpose(2, 0, 1)[None]
        return self.op("Slice", table, [0, 0], self.op("Concat", self.length, self.length, axis=0), [2, 3])


def network_weights(checkpoint: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[np.float32]]:
    """Drop any task head and the prefix that it adds, and rename the first BERT checkpoints' gamma and beta."""
    prefix = next((name.removesuffix(_WORDS) for name in checkpoint if name.endswith(_WORDS)), "")
    return {
        name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): np.asarray(array, np.float32)
        for name, array in checkpoint.items()
        if name.removeprefix(prefix).startswith(("embeddings.", "encoder.", "transformer.")) and array.dtype.kind != "i"
    }


def _first_position(config: Mapping[str, Any]) -> int:
    return config["pad_token_id"] + 1 if LAYOUTS[config["model_type"]].positions_follow_padding else 0
