"""Near copies: one sentence with other numbers, typos or greetings, or one picture saved twice.

Copies are each other's nearest neighbours, so any input that came often enough would look like a class of its own.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.model.encoder.spelling import sketch
from newleaf.model.features import Features
from newleaf.model.vectors import Rows, Vectors, mean_cosine, rows_by_number

_WIDTH, _AT_ONCE, _MEASURED = 512, 512, 12_000
_BUCKETS = 2**22
_USUAL_SPELLING = 0.2
# Distances, as shares of that between two examples of a class.
_SAME, _SAME_PICTURE, _PLAIN_COPY, _COPY, _SAME_WORDING = 0.1, 0.2, 0.4, 0.5, 0.55
_MOST_CHANGED = 80  # n-grams, or a short sentence: texts that share only a long header are not copies
_COPIED_SHARE = 0.3, 0.42  # of the originals: by chance, and where copies abound
_PRIOR_ORIGINALS = 20
_TEMPLATE = 20, 100  # the copies that make one, where they are rare and where they abound
_KEPT_OF_TEMPLATE = 10


@dataclass(frozen=True)
class Copies:
    """Rows are those of the traffic, and then those of the examples."""

    looks: Vectors  # the spelling of a text, or the embedding of an image
    lengths: Rows
    are_images: bool
    first_example: int
    spread: float  # the cosine distance of two examples of a typical class
    abundance: float  # from 0, if the traffic has no more copies than paraphrases give by chance, to 1

    @classmethod
    def among(cls, parts: list[Features], by_class: list[Rows], related: float) -> "Copies":
        """`parts` are the traffic and any examples, and `related` is the cosine of two embeddings of a class."""
        count, ngrams = len(parts[0]), parts[0].ngrams
        lengths = np.concatenate([np.diff(part.ngrams.indptr) for part in parts])
        if ngrams.nnz:
            related, looks = _USUAL_SPELLING, _spellings(parts, np.ones(_BUCKETS, np.float32))
        else:
            looks = np.vstack([part.embeddings for part in parts])
        measured = [mean_cosine(looks[count + rows]) for rows in by_class if len(rows) > 1]
        spread = 1 - (float(np.median(measured)) if len(measured) > 2 else max(related, mean_cosine(looks[:count])))
        sampled = np.random.default_rng(0).permutation(count)[:_MEASURED]
        sizes = np.bincount(_originals(looks[sampled], lengths[sampled], _COPY * spread))
        copied = (sizes > 1).sum() / (np.count_nonzero(sizes) + _PRIOR_ORIGINALS)
        if (abundance := float(np.interp(copied, _COPIED_SHARE, [0, 1]))) and ngrams.nnz:
            originals = _shortest_originals(looks[sampled], lengths[sampled], _COPY * spread)
            looks = _spellings(parts, _substance(ngrams[sampled], originals) ** (2 * abundance))
        return cls(looks, lengths, not ngrams.nnz, count, spread, abundance)

    def thinned_traffic(self, rows: Rows, unknown: NDArray[np.bool_]) -> Rows:
        """Without copies, and in the same order. An unknown template keeps enough of them to be a class."""
        originals, kept = self._thin(rows)
        if self.are_images:
            return rows[kept]
        template = np.interp(self.abundance, [0, 1], _TEMPLATE)
        for family in rows_by_number(originals, len(rows)):
            if len(family) >= template:
                more = np.arange(len(family)) < _KEPT_OF_TEMPLATE * (unknown[rows[family]].mean() > 0.5)
                kept[family] = more | (originals[family] == family)
        return rows[kept]

    def thinned_examples(self, rows: Rows) -> Rows:
        return rows[self._thin(self.first_example + rows)[1]]

    def wordings(self, rows: Rows) -> int:
        """In how many clearly different ways this traffic is put."""
        return len(np.unique(_originals(self.looks[rows], self.lengths[rows], _SAME_WORDING * self.spread)))

    def _thin(self, rows: Rows) -> tuple[Rows, NDArray[np.bool_]]:
        """Each row's original, and whether it is kept. Paraphrases are alike too, and stay unless copies abound."""
        usual = (_SAME_PICTURE, _SAME_PICTURE) if self.are_images else (_COPY, _SAME)
        within, apart = (np.interp(self.abundance, [0, 1], [own, _PLAIN_COPY]) for own in usual)
        originals = _shortest_originals(looks := self.looks[rows], self.lengths[rows], within * self.spread)
        is_apart = 1 - np.vecdot(looks, looks[originals]) >= apart * self.spread
        return originals, is_apart | (originals == np.arange(len(rows)))


def _spellings(parts: list[Features], weights: Vectors) -> Vectors:
    runs = (own.ngrams for part in parts for _, own in part.parts())
    weighted = (csr_array((weights[own.indices % _BUCKETS], own.indices, own.indptr), own.shape) for own in runs)
    return np.vstack([sketch(own, _WIDTH) for own in weighted])


def _substance(ngrams: csr_array, originals: Rows) -> Vectors:
    """For each n-gram, how often a copy has it from its original. A greeting or a closing is seldom there."""
    copied = np.flatnonzero(originals != np.arange(len(originals)))
    shared, all_ = (
        np.bincount(own.indices % _BUCKETS, minlength=_BUCKETS) + 1
        for own in (ngrams[copied].multiply(ngrams[originals[copied]]), ngrams[copied])
    )
    return (shared / all_).astype(np.float32)


def _shortest_originals(vectors: Vectors, lengths: Rows, distance: float) -> Rows:
    """The shortest copy has the least added to it, so it is nearest to the others and best shows what they say."""
    order = np.argsort(lengths, kind="stable")
    return order[_originals(vectors[order], lengths[order], distance)][np.argsort(order)]


def _originals(vectors: Vectors, lengths: Rows, distance: float) -> Rows:
    """For each row, an earlier one that is within this distance and is no copy itself, or else the row itself."""
    originals, least = np.arange(len(vectors)), 1 - np.minimum(distance, _MOST_CHANGED / lengths.clip(1))
    for start in range(0, len(vectors), _AT_ONCE):
        rows = originals[start : start + _AT_ONCE].copy()
        if start:
            earlier = np.unique(originals[:start])
            cosines = vectors[rows] @ vectors[earlier].T
            copied = cosines.max(1) > least[rows]
            originals[rows[copied]], rows = earlier[cosines.argmax(1)[copied]], rows[~copied]
        alike = np.triu(vectors[rows] @ vectors[rows].T > least[rows], 1)
        for place in np.flatnonzero(alike.any(1)):
            if originals[rows[place]] == rows[place]:
                originals[rows[alike[place] & (originals[rows] == rows)]] = rows[place]
    return originals
