"""All that the heads know of a batch of inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, vstack

from newleaf.data.inputs import Input, text_of
from newleaf.encoders import Encoded, Encoder
from newleaf.encoders.backends.spelling import sketch
from newleaf.encoders.ngrams import hash_ngrams, stressing
from newleaf.preparing import PreparedText, Preparer
from newleaf.vectors import Vectors, unit

Encode = Callable[..., list[Encoded]]
_PART = 1200  # rows


@dataclass(frozen=True)
class Features:
    texts: Sequence[PreparedText]
    embeddings: Vectors
    ngrams: csr_array
    encoded: Sequence[Encoded]  # with their tokens, for slots; empty if those were not asked for

    @classmethod
    def of(
        cls,
        inputs: Sequence[Input],
        encoder: Encoder,
        preparer: Preparer,
        with_tokens: bool,
        encode: Encode | None = None,
    ) -> "Features":
        """Prepare and encode the inputs.

        `encode` stands in for the encoder's own method. An image has an empty text, and so no n-grams.
        """
        texts = [preparer.prepare(text_of(given)) for given in inputs]
        return cls.of_prepared(inputs, texts, encoder, with_tokens, encode)

    @classmethod
    def of_prepared(
        cls,
        inputs: Sequence[Input],
        texts: Sequence[PreparedText],
        encoder: Encoder,
        with_tokens: bool,
        encode: Encode | None = None,
    ) -> "Features":
        ngrams = hash_ngrams(strings := [text.text for text in texts])
        if any(text.title_end for text in texts):
            ngrams = stressing(ngrams, [text.text[: text.title_end] for text in texts])
        if not encoder.knows_meaning:  # the n-grams are at hand, and folding them is faster than any cache
            return cls(texts, sketch(ngrams), ngrams, encoder.encode(strings, with_tokens=True) if with_tokens else [])
        parts = list(map(encoded_parts, inputs, texts))
        encoded = (encode or encoder.encode)(list(chain.from_iterable(parts)), with_tokens=with_tokens)
        embeddings = np.array([item.embedding for item in encoded], np.float32)
        if len(encoded) > len(texts):  # some texts are in several parts, never in a project with slots
            sums = np.add.reduceat(embeddings, firsts := np.cumsum([0, *map(len, parts[:-1])]))
            is_whole = np.array([len(of_one) == 1 for of_one in parts])[:, None]
            embeddings = np.where(is_whole, embeddings[firsts], unit(sums).astype(np.float16))
        return cls(texts, embeddings, ngrams, encoded if with_tokens else [])

    def __len__(self) -> int:
        return len(self.texts)

    def parts(self) -> Iterator[tuple[range, "Features"]]:
        """These features in parts, each with its rows, that are small enough to hold a logit for every class."""
        for start in range(0, len(self), _PART):
            yield (rows := range(start, min(start + _PART, len(self)))), self.take(rows)

    def joined(self, other: "Features") -> "Features":
        """These rows and then the other's, without their tokens."""
        embeddings, ngrams = np.vstack([self.embeddings, other.embeddings]), vstack([self.ngrams, other.ngrams], "csr")
        return Features([*self.texts, *other.texts], embeddings, ngrams, [])

    def take(self, rows: Sequence[int]) -> "Features":
        if rows == range(len(self)):
            return self
        index, encoded = np.array(rows, np.intp), [self.encoded[row] for row in rows] if self.encoded else []
        return Features([self.texts[row] for row in rows], self.embeddings[index], self.ngrams[index], encoded)


def encoded_parts(given: Input, text: PreparedText) -> Sequence[Input]:
    """What the encoder reads of an input: the parts of its prepared text, or the input itself."""
    return text.parts if isinstance(given, str) else [given]
