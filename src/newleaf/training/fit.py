"""Fit a release: the heads that serve, which learn from everything, and held-out heads to score in their place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import call
from typing import NamedTuple

import numpy as np

from newleaf import progress
from newleaf.data import Example
from newleaf.data.inputs import Document
from newleaf.encoders import Encoder
from newleaf.model import Model
from newleaf.model.calibration import Calibration
from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.model.features import Features
from newleaf.model.heads import Heads
from newleaf.model.lexicon import Lexicon
from newleaf.model.novelty import LOGITS_PER_COSINE, Familiarity
from newleaf.parallel import on_all_cores
from newleaf.preparing import Preparer
from newleaf.training.balance import choose_spelling_weight
from newleaf.training.calibrate import HeldOut, calibrate, familiarity_above_nonsense, under_rule
from newleaf.training.class_head import fit_classifier
from newleaf.training.class_names import ClassNames
from newleaf.training.folds import FoldedExamples
from newleaf.training.lexicon import fit_trust
from newleaf.training.reference_inputs import ReferenceInputs
from newleaf.training.self_training import Bounds, SelfTrainer
from newleaf.training.slot_head import bare_classes, fit_slot_head
from newleaf.training.stances import fit_stances
from newleaf.training.tagger import Aids
from newleaf.training.traffic import fit_curve
from newleaf.training.wording import wording_needed

_SPELLING_ALONE = 2.5  # the weight of the n-grams with no encoder
_FEWEST_WRITTEN = 20  # held-out examples that are not traffic, for the threshold to be set on those alone
_MOST_SIDE_BY_SIDE = 50_000  # examples; with more, a class head uses the cores well, and two at once only cost memory


@dataclass(frozen=True)
class WarmStart:
    """What a warm start takes from the release before, whose encoder is this one or was tuned into it."""

    heads: Heads
    held_out_heads: Mapping[int, Heads]
    examples: Sequence[Example] | None  # None after a tuning, when every example has changed for the heads
    preparer: Preparer
    is_self_trained: bool = False  # then only its taggers are built on, so that its own labels are not handed down


@dataclass(frozen=True)
class FitTask:
    data: FoldedExamples
    preparer: Preparer
    lexicon: Lexicon
    aids: Aids
    folds_held_out: int
    features: Features
    names: ClassNames
    references: ReferenceInputs
    meaningless: Sequence[Features | None]  # of `meaningless_inputs`, where an encoder reads prepared texts
    seed: int
    reject_share: float
    rule_for: Callable[[float], ConfidenceRule] | None  # if the paper's rule decides what is unknown
    follows_traffic: bool  # whether labelled traffic decides what is unknown
    unlabelled: Features | None  # traffic to self-train on


class Fitted(NamedTuple):
    model: Model
    held_out_heads: dict[int, Heads]  # by the fold that they never saw
    self_labelled: Sequence[int] = ()  # the unlabelled rows that the model learnt from


def fit_release(task: FitTask, encoder: Encoder, parent: WarmStart | None, release: int) -> Fitted:
    """Fit the held-out and the served heads, calibrate them, and self-train if the task has unlabelled traffic."""
    examples, count = task.data.examples, task.folds_held_out
    change = None
    if parent and parent.examples is not None:
        change = _Change.since(parent.examples, parent.preparer, examples, task.preparer)
    labels = [example.label for example in examples]
    if parent:
        spelling = parent.heads.classifier.spelling
    elif not encoder.knows_meaning:
        spelling = _SPELLING_ALONE
    else:
        spelling = choose_spelling_weight(task.features, labels, task.data.folds, task.references.embedding_scale)
    cold, has_slots = bool(parent and parent.is_self_trained), any(example.slots for example in examples)
    folds = [fold for fold in range(count) if any(labels[row] is not None for row in task.data.training_rows(fold))]

    def fit_held_out(fold: int) -> Heads:
        # They start only from the same fold's earlier heads: any others have seen this fold.
        start, tick = parent.held_out_heads.get(fold) if parent else None, _ticker(fold, count + 1)
        return _fit_heads(task, task.data.training_rows(fold), start, change if start else None, spelling, tick, cold)

    # The served heads start from the first job's. A tagger trains on one core, and so does most of a small grow,
    # so then the other jobs go on in the background.
    jobs: list[Callable[[], Heads]] = [lambda: parent.heads] if parent else []
    jobs += [partial(fit_held_out, fold) for fold in folds]
    side_by_side = has_slots or (change and len(examples) <= _MOST_SIDE_BY_SIDE)
    finished = on_all_cores(call, jobs) if side_by_side else iter([job() for job in jobs])
    first = list(islice(finished, 1))
    start = first[0] if first else None
    heads = _fit_heads(task, range(len(examples)), start, change, spelling, _ticker(count, count + 1), cold)
    held_out = dict(zip(folds, [*first, *finished][bool(parent) :], strict=True))
    documents = any(isinstance(example.input, Document) for example in examples)
    fitted = Fitted(
        Model(task.preparer, encoder, heads, _calibrated(task, held_out, heads), release, task.lexicon, documents),
        held_out,
    )
    return _self_trained(task, fitted, task.unlabelled) if task.unlabelled else fitted


@dataclass(frozen=True)
class _Change:
    """How a release's examples differ from its parent's."""

    added: Set[str]  # the `line` of each new example
    labels: Set[str | None]  # that gained or lost examples
    reads_alike: bool  # whether the preparer has the same steps and templates

    @classmethod
    def since(cls, before: Sequence[Example], earlier: Preparer, after: Sequence[Example], now: Preparer) -> "_Change":
        """Compare two releases' examples. One that the new preparer reads differently counts as new."""
        reads_alike = now.reads_like(earlier)
        reread = set() if reads_alike else {example.line for example in after if now.rereads(example.text, earlier)}
        old = {example.line: example.label for example in before if example.line not in reread}
        new = {example.line: example.label for example in after}
        added, dropped = new.keys() - old.keys(), old.keys() - new.keys()
        return cls(added, {*map(new.get, added), *map(old.get, dropped)}, reads_alike)


def _fit_heads(
    task: FitTask,
    rows: Sequence[int],
    start: Heads | None,
    change: _Change | None,
    spelling: float,
    tick: Callable[[float], None],
    cold_classes: bool,
) -> Heads:
    """Fit all the heads on these rows, from `start` if there is one. With `cold_classes`, the class head ignores it."""
    examples, features = [task.data.examples[row] for row in rows], task.features.take(rows)
    labels = [example.label for example in examples]
    class_share = 0.2 if any(example.slots for example in examples) else 1.0  # of the progress shown
    classifier = fit_classifier(
        *task.names.added_to(features, labels),
        embedding_scale=task.references.embedding_scale,
        spelling=spelling,
        start=start.classifier if start and not cold_classes else None,
        changed=change.labels if change else None,
        tick=lambda done: tick(done * class_share),
    )
    slots = fit_slot_head(
        examples,
        features,
        task.aids,
        seed=task.seed,
        start=start.slots if start else None,
        added=change.added if change else None,
        tick=lambda done: tick(class_share + done * (1 - class_share)),
    )
    by_label = defaultdict(list)
    for row, label in enumerate(labels):
        by_label[label].append(row)
    known, outside = (
        [features.embeddings[by_label[label]] for label in classifier.classes],
        features.embeddings[by_label[None]],
    )
    familiarity = Familiarity.of(known, outside, LOGITS_PER_COSINE / task.references.spread)
    settled = set[str]()
    if start and change and change.reads_alike:
        settled = set(start.classifier.classes) - change.labels - start.stances.keys()
    stances = fit_stances(classifier, features.texts, labels, settled)
    trust = fit_trust(task.lexicon, examples, features.texts)
    return Heads(classifier, familiarity, slots, trust, stances, bare_classes(examples))


def _ticker(finished: int, heads: int) -> Callable[[float], None]:
    return lambda done: progress.report("Learning", round(100 * (finished + done)), 100 * heads)


def _calibrated(task: FitTask, held_out_heads: Mapping[int, Heads], served: Heads) -> Calibration:
    progress.report("Setting the unknown threshold")
    parts, sizes = _held_out_examples(task, held_out_heads)
    parts = [replace(p, features=task.aids.with_tokens(p.features)) if p.heads.slots else p for p in parts]
    above_nonsense = familiarity_above_nonsense(served, task.references.features)
    calibration = calibrate(parts, sizes, above_nonsense, task.reject_share)
    if task.rule_for:
        return under_rule(calibration, parts, len(served.classifier.classes), task.rule_for)
    needed = wording_needed(served, task.meaningless, parts, calibration, task.reject_share)
    calibration = replace(calibration, wording_needed=needed)
    traffic = _held_out_traffic(task, held_out_heads)
    return replace(calibration, traffic=fit_curve(traffic, calibration, above_nonsense, decides=task.follows_traffic))


def _self_trained(task: FitTask, fitted: Fitted, unlabelled: Features) -> Fitted:
    """The release after self-training. Each fold's heads label the traffic anew, as the served ones saw every fold."""
    model, data = fitted.model, task.data
    parts, _ = _held_out_examples(task, fitted.held_out_heads)
    familiarity = [model.calibration.familiarity(p.heads, p.features.embeddings, p.logits()) for p in parts]
    bounds = Bounds.of(model.calibration, np.concatenate([np.zeros(0), *familiarity]))
    scale = task.references.embedding_scale
    trainer = SelfTrainer(data.examples, task.features, task.names, unlabelled, model.calibration, bounds, scale)
    held_out, folds = dict(fitted.held_out_heads), list(fitted.held_out_heads) if parts else []
    for fold in progress.counting("Learning from traffic", folds, len(folds) + 1):
        held_out[fold], _ = trainer.student(held_out[fold], data.training_rows(fold))
    heads, taken = trainer.student(model.heads, range(len(data.examples)))
    return Fitted(replace(model, heads=heads, calibration=_calibrated(task, held_out, heads)), held_out, taken.tolist())


def _held_out_examples(task: FitTask, held_out: Mapping[int, Heads]) -> tuple[list[HeldOut], Counter[str | None]]:
    """The held-out examples that set the threshold, and the classes' sizes before tuned-on ones are dropped.

    Labelled traffic was chosen for being hard, so it is left out unless there is little else.
    """
    data = task.data
    none_reviewed = not any(example.reviewed and example.label is not None for example in data.examples)
    by_fold = {
        f: data.held_out(f, set(heads.classifier.classes), unreviewed=none_reviewed) for f, heads in held_out.items()
    }
    written = {fold: [row for row in rows if not data.examples[row].traffic] for fold, rows in by_fold.items()}
    by_fold = written if sum(map(len, written.values())) >= _FEWEST_WRITTEN else by_fold
    sizes = Counter(data.examples[row].label for rows in by_fold.values() for row in rows)
    return _parts(task, held_out, by_fold), sizes


def _held_out_traffic(task: FitTask, held_out: Mapping[int, Heads]) -> list[HeldOut]:
    """The held-out labelled traffic. A class that the heads do not know counts as one that they get wrong."""
    data, labels = task.data, {example.label for example in task.data.examples}
    by_fold = {fold: data.held_out(fold, labels, unreviewed=True) for fold in held_out}
    return _parts(
        task, held_out, {f: [row for row in rows if data.examples[row].traffic] for f, rows in by_fold.items()}
    )


def _parts(task: FitTask, held_out: Mapping[int, Heads], by_fold: Mapping[int, Sequence[int]]) -> list[HeldOut]:
    """Each fold's heads with those of its rows that the encoder was not tuned on. An empty fold is left out."""
    unseen = {fold: task.data.new_to_encoder(rows) for fold, rows in by_fold.items()}
    return [
        HeldOut(held_out[fold], [task.data.examples[row] for row in rows], task.features.take(rows))
        for fold, rows in unseen.items()
        if rows
    ]
