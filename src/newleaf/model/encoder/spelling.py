"""The encoder with no network and no download. An embedding is a text's n-grams, folded into a few columns."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.model.encoder.base import SPELLING, Encoded, Encoder, EncoderSpec
from newleaf.model.ngrams import fold, hash_ngrams
from newleaf.model.vectors import unit

SPEC = EncoderSpec(SPELLING, f"{SPELLING}-1", 0, "mean")
_WIDTH = 256


class SpellingEncoder(Encoder):
    def encode(self, inputs: Sequence[str], *, with_tokens: bool, ngrams: csr_array | None = None) -> list[Encoded]:
        """A token is a run of characters between spaces."""
        embeddings = _sketch(hash_ngrams(inputs) if ngrams is None else ngrams, _WIDTH)
        if not with_tokens:
            return list(map(Encoded, embeddings))
        words = [text.split(" ") for text in inputs]
        tokens = _sketch(hash_ngrams([word for own in words for word in own]), 2 * _WIDTH) * _WIDTH**0.5 / 2
        ends = (np.cumsum([len(word) + 1 for word in own], dtype=np.int32) - 1 for own in words)
        return list(map(Encoded, embeddings, np.split(tokens, np.cumsum(list(map(len, words)))[:-1]), ends))


def _sketch(ngrams: csr_array, width: int) -> NDArray[np.float16]:
    return unit(fold(ngrams, ngrams.indices, width)).astype(np.float16)
