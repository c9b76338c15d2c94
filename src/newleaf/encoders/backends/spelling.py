"""The encoder with no network and no download. An embedding is a text's n-grams, folded into a few columns."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from newleaf.encoders.base import Encoded, Encoder
from newleaf.encoders.ngrams import fold, hash_ngrams
from newleaf.encoders.spec import EncoderSpec
from newleaf.vectors import Vectors, unit

SPELLING = "none"  # the encoder's name in settings and options
SPEC = EncoderSpec(SPELLING, f"{SPELLING}-1", "spelling", 0)
_WIDTH = 256  # of an embedding
_STEPS = np.float32(2**11)  # half precision holds every multiple of 1 / _STEPS from -1 to 1


class SpellingEncoder(Encoder):
    knows_meaning = False

    def encode(self, inputs: Sequence[str], *, with_tokens: bool) -> list[Encoded]:
        """Sketch each text's n-grams, and each token's. A token is a run of characters between spaces."""
        embeddings = sketch(hash_ngrams(inputs)).astype(np.float16)
        if not with_tokens:
            return list(map(Encoded, embeddings))
        words = [text.split(" ") for text in inputs]
        tokens = sketch(hash_ngrams([word for of_text in words for word in of_text]), 2 * _WIDTH) * _WIDTH**0.5 / 2
        tokens = tokens.astype(np.float16)
        ends = (np.cumsum([len(word) + 1 for word in of_text], dtype=np.int32) - 1 for of_text in words)
        return list(map(Encoded, embeddings, np.split(tokens, np.cumsum(list(map(len, words)))[:-1]), ends))


def sketch(ngrams: csr_array, width: int = _WIDTH) -> Vectors:
    """Fold each row of n-grams into a unit vector of `width` columns.

    It is rounded to steps that half precision holds exactly, which is much faster than converting.
    """
    return np.rint(unit(fold(ngrams, ngrams.indices, width)) * _STEPS) / _STEPS


BACKEND = SpellingEncoder
