"""Static embeddings, as model2vec and sentence-transformers save them: a text is the mean of its tokens' vectors."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file, save

from newleaf.encoders.base import Encoded, Encoder
from newleaf.encoders.ngrams import sparse_rows
from newleaf.encoders.spec import TOKENIZER_FILE, VECTORS_FILE, WEIGHTS_FILE, EncoderSpec
from newleaf.encoders.tokens import TextReader
from newleaf.vectors import unit

if TYPE_CHECKING:
    from newleaf.encoders.source import Source


class StaticEncoder(Encoder):
    serving_files = VECTORS_FILE, TOKENIZER_FILE

    @classmethod
    def describe(cls, source: "Source") -> dict[str, Any] | None:
        from newleaf.encoders import conventions

        is_listed = any(kind == "StaticEmbedding" for kind, _ in source.modules)
        if not (is_listed or source.config.get("model_type") == "model2vec"):
            return None
        source.require(source.network / WEIGHTS_FILE, source.network / TOKENIZER_FILE)
        shapes = source.read(source.network / WEIGHTS_FILE, _tensor_shapes)
        width = shapes["embeddings" if "embeddings" in shapes else "embedding.weight"][1]
        return {"window": 0, "token_width": width, **conventions.declared(source)}

    @classmethod
    def convert(cls, source: "Source", spec: EncoderSpec, destination: Path) -> None:
        """Store each token's vector as a direction and a length, since half precision cannot hold the shortest."""
        stored, tokenizer = source.weights(), source.tokenizer()
        vectors = np.asarray(stored.get("embeddings", stored.get("embedding.weight")), np.float32)
        vectors = vectors[stored["mapping"]] if "mapping" in stored else vectors
        if len(vectors) < (size := tokenizer.get_vocab_size()):
            raise source.refusal(f"its tokenizer has {size:,} tokens, and there are vectors for {len(vectors):,}")
        lengths = (np.linalg.norm(vectors, axis=1) * stored.get("weights", 1)).astype(np.float32)
        counted, model = np.ones(len(vectors), np.float32), json.loads(tokenizer.to_str())["model"]
        unknown = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        if "embeddings" in stored and unknown is not None:  # model2vec leaves out the token for unknown words
            lengths[unknown] = counted[unknown] = 0
        table = {"directions": unit(vectors).astype(np.float16), "lengths": lengths, "counted": counted}
        (destination / VECTORS_FILE).write_bytes(save(table))
        source.copy_tokenizer(destination)

    def encode(self, inputs: Sequence[str], *, with_tokens: bool) -> list[Encoded]:
        reader, table = self._reader, self._table
        encodings = reader.tokenised(inputs, with_offsets=with_tokens)
        rows = [encoding.ids for encoding in encodings]
        ids, starts = np.fromiter(chain.from_iterable(rows), np.intp), np.cumsum([0, *map(len, rows)])
        used, columns = np.unique(ids, return_inverse=True)
        lengths = sparse_rows(table["lengths"][ids], columns, starts, len(used))
        counts = np.diff(np.append(0, table["counted"][ids].cumsum(dtype=np.float64))[starts]).astype(np.float32)
        means = lengths @ table["directions"][used].astype(np.float32) / np.maximum(counts, 1)[:, None]
        embeddings = unit(self.pooler.projected(means)).astype(np.float16)
        if not with_tokens:
            return list(map(Encoded, embeddings))
        scale = np.float16(table["directions"].shape[1] ** 0.5 / 2)  # to the size of a network's states
        tokens = (table["directions"][encoding.ids[reader.text_part(encoding)]] * scale for encoding in encodings)
        return list(map(Encoded, embeddings, tokens, map(reader.token_ends, encodings)))

    @cached_property
    def _reader(self) -> TextReader:
        reader = TextReader.load(self.folder, self.spec)
        reader.tokenizer.post_processor = None  # no special tokens are added
        return reader

    @cached_property
    def _table(self) -> dict[str, NDArray[Any]]:
        return load_file(self.folder / VECTORS_FILE)


def _tensor_shapes(path: Path) -> dict[str, list[int]]:
    """The shape of each tensor in a safetensors file, read from its header alone."""
    with safe_open(path, "numpy") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118 (it is no dict)


BACKEND = StaticEncoder
