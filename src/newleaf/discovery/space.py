"""The space in which traffic is grouped. The project's known classes shape it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from newleaf.discovery.inputs import Inputs
from newleaf.discovery.projection import learn_projection
from newleaf.discovery.weights import Settings, trust_in
from newleaf.encoders.ngrams import Vocabulary, fold
from newleaf.model.features import Features
from newleaf.neighbours import nearest
from newleaf.parallel import on_all_cores
from newleaf.vectors import Rows, Vectors, rows_by_number, unit

_MEANING_WIDTH = 192
_SPELLING_WIDTH = 256
# The width and weight of spelling with no encoder. The embedding is then only spelling too, and blind to rarity.
_WIDTH_ALONE, _WEIGHT_ALONE = 1024, 1.5
_INPUTS_TO_A_CLASS = 3  # with no known class, this many inputs count as one class for `trust_in`
_AT_ONCE = 1024
_FEWEST_TRIED, _MOST_TRIED = 100, 1500  # anchors, on which the two strengths of denoising are compared


@dataclass(frozen=True)
class Space:
    origin: Vectors
    mapping: Vectors  # of embeddings: the whitening, and then the denoising
    vocabulary: Vocabulary
    spelling_weight: float
    spelling_width: int

    def place(self, features: Features) -> Vectors:
        return np.vstack(list(on_all_cores(self._place, [part for _, part in features.parts()])))

    def widened(self, features: Features) -> "Space":
        """This space with the new n-grams that several of these inputs share, such as the words of a new topic."""
        hashes, counts = np.unique(features.ngrams.indices, return_counts=True)
        if not len((old := self.vocabulary).hashes) or not len(new := np.setdiff1d(hashes[counts > 1], old.hashes)):
            return self
        places = np.searchsorted(old.hashes, new)
        wider = Vocabulary(np.insert(old.hashes, places, new), np.insert(old.rarity, places, old.rarity.max()))
        return replace(self, vocabulary=wider)

    def _place(self, features: Features) -> Vectors:
        meaning = unit((features.embeddings - self.origin) @ self.mapping)
        if not len(self.vocabulary.hashes):
            return meaning
        weighted = self.vocabulary.vectors(features.ngrams)
        spelling = unit(fold(weighted, self.vocabulary.hashes[weighted.indices], self.spelling_width))
        return unit(np.hstack([meaning, self.spelling_weight * spelling]))


def learn_whitening(inputs: Inputs, settings: Settings) -> tuple[Vectors, Vectors]:
    """An origin, and a map that plays down how one class's examples differ. The traffic has no part in them."""
    known, origin = inputs.classes.known, inputs.unrelated.mean(0)
    if not (of_known := rows_by_number(inputs.anchor_classes, known)):
        return origin, np.eye(len(origin), dtype=np.float32)
    by_class = [inputs.anchors.embeddings[rows] for rows in of_known]
    variances, axes = _variances(np.vstack([examples - examples.mean(0) for examples in by_class]))
    whitening = (axes / np.sqrt(1 + settings.whitening * trust_in(known) * variances)).astype(np.float32)
    origin += (1 - 1 / known) * (np.mean([examples.mean(0) for examples in by_class], 0) - origin)
    return origin, whitening @ learn_projection(unit((inputs.anchors.embeddings - origin) @ whitening), of_known)


def learn_space(inputs: Inputs, sample: Features, origin: Vectors, whitening: Vectors, settings: Settings) -> Space:
    """Learn the space from a `sample`, which is the traffic and the anchors that will be in the graph."""
    embeddings, of_known = sample.embeddings, rows_by_number(inputs.anchor_classes, inputs.classes.known)
    if not of_known:  # the mean of a few inputs may be the very thing that they share
        origin = origin + trust_in(len(embeddings) // _INPUTS_TO_A_CLASS) * (embeddings.mean(0) - origin)
    variances, axes = _variances(embeddings, lambda some: unit((some - origin) @ whitening))
    denoising, stronger = (
        (axes * (variances / (variances + 1)) ** strength)[:, -_MEANING_WIDTH:]
        for strength in (settings.denoising, settings.stronger_denoising)
    )
    # Broad topics show in a few main directions, and close classes need the lesser ones. The examples tell which.
    if len(rows := np.concatenate([np.zeros(0, np.intp), *of_known])[:_MOST_TRIED]) >= _FEWEST_TRIED:
        anchors, classes = (inputs.anchors.embeddings[rows] - origin) @ whitening, inputs.anchor_classes[rows]
        if _purity(anchors @ stronger, classes) - _purity(anchors @ denoising, classes) > settings.stronger_if_gaining:
            denoising = stronger
    spelling = (settings.spelling, _SPELLING_WIDTH) if inputs.knows_meaning else (_WEIGHT_ALONE, _WIDTH_ALONE)
    return Space(origin, whitening @ denoising, Vocabulary.of(sample.ngrams), *spelling)


def _purity(anchors: Vectors, classes: Rows) -> float:
    """The share of an anchor's neighbours that are of its class, looking as far as half a typical class."""
    neighbours, _ = nearest(unit(anchors), max(1, int(np.median(np.unique(classes, return_counts=True)[1])) // 2))
    return float(np.mean(classes[neighbours] == classes[:, None]))


def _variances(vectors: Vectors, mapped: Callable[[Vectors], Vectors] = lambda some: some) -> tuple[Vectors, Vectors]:
    """The variances along the principal axes of the `mapped` vectors, rising and with a mean of 1; and those axes."""

    def scatter(start: int) -> Vectors:
        part = mapped(vectors[start : start + _AT_ONCE])
        return part.T @ part

    variances, axes = np.linalg.eigh(sum(on_all_cores(scatter, range(0, len(vectors), _AT_ONCE))))
    return np.maximum(variances, 0) / max(variances.mean(), 1e-9), axes
