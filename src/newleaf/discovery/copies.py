"""Near copies: one sentence with other numbers, typos or greetings, or one picture saved twice.

Copies are each other's nearest neighbours, so any input that came often enough would look like a class of its own.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from newleaf.model.encoder.spelling import sketch
from newleaf.model.features import Features
from newleaf.model.vectors import Rows, Vectors, mean_cosine, rows_by_number

_WIDTH, _AT_ONCE, _MEASURED = 512, 512, 12_000
_USUAL_SPELLING = 0.2
# Distances, as shares of that between two examples of a class.
_SAME, _PLAIN_COPY, _COPY, _SAME_WORDING = 0.1, 0.4, 0.5, 0.55
_COPIED_SHARE = 0.16, 0.32  # of the originals: by chance, and where copies abound
_PRIOR_ORIGINALS = 20
_TEMPLATE, _KEPT_OF_TEMPLATE = 20, 10


@dataclass(frozen=True)
class Copies:
    traffic: Vectors  # the spelling of a text, or the embedding of an image
    known: Vectors
    spread: float  # the cosine distance of two examples of a typical class
    abundance: float  # from 0, if the traffic has no more copies than paraphrases give by chance, to 1

    @classmethod
    def among(cls, parts: list[Features], by_class: list[Rows], related: float) -> "Copies":
        """`parts` are the traffic and any examples, and `related` is the cosine of two embeddings of a class."""
        if parts[0].ngrams.nnz:
            related, looks = _USUAL_SPELLING, [sketch(own.ngrams, _WIDTH) for part in parts for _, own in part.parts()]
        else:
            looks = [part.embeddings for part in parts]
        traffic, known = np.split(np.vstack(looks), [len(parts[0])])
        measured = [mean_cosine(known[rows]) for rows in by_class if len(rows) > 1]
        spread = 1 - (float(np.median(measured)) if len(measured) > 2 else max(related, mean_cosine(traffic)))
        sampled = traffic[np.random.default_rng(0).permutation(len(traffic))[:_MEASURED]]
        sizes = np.bincount(_originals(sampled, _PLAIN_COPY * spread))
        copied = (sizes > 1).sum() / (np.count_nonzero(sizes) + _PRIOR_ORIGINALS)
        return cls(traffic, known, spread, float(np.interp(copied, _COPIED_SHARE, [0, 1])))

    def thinned_traffic(self, rows: Rows, unknown: NDArray[np.bool_]) -> Rows:
        """Without copies, and in the same order. An unknown template keeps enough of them to be a class."""
        originals, kept = self._thin(self.traffic[rows])
        for family in rows_by_number(originals, len(rows)):
            if len(family) >= _TEMPLATE:
                kept[family] = np.arange(len(family)) < (_KEPT_OF_TEMPLATE if unknown[rows[family]].mean() > 0.5 else 1)
        return rows[kept]

    def thinned_examples(self, rows: Rows) -> Rows:
        return rows[self._thin(self.known[rows])[1]]

    def wordings(self, rows: Rows) -> int:
        """In how many clearly different ways this traffic is put."""
        return len(np.unique(_originals(self.traffic[rows], _SAME_WORDING * self.spread)))

    def _thin(self, vectors: Vectors) -> tuple[Rows, NDArray[np.bool_]]:
        """Each row's original, and whether it is kept. Paraphrases are alike too, and stay unless copies abound."""
        originals, least = _originals(vectors, _COPY * self.spread), np.interp(self.abundance, [0, 1], [_SAME, _COPY])
        is_apart = 1 - np.vecdot(vectors, vectors[originals]) >= least * self.spread
        return originals, is_apart | (originals == np.arange(len(vectors)))


def _originals(vectors: Vectors, distance: float) -> Rows:
    """For each row, an earlier one that is within this distance and is no copy itself, or else the row itself."""
    originals = np.arange(len(vectors))
    for start in range(0, len(vectors), _AT_ONCE):
        rows = originals[start : start + _AT_ONCE].copy()
        if start:
            earlier = np.unique(originals[:start])
            cosines = vectors[rows] @ vectors[earlier].T
            copied = cosines.max(1) > 1 - distance
            originals[rows[copied]], rows = earlier[cosines.argmax(1)[copied]], rows[~copied]
        alike = np.triu(vectors[rows] @ vectors[rows].T > 1 - distance, 1)
        for place in np.flatnonzero(alike.any(1)):
            if originals[rows[place]] == rows[place]:
                originals[rows[alike[place] & (originals[rows] == rows)]] = rows[place]
    return originals
