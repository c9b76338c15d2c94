"""Compare encoders on a team's own examples."""

import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from statistics import median
from typing import Any

import numpy as np

from newleaf import progress
from newleaf.data import Data, Example, FilePath, Input, Reading
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.notebook import displayed
from newleaf.data.read import read_for
from newleaf.encoders.backends.spelling import SPELLING
from newleaf.errors import NewleafError
from newleaf.evaluation.metrics import Report, score
from newleaf.model import Model
from newleaf.project.features import FeatureSource, temporary_source
from newleaf.project.scores import fit_across_folds, unscored_note
from newleaf.settings import AUTO, Settings

_FEWEST_TO_HIDE, _HIDE_ONE_IN = 3, 4  # with at least so many classes, one in so many stands in for an unknown one
_MOST_TIMED, _TIMING_SECONDS = 1000, 1.0


@dataclass(frozen=True)
class EncoderTrial:
    encoder: str  # as --encoder takes it
    accuracy: float
    margin: float  # a smaller difference from the first encoder's accuracy may be chance, at 95% confidence
    macro_f1: float | None
    slot_f1: float | None
    unknowns_caught: float | None  # of the inputs of classes that were hidden, and of those with a null label
    unknown_auroc: float | None
    one_input_ms: float
    inputs_per_second: float
    megabytes: float  # what it adds to an export


@displayed("examples", "trials: encoder accuracy margin unknowns_caught one_input_ms inputs_per_second megabytes")
@dataclass(frozen=True)
class EncoderComparison:
    trials: list[EncoderTrial]  # the first is of the encoder that train would choose
    examples: int  # that were scored for accuracy
    hidden: list[str]  # the classes that stood in for unknown ones
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def compare_encoders(*data: Data, encoders: Iterable[FilePath] = (), **options: Any) -> EncoderComparison:
    """Measure encoders on your examples: accuracy, unknowns caught, speed and size. No project is needed or changed.

    Accuracy is by five-fold cross-validation, with the same folds for all. For unknowns, a quarter of the classes are
    hidden from a second model, which should answer them unknown. Times are those of whole predictions on this machine.

    Args:
        *data: As for `Project.train`.
        encoders: Names on the Hugging Face hub, folders, or "none". The one that `train` would choose is always
            measured first. For text, "none" follows it if no others are named.
        **options: Those of `read_examples`, such as `text_column`.

    Returns:
        A comparison, whose `trials` hold the figures of each encoder.

    Raises:
        NewleafError: The examples are too few, or an encoder cannot be used. None has been measured by then.

    Examples:
        >>> import newleaf
        >>> towns = "Oslo Lima Cairo Paris Rome Delhi Quito Seoul".split()
        >>> examples = [newleaf.Example(f"will it rain in {town}", "weather") for town in towns]
        >>> examples += [newleaf.Example(f"book a flight to {town}", "flight") for town in towns]
        >>> [(trial.encoder, trial.accuracy) for trial in newleaf.compare_encoders(examples).trials]
        [('sentence-transformers/all-MiniLM-L6-v2', 1.0), ('none', 1.0)]
    """
    reading = read_for("train", data, ReadOptions(**options))
    labels = sorted({example.label for example in reading.examples if example.label is not None})
    if len(labels) < 2:
        raise NewleafError("It takes examples of at least two classes to compare encoders.")
    hidden = (
        np.random.default_rng(0).permutation(labels)[::_HIDE_ONE_IN].tolist() if len(labels) >= _FEWEST_TO_HIDE else []
    )
    named, notes = [str(name) for name in ([encoders] if isinstance(encoders, str) else encoders)], reading.notes
    with ExitStack() as stack:
        usual = stack.enter_context(temporary_source(reading.examples, AUTO, notes))
        sources = {usual.encoder.spec.name: usual}
        for name in named or [SPELLING] * usual.encoder.kind.has_words:
            if name != AUTO and name not in sources:
                sources[name] = stack.enter_context(temporary_source(reading.examples, name, notes))
        trials, first = [], dict[Input, bool]()
        for name, source in sources.items():
            progress.report(f"Measuring {name}")
            trial, right = _trial(name, source, reading, hidden, first)
            trials.append(trial)
            first = first or right
    return EncoderComparison(trials, len(first), sorted(hidden), list(dict.fromkeys(notes)))


def _trial(
    name: str, source: FeatureSource, reading: Reading, hidden: Sequence[str], first: dict[Input, bool]
) -> tuple[EncoderTrial, dict[Input, bool]]:
    """Measure one encoder, and also return whether it guessed each example's class.

    `first` says the same of the first encoder, and is empty when this is the first.
    """
    fitted = fit_across_folds(source, Settings(), reading)
    reading.notes.extend(unscored_note(fitted))
    report = score(pairs := fitted.held_out_answers(), [])
    right = {
        example.input: answer.best_guess == example.label for example, answer in pairs if example.label is not None
    }
    gains = [int(is_right) - first[given] for given, is_right in right.items() if given in first]
    # Half of a 95% interval. With one win and one loss added, a few examples that all agree do not pass for certainty.
    margin = float(1.96 * np.std([*gains, 1, -1]) / (len(gains) + 2) ** 0.5) if gains else 0.0
    unknown = (_with_hidden(source, reading, hidden) if hidden else report).unknown
    encoder = source.encoder
    trial = EncoderTrial(
        name,
        report.accuracy or 0,
        margin,
        report.macro_f1,
        report.slot_f1,
        unknown.out_of_scope_caught,
        unknown.auroc,
        *_speeds(fitted.model, reading.examples),
        sum((encoder.folder / file).stat().st_size for file in encoder.files) / 1e6,
    )
    return trial, right


def _with_hidden(source: FeatureSource, reading: Reading, hidden: Sequence[str]) -> Report:
    """Score a model that never saw the `hidden` classes. Slots do not change what is unknown, so it learns none."""
    known = [replace(example, slots=None) for example in reading.examples if example.label not in hidden]
    of_hidden = [Example(example.input, None) for example in reading.examples if example.label in hidden]
    fitted = fit_across_folds(source, Settings(), Reading(known, []))
    return score([*fitted.held_out_answers(), *fitted.answered(of_hidden)], [])


def _speeds(model: Model, examples: Sequence[Example]) -> tuple[float, float]:
    """Milliseconds for one input, and inputs a second in a batch. A slow encoder is timed on fewer."""
    inputs = [examples[row].input for row in np.random.default_rng(0).permutation(len(examples))[:_MOST_TIMED]]
    model.predict(inputs[0])
    seconds, end = [], time.perf_counter() + _TIMING_SECONDS
    for given in inputs:
        start = time.perf_counter()
        model.predict(given)
        seconds.append(time.perf_counter() - start)
        if start > end:
            break
    start = time.perf_counter()
    model.predict(batch := inputs[: 4 * len(seconds)])
    return 1000 * median(seconds), len(batch) / (time.perf_counter() - start)
