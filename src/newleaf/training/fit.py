"""Fit a release: the heads that serve, which learn from everything, and held-out heads to score in their place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

from newleaf import progress
from newleaf.data import Example
from newleaf.data.inputs import Document
from newleaf.model import Model
from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.model.encoder import Encoder
from newleaf.model.features import Features
from newleaf.model.heads import Heads
from newleaf.model.lexicon import Lexicon
from newleaf.model.novelty import Familiarity
from newleaf.training.balance import choose_spelling_weight
from newleaf.training.calibrate import HeldOut, calibrate, under_rule
from newleaf.training.class_head import fit_classifier
from newleaf.training.folds import FoldedExamples
from newleaf.training.lexicon import fit_trust
from newleaf.training.reference_inputs import ReferenceInputs
from newleaf.training.slot_head import fit_slot_head

_LOGITS_PER_COSINE = 10.0
_SPELLING_ALONE = 2.5


@dataclass(frozen=True)
class WarmStart:
    """What a warm start takes from the release before, whose encoder is this one or was tuned into it."""

    heads: Heads
    held_out_heads: Mapping[int, Heads]
    examples: Sequence[Example] | None  # None after a tuning, when every example has changed for the heads


@dataclass(frozen=True)
class FitTask:
    data: FoldedExamples
    lexicon: Lexicon
    folds_held_out: int
    features: Features
    references: ReferenceInputs
    seed: int
    reject_share: float
    rule_for: Callable[[float], ConfidenceRule] | None  # if the paper's rule decides what is unknown


def fit_release(
    task: FitTask, encoder: Encoder, parent: WarmStart | None, release: int
) -> tuple[Model, dict[int, Heads]]:
    """The served model, and the held-out heads by the fold that they never saw."""
    examples, count = task.data.examples, task.folds_held_out
    change = _Change.between(parent.examples, examples) if parent and parent.examples is not None else None
    labels = [example.label for example in examples]
    if parent:
        spelling = parent.heads.classifier.spelling
    elif not encoder.spec.is_neural:
        spelling = _SPELLING_ALONE
    else:
        spelling = choose_spelling_weight(task.features, labels, task.data.folds, task.references.embedding_scale)
    held_out: dict[int, Heads] = {}
    for fold in range(count):
        rows = task.data.training_rows(fold)
        if any(labels[row] is not None for row in rows):
            # They start only from the same fold's earlier heads: any others have seen this fold.
            start, tick = parent.held_out_heads.get(fold) if parent else None, _ticker(fold, count + 1)
            held_out[fold] = _fit_heads(task, rows, start, change if start else None, spelling, tick)
    start = parent.heads if parent else next(iter(held_out.values()), None)
    heads = _fit_heads(task, range(len(examples)), start, change, spelling, _ticker(count, count + 1))
    progress.report("Setting the unknown threshold")
    parts, sizes = _held_out(task, held_out)
    calibration = calibrate(parts, sizes, heads, task.references.features, task.reject_share)
    if task.rule_for:
        calibration = under_rule(calibration, parts, len(heads.classifier.classes), task.rule_for)
    documents = any(isinstance(example.input, Document) for example in examples)
    return Model(encoder, heads, calibration, release, task.lexicon, documents), held_out


@dataclass(frozen=True)
class _Change:
    added: Set[str]  # lines
    labels: Set[str | None]  # that gained or lost examples

    @classmethod
    def between(cls, before: Sequence[Example], after: Sequence[Example]) -> "_Change":
        old, new = ({example.line: example.label for example in examples} for examples in (before, after))
        return cls(new.keys() - old.keys(), {label for _, label in old.items() ^ new.items()})


def _fit_heads(
    task: FitTask,
    rows: Sequence[int],
    start: Heads | None,
    change: _Change | None,
    spelling: float,
    tick: Callable[[float], None],
) -> Heads:
    examples, features = [task.data.examples[row] for row in rows], task.features.take(rows)
    labels = [example.label for example in examples]
    class_share = 0.2 if any(example.slots for example in examples) else 1.0
    classifier = fit_classifier(
        features,
        labels,
        embedding_scale=task.references.embedding_scale,
        spelling=spelling,
        start=start.classifier if start else None,
        changed=change.labels if change else None,
        tick=lambda done: tick(done * class_share),
    )
    slots = fit_slot_head(
        examples,
        features,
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
    familiarity = Familiarity.of(known, outside, _LOGITS_PER_COSINE / task.references.spread)
    return Heads(classifier, familiarity, slots, fit_trust(task.lexicon, examples, features.texts))


def _ticker(finished: int, heads: int) -> Callable[[float], None]:
    return lambda done: progress.report("Learning", round(100 * (finished + done)), 100 * heads)


def _held_out(task: FitTask, held_out_heads: Mapping[int, Heads]) -> tuple[list[HeldOut], Counter[str | None]]:
    """What each fold's heads are scored on, and how many of each class that would be if the encoder had seen none."""
    data = task.data
    none_reviewed = not any(example.reviewed and example.label is not None for example in data.examples)
    parts, sizes = [], Counter[str | None]()
    for fold, heads in held_out_heads.items():
        rows = data.held_out(fold, set(heads.classifier.classes), unreviewed=none_reviewed)
        sizes.update(data.examples[row].label for row in rows)
        if rows := data.new_to_encoder(rows):
            parts.append(HeldOut(heads, [data.examples[row] for row in rows], task.features.take(rows)))
    return parts, sizes
