"""Keep a negated request from being answered as the request. An encoder hardly tells the two apart."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders.ngrams import hash_ngrams
from newleaf.model.classifier import Classifier
from newleaf.preparing.negation import Negation

_BEHIND = 2.0  # logits by which a barred class trails the best other one


def ruled_out(
    spoken_for: NDArray[np.bool_], stances: NDArray[np.int_], negations: Sequence[Negation]
) -> NDArray[np.bool_]:
    """For each text, the classes that only its negated clauses speak for, unless their examples negate like that."""
    return spoken_for & ((stances & np.array([negation.stance for negation in negations])[:, None]) == 0)


def speaks_for(classifier: Classifier, negations: Sequence[Negation]) -> NDArray[np.bool_]:
    """For each text and class, whether the wording of the negated clauses says more for it than the rest does."""
    clauses = hash_ngrams([text for negation in negations for text in (negation.negated, negation.rest)])
    evidence = classifier.spelling_logits(clauses)[:, : len(classifier.classes)]
    return (evidence[::2] > evidence[1::2]) | np.array([not negation.rest for negation in negations])[:, None]


def without(logits: NDArray[np.float32], barred: NDArray[np.bool_], general: NDArray[np.bool_]) -> NDArray[np.float32]:
    """The logits, with the `barred` classes moved just behind the best other one.

    If that one is a `general` class for saying no and already came second, it first gets half of the lead over it: the
    model knows the topic, and only the negation stands between the two.
    """
    logits, classes, rows = logits.copy(), logits[:, : barred.shape[1]], np.arange(len(logits))
    fallbacks = np.where(barred, -np.inf, classes).argmax(1)
    best, is_second = classes[rows, fallbacks], (classes > classes[rows, fallbacks][:, None]).sum(1) == 1
    best += (general[fallbacks] & is_second) * (classes.max(1) - best) / 2
    logits[:, : barred.shape[1]] = np.where(barred, np.minimum(classes, best[:, None] - _BEHIND), classes)
    logits[rows, fallbacks] = best
    return logits
