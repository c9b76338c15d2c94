"""The class head: a linear layer over the embedding and the n-grams."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.encoders.ngrams import Vocabulary, sparse_rows
from newleaf.model.features import Features


@dataclass(frozen=True)
class Classifier:
    labels: list[str | None]  # a column each; None comes last, and only if there were null-labelled examples
    vocabulary: Vocabulary
    embedding_weights: NDArray[np.float32]
    ngram_weights: NDArray[np.float32] | csr_array  # with many classes, only the larger ones are kept
    bias: NDArray[np.float32]
    spelling: float  # the weight that fitting gave the n-grams, which a grow keeps

    @cached_property
    def classes(self) -> list[str]:
        return [label for label in self.labels if label is not None]

    def logits(self, features: Features) -> NDArray[np.float32]:
        return features.embeddings @ self.embedding_weights + self.spelling_logits(features.ngrams) + self.bias

    def spelling_logits(self, ngrams: csr_array) -> NDArray[np.float32]:
        """The part of each logit that comes from the n-grams."""
        vectors, weights = self.vocabulary.vectors(ngrams), self.ngram_weights
        if isinstance(weights, csr_array):  # making the needed rows dense is three times as fast as a sparse product
            used, places = np.unique(vectors.indices, return_inverse=True)
            vectors = sparse_rows(vectors.data, places, vectors.indptr, len(used))
            weights = weights[used].toarray()
        return vectors @ weights


def label_columns(labels: Iterable[str | None]) -> list[str | None]:
    """The distinct labels in the order of the head's columns: sorted, with None last."""
    return sorted(set(labels), key=lambda label: (label is None, label or ""))


def softmax(logits: NDArray[np.floating]) -> NDArray[np.floating]:
    shifted = np.exp(logits - logits.max(-1, keepdims=True))
    return shifted / shifted.sum(-1, keepdims=True)
