"""Fit a release: the heads that serve, which learn from everything, and the twins that are judged in their place."""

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
from newleaf.training.folds import IN_NO_TWIN
from newleaf.training.lexicon import fit_trust
from newleaf.training.probes import Probes
from newleaf.training.slot_head import fit_slot_head

_LOGITS_PER_COSINE = 10.0
_SPELLING_ALONE = 2.5


@dataclass(frozen=True)
class Lineage:
    """What a warm start takes from the release before, whose encoder is this one or was tuned into it."""

    heads: Heads
    twins: Mapping[int, Heads]
    examples: Sequence[Example] | None  # None after a tuning, when every example has changed for the heads


@dataclass(frozen=True)
class Job:
    examples: Sequence[Example]
    lexicon: Lexicon
    folds: Sequence[int]
    twins: int
    tuned_on: Set[Example]  # by the encoder, so these set no threshold
    features: Features
    probes: Probes
    seed: int
    reject_share: float
    rule_for: Callable[[float], ConfidenceRule] | None  # if the paper's rule decides what is unknown


def fit_release(job: Job, encoder: Encoder, parent: Lineage | None, release: int) -> tuple[Model, dict[int, Heads]]:
    """The served model, and each twin by the fold that it never saw."""
    change = _Change.between(parent.examples, job.examples) if parent and parent.examples is not None else None
    count, labels = job.twins, [example.label for example in job.examples]
    if parent:
        spelling = parent.heads.classifier.spelling
    elif not encoder.spec.is_neural:
        spelling = _SPELLING_ALONE
    else:
        spelling = choose_spelling_weight(job.features, labels, job.folds, job.probes.embedding_scale)
    twins: dict[int, Heads] = {}
    for fold in range(count):
        rows = [row for row, own in enumerate(job.folds) if own not in (fold, IN_NO_TWIN)]
        if any(labels[row] is not None for row in rows):
            # A twin starts only from the twin before it: any other head has seen its fold.
            start = parent.twins.get(fold) if parent else None
            twins[fold] = _fit_heads(job, rows, start, change if start else None, spelling, _ticker(fold, count + 1))
    start = parent.heads if parent else next(iter(twins.values()), None)
    heads = _fit_heads(job, range(len(job.examples)), start, change, spelling, _ticker(count, count + 1))
    progress.report("Setting the unknown threshold")
    parts, sizes = _held_out(job, twins)
    calibration = calibrate(parts, sizes, heads, job.probes.features, job.reject_share)
    if job.rule_for:
        calibration = under_rule(calibration, parts, len(heads.classifier.classes), job.rule_for)
    documents = any(isinstance(example.input, Document) for example in job.examples)
    return Model(encoder, heads, calibration, release, job.lexicon, documents), twins


@dataclass(frozen=True)
class _Change:
    added: Set[str]  # lines
    labels: Set[str | None]  # that gained or lost examples

    @classmethod
    def between(cls, before: Sequence[Example], after: Sequence[Example]) -> "_Change":
        old, new = ({example.line: example.label for example in examples} for examples in (before, after))
        return cls(new.keys() - old.keys(), {label for _, label in old.items() ^ new.items()})


def _fit_heads(
    job: Job,
    rows: Sequence[int],
    start: Heads | None,
    change: _Change | None,
    spelling: float,
    tick: Callable[[float], None],
) -> Heads:
    examples, features = [job.examples[row] for row in rows], job.features.take(rows)
    labels = [example.label for example in examples]
    class_share = 0.2 if any(example.slots for example in examples) else 1.0
    classifier = fit_classifier(
        features,
        labels,
        embedding_scale=job.probes.embedding_scale,
        spelling=spelling,
        start=start.classifier if start else None,
        changed=change.labels if change else None,
        tick=lambda done: tick(done * class_share),
    )
    slots = fit_slot_head(
        examples,
        features,
        seed=job.seed,
        start=start.slots if start else None,
        added=change.added if change else None,
        tick=lambda done: tick(class_share + done * (1 - class_share)),
    )
    by_label = defaultdict(list)
    for row, label in enumerate(labels):
        by_label[label].append(row)
    known, outside = (
        [features.embeddings[by_label[own]] for own in classifier.classes],
        features.embeddings[by_label[None]],
    )
    familiarity = Familiarity.of(known, outside, _LOGITS_PER_COSINE / job.probes.spread)
    return Heads(classifier, familiarity, slots, fit_trust(job.lexicon, examples, features.texts))


def _ticker(finished: int, heads: int) -> Callable[[float], None]:
    return lambda done: progress.report("Learning", round(100 * (finished + done)), 100 * heads)


def _held_out(job: Job, twins: Mapping[int, Heads]) -> tuple[list[HeldOut], Counter[str | None]]:
    """What each twin is scored on, and how many of each class that would be if the encoder had seen none."""
    any_reviewed = any(example.reviewed and example.label is not None for example in job.examples)
    parts, sizes = [], Counter[str | None]()
    for fold, twin in twins.items():
        classes = set(twin.classifier.classes)
        rows = [
            row
            for row, example in enumerate(job.examples)
            if job.folds[row] == fold and example.label in classes and (example.reviewed or not any_reviewed)
        ]
        sizes.update(job.examples[row].label for row in rows)
        if rows := [row for row in rows if job.examples[row] not in job.tuned_on]:
            parts.append(HeldOut(twin, [job.examples[row] for row in rows], job.features.take(rows)))
    return parts, sizes
