"""How far the class head trusts spelling over meaning. Documents may be sorted by their topic, or by their style."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from newleaf import progress
from newleaf.model.features import Features
from newleaf.training.class_head import fit_classifier

_WEIGHTS = 1.0, 2.0, 4.0
_OF_TICKETS = 2.0  # the weight for tickets, whose embedding covers only their start
_LONG = 300  # characters; on short texts the first weight does best, and trying the others would slow training
_SCORED_FOLD = 1  # fold 0 takes no part, because it always judges the release


def choose_spelling_weight(
    features: Features, labels: Sequence[str | None], folds: Sequence[int], embedding_scale: float
) -> float:
    """The weight of the n-grams. A higher one is taken if it gains over one standard error on held-out examples."""
    if 2 * sum(bool(text.title_end) for text in features.texts) > len(features):
        return _OF_TICKETS
    taught = [row for row, fold in enumerate(folds) if fold > _SCORED_FOLD]
    scored = [row for row, fold in enumerate(folds) if fold == _SCORED_FOLD]
    if statistics.median(len(text.text) for text in features.texts) < _LONG or not taught or not scored:
        return _WEIGHTS[0]
    training, held_out = features.take(taught), features.take(scored)

    def right(weight: float) -> set[int]:
        head = fit_classifier(
            training, [labels[row] for row in taught], embedding_scale=embedding_scale, spelling=weight
        )
        guesses = np.argmax(head.logits(held_out), 1)
        return {row for row, guess in zip(scored, guesses, strict=True) if head.labels[guess] == labels[row]}

    results = {weight: right(weight) for weight in progress.counting("Weighing spelling", _WEIGHTS, len(_WEIGHTS))}
    best = _WEIGHTS[0]
    for weight, rows in results.items():
        if len(rows) - len(results[best]) > math.sqrt(len(rows ^ results[best])):
            best = weight
    return best
