"""The fast path for text: BERT and its relatives, as an 8-bit graph that newleaf writes straight from the weights."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders.spec import GRAPH_FILE, TOKENIZER_FILE, EncoderSpec
from newleaf.encoders.text import TextEncoder

if TYPE_CHECKING:
    from newleaf.encoders.source import Source


class BertEncoder(TextEncoder):
    can_be_tuned = is_8_bit = True

    @classmethod
    def describe(cls, source: "Source") -> dict[str, Any] | None:
        from newleaf.encoders import conventions
        from newleaf.encoders.graphs import bert

        if not (bert.is_supported(source.config) and source.has_weights()):
            return None
        source.require_network(TOKENIZER_FILE)
        window = conventions.window_of(source, bert.window_of(source.config))
        return {"window": window, "token_width": 2 * bert.width_of(source.config), **conventions.declared(source)}

    @classmethod
    def convert(cls, source: "Source", spec: EncoderSpec, destination: Path) -> None:
        from newleaf.encoders.graphs import bert

        weights = bert.network_weights(source.weights())
        (destination / GRAPH_FILE).write_bytes(bert.build_graph(source.config, weights))
        source.copy_tokenizer(destination)
        source.copy_for_tuning(weights, destination)

    def token_features(self, states: NDArray[np.float32]) -> NDArray[np.float32]:
        """The states as they are, since each layer of these networks already ends in a norm."""
        return states


BACKEND = BertEncoder
