"""Score a model on labelled data, on its own held-out examples, or by cross-validation."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from newleaf import progress
from newleaf.data import Data, FilePath, Reading
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.notebook import displayed
from newleaf.data.read import read_for
from newleaf.data.text import agreeing, listing
from newleaf.errors import NewleafError
from newleaf.evaluation.metrics import Report, class_scores, mean, score, without_slots
from newleaf.model.classifier import label_columns
from newleaf.preparing import AS_TYPED
from newleaf.project.features import FeatureSource, temporary_source
from newleaf.project.release.build import fit
from newleaf.project.release.entries import first_entries
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.state import traffic_sample
from newleaf.settings import Settings
from newleaf.store.database import Database
from newleaf.training.folds import FOLDS
from newleaf.training.preparer import fit_preparer


@displayed("label examples held_out precision recall f1 unknown")
@dataclass(frozen=True)
class ClassSummary:
    """The scores are None if no example of the class is held out."""

    label: str | None
    examples: int
    unreviewed: int
    held_out: int
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    unknown: float | None = None  # the share of its held-out examples that are answered unknown


def evaluate(release: FittedRelease, *data: Data) -> Report:
    model, reading = release.model, read_for("test", data, fields=release.model.fields)
    if not (examples := reading.examples):
        raise NewleafError("There are no examples to evaluate on.")
    inputs = [example.input for example in examples]
    model.kind.check(inputs)
    unmarked = set(model.heads.trust.unmarked) - {slot.name for example in examples for slot in example.slots or ()}
    answers = progress.counting("Predicting", model.stream(inputs), len(inputs))
    pairs = [(example, without_slots(answer, unmarked)) for example, answer in zip(examples, answers, strict=True)]
    if unlearnt := sorted({e.label for e in examples if e.label is not None} - set(model.classes)):
        reading.notes.append(
            f"The model has no class {listing(list(map(repr, unlearnt)))}, so those examples count as wrong."
        )
    trained_on = {example.key for example in release.trained_on}
    if seen := sum(example.key in trained_on for example in examples):
        reading.notes.append(
            f"The model was trained on {seen:,} of these {len(examples):,} examples, which flatters it. "
            "For fair scores, name other data or none, or pass --cross-validate."
        )
    return _with_strays(score(pairs, reading.notes), release)


def held_out(database: Database, release: FittedRelease) -> Report:
    with database.transaction() as db:
        sample = traffic_sample(db)
    pairs, on_traffic = release.held_out_answers(), release.on_traffic(sample)
    notes = [] if pairs else ["No example is held out: they are too few, are in too few groups, or none is reviewed."]
    report, wrong = score(pairs, notes), [e.input for e, a in pairs if e.label is not None and a.best_guess != e.label]
    served = {answer.input: answer.label for answer in release.labelled(wrong)}
    mistakes = [replace(mistake, answer=served[mistake.input]) for mistake in report.mistakes]
    report = replace(report, release=release.model.release, method="held out", mistakes=mistakes, on_traffic=on_traffic)
    return _with_strays(report, release)


def _with_strays(report: Report, release: FittedRelease) -> Report:
    caught = mean(answer.label is None for answer in release.labelled(release.model.encoder.strays()))
    return replace(report, unknown=replace(report.unknown, strays_caught=caught))


def summarise_classes(release: FittedRelease) -> list[ClassSummary]:
    examples, pairs = [entry.example for entry in release.entries], release.held_out_answers()
    sizes, unreviewed = Counter(e.label for e in examples), Counter(e.label for e in examples if not e.reviewed)
    scores, summaries = class_scores(pairs), []
    for label in label_columns([*sizes, *release.model.classes]):
        figures = (s.support, s.precision, s.recall, s.f1, s.unknown) if (s := scores.get(label or "")) else (0,)
        summaries.append(ClassSummary(label, sizes[label], unreviewed[label], *figures))
    return summaries


def cross_validate(*data: Data, encoder: FilePath | None = None, **options: Any) -> Report:
    """Score each fifth of the examples by heads that learnt from the rest. No project is needed.

    Args:
        *data: As for `Project.train`.
        encoder: As for `Project.train`. By default it is chosen by the data.
        **options: Those of `read_examples`, such as `text_column`.

    Returns:
        A report, as from `Project.evaluate`.

    Raises:
        NewleafError: The data cannot be read, or the examples are too few.

    Examples:
        >>> import newleaf
        >>> towns = "Oslo Lima Cairo Paris Rome Delhi Quito Seoul".split()
        >>> examples = [newleaf.Example(f"will it rain in {town}", "weather") for town in towns]
        >>> examples += [newleaf.Example(f"book a flight to {town}", "flight") for town in towns]
        >>> newleaf.cross_validate(examples, encoder="none").accuracy
        1.0
    """
    reading = read_for("train", data, ReadOptions(**options))
    _require_classes(reading)
    with temporary_source(reading.examples, encoder, reading.notes) as source:
        return across_folds(source, Settings(), reading, 0)


def across_folds(source: FeatureSource, settings: Settings, reading: Reading, release: int) -> Report:
    fitted = fit_across_folds(source, settings, reading, release)
    report = score(fitted.held_out_answers(), [*reading.notes, *unscored_note(fitted)])
    return _with_strays(replace(report, method="cross-validation"), fitted)


def unscored_note(fitted: FittedRelease) -> list[str]:
    if not (left := len(fitted.entries) - len(fitted.held_out_answers())):
        return []
    return [
        f"{agreeing(left, 'example is', 'examples are')} not scored. An example is left out if it is not reviewed, "
        "the encoder was tuned on it, several groups share it, or no other fold holds its class."
    ]


def fit_across_folds(source: FeatureSource, settings: Settings, reading: Reading, release: int = 0) -> FittedRelease:
    """Fit a release of these examples that has held-out heads for every fold."""
    _require_classes(reading)
    entries = first_entries(reading.examples)
    preparer = AS_TYPED if settings.as_typed else fit_preparer(reading.examples, reading.terms, [], source.preparer)
    fitted = fit(replace(source, preparer=preparer), settings, entries, reading.terms, release, folds=FOLDS)
    if not fitted.held_out_answers():
        raise NewleafError("The examples are too few, or in too few groups, to cross-validate.")
    return fitted


def _require_classes(reading: Reading) -> None:
    if all(example.label is None for example in reading.examples):
        raise NewleafError("There are no labelled examples to cross-validate.")
