"""Near copies: one sentence with other numbers, typos or greetings, or one picture saved twice.

Copies are each other's nearest neighbours, so any input that came often enough would look like a class of its own.
"""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from newleaf.discovery.weights import Settings
from newleaf.encoders.backends.spelling import sketch
from newleaf.encoders.ngrams import hash_ngrams
from newleaf.model.features import Features
from newleaf.neighbours import nearest
from newleaf.parallel import on_all_cores
from newleaf.vectors import Rows, Vectors

_WIDTH, _AT_ONCE, _ORIGINALS_AT_ONCE = 512, 512, 2048  # of a sketch; and the rows and originals in one product
_ROUGH_WIDTH, _ROUGHLY_SAME = 128, 0.85  # a narrower sketch shows quickly which few texts may be that alike
_LEAST_ALIKE = 0.6  # the cosine of a text and its copy with the most added
_MOST_CHANGED = 80  # n-grams, or a short sentence: texts that share only a long header are not copies
_SAME_CORE = 0.72  # the cosine of two copies, once what was added to them is played down
_USUALLY_SHARED = 0.3  # the prior for how often a copy shares an n-gram with its original
_IMAGINED_ORIGINALS = 100  # a prior of this many originals with no copies
_NUMBER = re.compile(r"\d+")


def originals_of(traffic: Features, settings: Settings) -> Rows:
    """For each input, the row of the shortest one that it is a copy of, which may be its own."""
    if not traffic.ngrams.nnz:
        return _first_alike(traffic.embeddings, lambda rows, originals: settings.same_input)
    ngrams = hash_ngrams([_NUMBER.sub("0", text.text) for text in traffic.texts])
    order = np.argsort(lengths := np.diff(ngrams.indptr), kind="stable")
    spellings, lengths = sketch(ngrams, _WIDTH)[order], lengths[order].clip(1).astype(np.float32)

    def cosine_above(least: float, rows: Rows, originals: Rows) -> Vectors:
        return np.maximum(least, 1 - _MOST_CHANGED / lengths[rows, None])

    def cosine_if_contained(rows: Rows, originals: Rows) -> Vectors:
        contained = settings.copy_containment / np.sqrt(lengths[rows, None]) * np.sqrt(lengths[originals])
        return np.maximum(cosine_above(_LEAST_ALIKE, rows, originals), contained, out=contained)

    # Paraphrases are alike too, so each looser rule holds only where it finds many more copies than they explain.
    first = _first_alike(spellings, cosine_if_contained)
    siblings = _first_alike(spellings, partial(cosine_above, _LEAST_ALIKE))
    if _share_with_copies(siblings) - _share_with_copies(first) > settings.siblings_abound:
        # Such as one sentence with a name or a reference after it each time. In a short one, those hide the likeness.
        cores = sketch(_without_additions(ngrams[order], siblings), _WIDTH)
        first = _first_alike(cores, partial(cosine_above, _SAME_CORE))
    elif np.mean(first != np.arange(len(first))) < settings.copies_abound:
        first = np.arange(len(first))
        if len(near := np.flatnonzero(nearest(sketch(ngrams, _ROUGH_WIDTH), 1).cosines[order, 0] > _ROUGHLY_SAME)):
            spellings, lengths = spellings[near], lengths[near]
            first[near] = near[_first_alike(spellings, partial(cosine_above, settings.same_input))]
    return order[first][np.argsort(order)]


def _without_additions(ngrams: csr_array, originals: Rows) -> csr_array:
    """The n-grams, weighted by how often a copy shares each with its original. Those of a name are seldom shared."""
    columns = np.unique(ngrams.indices, return_inverse=True)[1]
    texts = csr_array((ngrams.data, columns, ngrams.indptr))
    copies = np.flatnonzero(originals != np.arange(len(originals)))
    of_copies = texts[copies]
    shared, used = of_copies.multiply(texts[originals[copies]]).sum(0), of_copies.sum(0)
    weights = np.square((shared + _USUALLY_SHARED) / (used + 1), dtype=np.float32)
    return csr_array((weights[columns], ngrams.indices, ngrams.indptr), ngrams.shape)


def _share_with_copies(originals: Rows) -> float:
    """The share of the originals that have a copy. It is held down in a small inbox, where chance would decide."""
    families = np.bincount(originals)
    return (families > 1).sum() / (np.count_nonzero(families) + _IMAGINED_ORIGINALS)


def _first_alike(vectors: Vectors, least_cosine: Callable[[Rows, Rows], Vectors | float]) -> Rows:
    """For each row, an earlier one that is alike enough and is no copy itself, or else the row itself."""

    def cosines_of_copies(rows: Rows, originals: Rows) -> Vectors:
        cosines = vectors[rows] @ vectors[originals].T
        return cosines * (cosines > least_cosine(rows, originals))

    def best_among(rows: Rows, originals: Rows) -> tuple[Rows, Vectors]:
        cosines = cosines_of_copies(rows, originals)
        return originals[cosines.argmax(1)], cosines.max(1)

    first = np.arange(len(vectors))
    for start in range(0, len(vectors), _AT_ONCE):
        rows = first[start : start + _AT_ONCE].copy()
        if start:
            earlier = np.unique(first[:start])
            parts = np.array_split(earlier, 1 + len(earlier) // _ORIGINALS_AT_ONCE)
            best, cosines = map(np.array, zip(*on_all_cores(partial(best_among, rows), parts), strict=True))
            best, is_copy = best[cosines.argmax(0), np.arange(len(rows))], cosines.any(0)
            first[rows[is_copy]], rows = best[is_copy], rows[~is_copy]
        later_copies = np.triu(cosines_of_copies(rows, rows).T > 0, 1)
        for place in np.flatnonzero(later_copies.any(1)):
            if first[rows[place]] == rows[place]:
                first[rows[later_copies[place] & (first[rows] == rows)]] = rows[place]
    return first
