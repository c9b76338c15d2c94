"""All that the heads know of a batch of inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.data.inputs import Input, text_of
from newleaf.data.text import PlainText, plain
from newleaf.model.encoder import Encoded, Encoder, SpellingEncoder
from newleaf.model.ngrams import hash_ngrams

Encode = Callable[..., list[Encoded]]


@dataclass(frozen=True)
class Features:
    texts: Sequence[PlainText]
    encoded: Sequence[Encoded]
    embeddings: NDArray[np.float32]
    ngrams: csr_array

    @classmethod
    def of(
        cls, inputs: Sequence[Input], encoder: Encoder, with_tokens: bool, encode: Encode | None = None
    ) -> "Features":
        """`encode` stands in for the encoder's own method. An image has an empty text, and so no n-grams."""
        texts = [plain(text_of(given)) for given in inputs]
        ngrams = hash_ngrams(strings := [text.text for text in texts])
        if isinstance(encoder, SpellingEncoder):  # faster than any cache
            encoded = encoder.encode(strings, with_tokens=with_tokens, ngrams=ngrams)
        else:
            seen = [text if isinstance(given, str) else given for given, text in zip(inputs, strings, strict=True)]
            encoded = (encode or encoder.encode)(seen, with_tokens=with_tokens)
        return cls(texts, encoded, np.array([item.embedding for item in encoded], np.float32), ngrams)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int]) -> "Features":
        index = np.array(rows, np.intp)
        return Features(
            [self.texts[row] for row in rows],
            [self.encoded[row] for row in rows],
            self.embeddings[index],
            self.ngrams[index],
        )
