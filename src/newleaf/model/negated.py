"""Keep a negated request from being answered as the request. An encoder hardly tells the two apart."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from newleaf.model.classifier import Classifier
from newleaf.model.ngrams import hash_ngrams
from newleaf.preparing.negation import Negation, Stance


def ruled_out(classifier: Classifier, stances: Mapping[str, int], negations: Sequence[Negation]) -> NDArray[np.bool_]:
    """For each text, the classes that only its negated clauses speak for, unless their examples negate like that."""
    takes = np.array([stances.get(label, 0) for label in classifier.classes])
    barred = (takes & np.array([negation.stance for negation in negations])[:, None]) == 0
    return barred & speaks_for(classifier, negations)


def speaks_for(classifier: Classifier, negations: Sequence[Negation]) -> NDArray[np.bool_]:
    """For each text and class, whether the wording of the negated clauses says more for it than the rest does."""
    clauses = hash_ngrams([text for negation in negations for text in (negation.negated, negation.rest)])
    evidence = classifier.spelling_logits(clauses)[:, : len(classifier.classes)]
    return (evidence[::2] > evidence[1::2]) | np.array([not negation.rest for negation in negations])[:, None]


def without(logits: NDArray[np.float32], barred: NDArray[np.bool_], stances: Sequence[int]) -> NDArray[np.float32]:
    """The barred classes fall to the middle of the ranking.

    The best of those that were taught negated requests gets half of the best barred one's lead over it: the model knows
    the topic, and only the negation stands between them.
    """
    logits, classes = logits.copy(), logits[:, : barred.shape[1]]
    taught = ~barred & (np.array(stances) & Stance.TAUGHT > 0)
    heir = np.arange(len(logits)), np.where(taught, classes, -np.inf).argmax(1)
    logits[:, : barred.shape[1]] = np.where(barred, np.minimum(classes, np.median(classes, 1, keepdims=True)), classes)
    logits[heir] += taught[heir] * (classes.max(1) - classes[heir]) / 2
    return logits
