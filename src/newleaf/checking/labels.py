"""Faults that show when each example is answered by a class head that never saw it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from newleaf import progress
from newleaf.checking.finding import Finding, Place, quoted
from newleaf.data import Example
from newleaf.data.inputs import name_of
from newleaf.data.text import excerpt
from newleaf.model.classifier import Classifier, softmax
from newleaf.model.features import Features
from newleaf.parallel import on_all_cores, one_blas_thread
from newleaf.training.balance import choose_spelling_weight
from newleaf.training.class_head import fit_classifier
from newleaf.training.folds import FOLDS, assign_folds

_LIKELY_WRONG = 10  # a label is likely wrong if another is this many times as probable
_OVERLAP = 0.3  # two classes overlap if the shares that they take from each other add up to this
_FEWEST_CONFUSED = 4  # examples that they must take from each other
_LARGE = 50_000_000  # n-grams times classes, from which the heads see only half of the n-grams


@dataclass(frozen=True)
class Doubt:
    """How far a head that never saw an example believes its label, and what it predicts instead."""

    file: str
    row: int | None
    input: str
    label: str | None
    probability: float  # of that label
    predicted: str | None
    confidence: float

    @property
    def place(self) -> Place:
        return Place(self.file, self.row, self.input, self.label)

    @property
    def is_likely_wrong(self) -> bool:
        return self.confidence >= max(0.5, _LIKELY_WRONG * self.probability)


def rank(examples: Sequence[Example], features: Features, embedding_scale: float) -> list[Doubt]:
    """Cross-validate the labels, and list the least believable first.

    An example is left out if no other fold holds its class.
    """
    labels, folds = [example.label for example in examples], [fold % FOLDS for fold in assign_folds(examples, {})]
    spelling, doubts = choose_spelling_weight(features, labels, folds, embedding_scale), list[Doubt]()
    if features.ngrams.nnz * len(set(labels)) > _LARGE:
        features = _with_half_the_ngrams(features)
    for fold in progress.counting("Cross-validating", range(FOLDS), FOLDS):
        taught = [row for row, number in enumerate(folds) if number != fold]
        known = {labels[row] for row in taught}
        scored = [row for row, number in enumerate(folds) if number == fold and labels[row] in known]
        if len(known) > 1 and scored:
            training = features.take(taught), [labels[row] for row in taught]
            head = fit_classifier(*training, embedding_scale=embedding_scale, spelling=spelling)
            doubts += _doubts(head, [examples[row] for row in scored], features.take(scored))
    return sorted(doubts, key=lambda doubt: doubt.probability)


def _with_half_the_ngrams(features: Features) -> Features:
    """Keep the n-grams whose hash is even. Those of a word overlap, so half say nearly as much as all."""
    ngrams = features.ngrams
    kept = np.flatnonzero(ngrams.indices % 2 == 0)
    starts = np.searchsorted(kept, ngrams.indptr).astype(ngrams.indptr.dtype)
    return replace(features, ngrams=csr_array((ngrams.data[kept], ngrams.indices[kept], starts), ngrams.shape))


def _doubts(head: Classifier, examples: Sequence[Example], features: Features) -> list[Doubt]:
    column_of = {label: column for column, label in enumerate(head.labels)}

    def of_part(part: tuple[range, Features]) -> list[Doubt]:
        batch, shares = [examples[row] for row in part[0]], softmax(head.logits(part[1]).astype(np.float64))
        of_label = shares[np.arange(len(batch)), [column_of[example.label] for example in batch]]
        rows = zip(batch, of_label.tolist(), shares.argmax(1), shares.max(1).tolist(), strict=True)
        return [Doubt(e.source, e.row, name_of(e.input), e.label, p, head.labels[k], top) for e, p, k, top in rows]

    with one_blas_thread():
        return list(chain.from_iterable(on_all_cores(of_part, list(features.parts()))))


def wrong_labels(ranking: Sequence[Doubt]) -> Iterator[Finding]:
    for doubt in ranking:
        if doubt.is_likely_wrong:
            labelled = f"{excerpt(doubt.input)} is labelled {quoted(doubt.label)}"
            message = f"{labelled}, but looks like {quoted(doubt.predicted)} ({doubt.confidence:.0%})."
            yield Finding("wrong label", message, [doubt.place])


def overlapping_classes(ranking: Sequence[Doubt]) -> Iterator[Finding]:
    sizes, confused = Counter(doubt.label for doubt in ranking), defaultdict(list)
    for doubt in ranking:
        if doubt.label and doubt.predicted and doubt.label != doubt.predicted:
            confused[min(doubt.label, doubt.predicted), max(doubt.label, doubt.predicted)].append(doubt)
    shares = {pair: sum(1 / sizes[doubt.label] for doubt in mistakes) for pair, mistakes in confused.items()}
    for pair in sorted(shares, key=lambda pair: -shares[pair]):
        if shares[pair] >= _OVERLAP and len(mistakes := confused[pair]) >= _FEWEST_CONFUSED:
            a, b = (f"{sum(d.label == label for d in mistakes):,} of {sizes[label]:,} {label!r}" for label in pair)
            message = f"{pair[0]!r} and {pair[1]!r} are taken for each other: {a}, and {b}."
            yield Finding("overlapping classes", message, [doubt.place for doubt in mistakes])
