"""All that the heads know of a batch of inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from newleaf.data.inputs import Input, text_of
from newleaf.data.text import PlainText, plain
from newleaf.model.encoder import Encoded, Encoder
from newleaf.model.encoder.spelling import sketch
from newleaf.model.ngrams import hash_ngrams
from newleaf.model.vectors import Vectors

Encode = Callable[..., list[Encoded]]
_PART = 1200


@dataclass(frozen=True)
class Features:
    texts: Sequence[PlainText]
    embeddings: Vectors
    ngrams: csr_array
    encoded: Sequence[Encoded]  # with their tokens, for slots; empty if those were not asked for

    @classmethod
    def of(
        cls, inputs: Sequence[Input], encoder: Encoder, with_tokens: bool, encode: Encode | None = None
    ) -> "Features":
        """`encode` stands in for the encoder's own method. An image has an empty text, and so no n-grams."""
        texts = [plain(text_of(given)) for given in inputs]
        ngrams = hash_ngrams(strings := [text.text for text in texts])
        if encoder.spec.is_neural:
            seen = [text if isinstance(given, str) else given for given, text in zip(inputs, strings, strict=True)]
            encoded = (encode or encoder.encode)(seen, with_tokens=with_tokens)
            embeddings = np.array([item.embedding for item in encoded], np.float32)
        else:  # the n-grams are at hand, and folding them is faster than any cache
            encoded = encoder.encode(strings, with_tokens=True) if with_tokens else []
            embeddings = sketch(ngrams)
        return cls(texts, embeddings, ngrams, encoded if with_tokens else [])

    def __len__(self) -> int:
        return len(self.texts)

    def parts(self) -> Iterator[tuple[range, "Features"]]:
        """Runs of rows that are few enough to hold a logit for every class."""
        for start in range(0, len(self), _PART):
            yield (rows := range(start, min(start + _PART, len(self)))), self.take(rows)

    def joined(self, other: "Features") -> "Features":
        """Without tokens."""
        embeddings, ngrams = np.vstack([self.embeddings, other.embeddings]), vstack([self.ngrams, other.ngrams], "csr")
        return Features([*self.texts, *other.texts], embeddings, ngrams, [])

    def take(self, rows: Sequence[int]) -> "Features":
        if rows == range(len(self)):
            return self
        index, encoded = np.array(rows, np.intp), [self.encoded[row] for row in rows] if self.encoded else []
        return Features([self.texts[row] for row in rows], self.embeddings[index], self.ngrams[index], encoded)
