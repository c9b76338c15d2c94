"""A network of text that its maker published as ONNX. It needs no PyTorch, and none of the maker's code."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from newleaf.encoders.spec import GRAPH_FILE, TOKENIZER_FILE, EncoderSpec
from newleaf.encoders.text import TextEncoder

if TYPE_CHECKING:
    from newleaf.encoders.source import Source

_PLACES = "onnx/model.onnx", "model.onnx"  # where sentence-transformers looks


class PublishedEncoder(TextEncoder):
    token_layers = ("last",)

    @classmethod
    def describe(cls, source: "Source") -> dict[str, Any] | None:
        from newleaf.encoders import conventions

        width = next(filter(None, map(source.config.get, ("hidden_size", "d_model", "n_embd", "dim"))), None)
        if not (width and (files := _graph_files(source))):
            return None
        source.require(*files, source.network / TOKENIZER_FILE)
        return {"window": conventions.window_of(source), "token_width": width, **conventions.declared(source)}

    @classmethod
    def convert(cls, source: "Source", spec: EncoderSpec, destination: Path) -> None:
        from newleaf.encoders.graphs import adopt

        source.copy_tokenizer(destination)
        (destination / GRAPH_FILE).write_bytes(adopt.published_graph(source, _graph_files(source), spec))


def _graph_files(source: "Source") -> list[Path]:
    """The published graph's file, and then any that hold its weights. Empty if there is no graph."""
    return next(filter(None, (source.fetch(source.network / f"{place}*") for place in _PLACES)), [])


BACKEND = PublishedEncoder
