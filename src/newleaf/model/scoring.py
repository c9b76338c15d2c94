"""From features to scores: the heads and their calibration, and then the rules for what an encoder cannot see."""

import numpy as np
from scipy.sparse import csr_array

from newleaf.model import negated
from newleaf.model.calibration import UNKNOWN_ABOVE, Calibration, Scores
from newleaf.model.features import Features
from newleaf.model.heads import Heads
from newleaf.preparing.negation import Stance
from newleaf.vectors import Rows, Vectors

_JUST_UNKNOWN, _SURELY_UNKNOWN = 0.6, 0.9  # novelties


def score(heads: Heads, calibration: Calibration, features: Features) -> Scores:
    logits = heads.classifier.logits(features)
    scores = calibration.scores(heads, features.embeddings, logits)
    traffic_decides = calibration.traffic and calibration.traffic.floor is not None
    if calibration.wording_needed and not traffic_decides:
        _doubt_unworded(heads, calibration, features, scores)
    if rows := [row for row, text in enumerate(features.texts) if text.negation]:
        _heed_negations(heads, calibration, features.take(rows), np.array(rows), logits[rows], scores)
    if rows := [row for row, text in enumerate(features.texts) if text.is_untaught]:
        scores.call_unknown(np.array(rows), _SURELY_UNKNOWN)
    return scores


def _doubt_unworded(heads: Heads, calibration: Calibration, features: Features, scores: Scores) -> None:
    """Answer unknown where an input is hardly more familiar than nonsense, unless its n-grams back the guess.

    To an encoder, all lone words are a little alike, and so is all of a language that it does not know.
    """
    needed = [calibration.wording_needed[" " in text.text] for text in features.texts]
    if all(bar <= calibration.unknown_below for bar, _ in needed):
        return
    bars, shares = np.array(needed).T
    if len(rows := np.flatnonzero((scores.familiarity < bars) & (scores.novelties <= UNKNOWN_ABOVE))):
        worded = worded_share(heads, features.ngrams[rows], scores.logits[rows])
        # A class whose input may be a bare value, such as a name, must expect new wording.
        is_value = np.isin(heads.classifier.classes, heads.bare)[scores.logits[rows].argmax(1)]
        scores.call_unknown(rows[(worded < shares[rows]) & ~is_value], _JUST_UNKNOWN)


def worded_share(heads: Heads, ngrams: csr_array, logits: Vectors) -> Vectors:
    """How much of each guess's logit comes from the n-grams."""
    guesses = np.arange(len(logits)), logits[:, : len(heads.classifier.classes)].argmax(1)
    return heads.classifier.spelling_logits(ngrams)[guesses] / np.maximum(logits[guesses], 1e-3)


def _heed_negations(
    heads: Heads, calibration: Calibration, features: Features, rows: Rows, logits: Vectors, scores: Scores
) -> None:
    """Where a guess is the very request that its text negates, the answer is unknown.

    Another class may take the text, if the rest of it asks for that class or the class was taught negated requests.
    """
    each, negations = np.arange(len(rows)), [text.negation for text in features.texts if text.negation]
    spoken_for = negated.speaks_for(heads.classifier, negations)
    stances = np.array([heads.stances.get(label, 0) for label in heads.classifier.classes])
    barred = negated.ruled_out(spoken_for, stances, negations)
    taught, general = stances & Stance.TAUGHT > 0, stances == Stance.TAUGHT | Stance.DECLINES | Stance.KEEPS
    rescored = calibration.scores(heads, features.embeddings, negated.without(logits, barred, general))
    is_wrong, fallbacks = barred[each, scores.logits[rows].argmax(1)], rescored.logits.argmax(1)
    is_asked = np.array([bool(negation.rest) for negation in negations]) & ~spoken_for[each, fallbacks]
    may_answer = ~barred[each, fallbacks] & (is_asked | taught[fallbacks])
    answered = is_wrong & (rescored.novelties <= UNKNOWN_ABOVE) & may_answer
    scores.put(rows[answered], rescored, answered)
    scores.call_unknown(rows[is_wrong & ~answered], _SURELY_UNKNOWN)
