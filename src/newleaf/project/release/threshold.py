"""Keep the unknown threshold steady when a release adds only what the machine labelled."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from newleaf.data import Input
from newleaf.model.calibration import UNKNOWN_ABOVE
from newleaf.parallel import one_blas_thread
from newleaf.project.release.fitted import FittedRelease

_MARGIN = 1e-3  # how far the threshold is put below the last input that it must let through


@one_blas_thread()
def keeping_answers(old: FittedRelease, new: FittedRelease, traffic: Collection[Input]) -> FittedRelease:
    """Lower the new release's threshold until it answers as much traffic as the old one, where their guesses agree.

    New classes and examples move the threshold that the held-out examples set. Traffic that is unlike the examples
    lies close to it, and would turn unknown though no person has said anything about it.
    """
    calibration, inputs = new.model.calibration, new.unlearnt(traffic)
    if calibration.rule or calibration.traffic or not inputs:
        return new
    before, after = old.labelled(inputs), new.model.scores(new.source.features(inputs))
    is_same = np.array(new.model.classes)[after.logits.argmax(1)] == [answer.best_guess for answer in before]
    was_answered = np.array([answer.label is not None for answer in before])
    lost = (was_answered & is_same).sum() - (is_same & (after.novelties <= UNKNOWN_ABOVE)).sum()
    below = np.sort(after.familiarity[is_same & (after.familiarity < calibration.unknown_below)])[::-1]
    if lost <= 0 or not len(below):
        return new
    lowered = replace(calibration, unknown_below=float(below[:lost][-1]) - _MARGIN)
    return replace(new, model=replace(new.model, calibration=lowered))
