"""All that the heads know of a batch of inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.data.inputs import Input, text_of
from newleaf.data.text import PlainText, plain
from newleaf.model.encoder import Encoded
from newleaf.model.ngrams import hash_ngrams


@dataclass(frozen=True)
class Features:
    texts: Sequence[PlainText]
    encoded: Sequence[Encoded]
    embeddings: NDArray[np.float32]
    ngrams: csr_array

    @classmethod
    def of(cls, inputs: Sequence[Input], encode: Callable[[list[Input]], Sequence[Encoded]]) -> "Features":
        """`encode` is given plain texts, or images. An image has an empty text, and so no n-grams."""
        texts = [plain(text_of(given)) for given in inputs]
        encoded = encode(
            [text.text if isinstance(given, str) else given for given, text in zip(inputs, texts, strict=True)]
        )
        embeddings = np.array([item.embedding for item in encoded], np.float32)
        return cls(texts, encoded, embeddings, hash_ngrams([text.text for text in texts]))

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
