"""Build a planned release: choose its encoder, tune that if asked, and fit the heads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from newleaf.data import Example, Input, Term
from newleaf.data.inputs import key_of
from newleaf.data.language import main_language
from newleaf.data.text import excerpt, listing
from newleaf.encoders import Encoder
from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.model.lexicon import Lexicon
from newleaf.parallel import one_blas_thread
from newleaf.project import encoders
from newleaf.project.encoders import EncoderChoice
from newleaf.project.features import FeatureSource
from newleaf.project.release.fitted import FittedRelease, folded
from newleaf.project.release.overlap import Overlap
from newleaf.project.release.plan import Plan
from newleaf.project.release.threshold import keeping_answers
from newleaf.project.release.tune import TuningReport, tune_encoder
from newleaf.settings import Settings
from newleaf.store import inbox, self_labelled
from newleaf.store.cache import keep_only
from newleaf.store.database import Database
from newleaf.store.examples import Entry, trained_on
from newleaf.training.class_names import ClassNames
from newleaf.training.fit import FitTask, WarmStart, fit_release
from newleaf.training.folds import NO_FOLD, folds_wanted
from newleaf.training.lexicon import lookup_entries, slot_values
from newleaf.training.tagger import Aids
from newleaf.training.traffic import least_confidence_for

_MOST_UNLABELLED = 20_000  # inputs to self-train on
_CHUNKS_UNLABELLED = 30  # that they may fill: 1.8 million characters, or 3,000 images


@dataclass(frozen=True)
class Built:
    release: FittedRelease
    choice: EncoderChoice
    warm_start: bool
    tuning: TuningReport | None
    notes: list[str]


def build(database: Database, plan: Plan) -> Built:
    live, number, tuning = plan.state.live, plan.state.next_number, None
    choice = _choose_encoder(database, plan)
    parent = _warm_start(plan, choice.encoder)
    if plan.request.tuning:
        choice, tuning = tune_encoder(database, choice, plan.preparer, plan.entries, plan.tests, plan.request.tuning)
        keep_only(database.cache, [choice.encoder, *([live.model.encoder] if live else [])])
    if live and parent and plan.command == "rename" and not plan.has_new_conditions:
        with database.transaction() as db:
            release = replace(_renamed(live, plan), self_labelled=self_labelled.of_release(db, live.model.release))
    else:
        source, rule_for = FeatureSource(choice.encoder, plan.preparer, database.cache), partial(_confidence_rule, plan)
        release = fit(
            source,
            choice.settings,
            plan.entries,
            plan.terms,
            number,
            parent=parent,
            rule_for=rule_for,
            unlabelled=_unlabelled(database, plan),
            traffic=plan.state.traffic,
        )
        if live and plan.arriving and not (plan.changes_unknown or any(e.reviewed for e in plan.arriving)):
            release = keeping_answers(live, release, plan.state.traffic)
    release = replace(release, model=replace(release.model, fields=plan.fields))
    return Built(release, choice, parent is not None, tuning, _notes(plan, release))


@one_blas_thread()
def fit(
    source: FeatureSource,
    settings: Settings,
    entries: Sequence[Entry],
    terms: Sequence[Term],
    number: int,
    *,
    parent: WarmStart | None = None,
    folds: int | None = None,
    rule_for: Callable[[float], ConfidenceRule] | None = None,
    unlabelled: Sequence[Input] = (),
    traffic: Mapping[Input, int] = {},
) -> FittedRelease:
    """Fit a model, and held-out heads for this many `folds`, to entries that have their folds.

    It self-trains on `unlabelled`, and holds a `min_precision` on the sample of `traffic`.
    """
    data = folded(entries, source.encoder)
    inputs = [example.input for example in data.examples]
    has_slots, is_grown = any(example.slots for example in data.examples), False
    if has_slots and parent and parent.heads.slots and parent.examples:
        known, is_grown = {example.input for example in parent.examples}, True
        if new := [given for given in inputs if given not in known]:
            source.features(new, with_tokens=True)  # into the cache, so that they are encoded once
    source = source.holding(inputs, with_tokens=has_slots and not is_grown)
    rule_for = rule_for or (lambda accuracy: ConfidenceRule(accuracy, settings.increment))
    features = source.features(inputs)
    task = FitTask(
        data,
        source.preparer,
        _lexicon(terms, data.examples, source, settings),
        Aids(source.encoder, lookup_entries(terms, source.preparer.speller), source.with_tokens),
        folds or folds_wanted(data.examples),
        features,
        ClassNames.of(data.examples, source.features),
        source.references(),
        source.meaningless(features),
        settings.seed,
        settings.reject_share,
        rule_for if settings.unknown_rule == "cct" else None,
        settings.threshold_follows_traffic,
        source.features(unlabelled) if unlabelled else None,
    )
    model, held_out_heads, rows = fit_release(task, source.encoder, parent, number)
    release = FittedRelease(model, held_out_heads, entries, source, self_labelled=[unlabelled[row] for row in rows])
    least = max(settings.min_confidence, _confidence_for(settings.min_precision, release, traffic))
    return replace(release, model=replace(model, calibration=replace(model.calibration, least_confidence=least)))


def _lexicon(terms: Sequence[Term], examples: Sequence[Example], source: FeatureSource, settings: Settings) -> Lexicon:
    lexicon = Lexicon(terms, slot_values(examples), "characters" in source.preparer.steps)
    if not lexicon.types:
        return lexicon
    locale = settings.locale or main_language(example.key for example in examples)
    return replace(lexicon, locale=locale, timezone=settings.timezone)


def _confidence_for(precision: float, release: FittedRelease, traffic: Mapping[Input, int]) -> float:
    """The least confidence at which this share of the answers is right.

    It is measured on the inbox if some traffic is labelled, and otherwise on the held-out examples.
    """
    if not precision:
        return 0.0
    held_out, curve = release.held_out_answers(), release.model.calibration.traffic
    answers = [(answer, 1) for example, answer in held_out if example.traffic or not curve]
    labelled_answers = sum(answer.label is not None for answer, _ in answers)
    if curve:
        answers += release.counted_answers(traffic)
    answered = [(answer.confidence, count) for answer, count in answers if answer.label]
    confidences, counts = np.array(answered).reshape(-1, 2).T
    return least_confidence_for(precision, confidences, counts, labelled_answers)


def _unlabelled(database: Database, plan: Plan) -> list[Input]:
    """The traffic to self-train on. What anyone has labelled, or put in the test set, is never labelled again."""
    if not plan.settings.self_train:
        return []
    labelled = {e.key for e in [*plan.tests, *(entry.example for entry in [*plan.entries, *plan.pending])]}
    with database.transaction() as db:
        inputs = {key_of(given): given for given in inbox.sample(db, _MOST_UNLABELLED, _CHUNKS_UNLABELLED)}
    return [given for key, given in inputs.items() if key not in labelled]


def _choose_encoder(database: Database, plan: Plan) -> EncoderChoice:
    live, examples = plan.state.live, trained_on(plan.entries)
    if live and plan.command == "grow":
        return encoders.choose_for_grow(database, plan.settings, live.model, examples, plan.arriving)
    if live and plan.command != "train":
        return EncoderChoice(live.model.encoder, plan.settings, [])
    choice = encoders.choose_for_train(database, plan.settings, examples, plan.preparer.speller)
    if live and not (plan.request.tuning or plan.request.options.get("encoder")):
        return encoders.keeping_tuned(choice, live.model.encoder)
    return choice


def _warm_start(plan: Plan, encoder: Encoder) -> WarmStart | None:
    """The parts of the live release that fitting may start from, or None if it must start afresh.

    No head may remember an example that will judge it, or one that was erased.
    """
    live, in_tests = plan.state.live, Overlap(plan.tests)
    if not live or plan.command == "train" or plan.state.is_stale or encoder.spec != live.model.encoder.spec:
        return None
    if any(example in in_tests for example in live.trained_on):
        return None
    folds = {entry.example.key: entry.fold for entry in live.entries}
    changed_folds = any(e.fold not in (folds.get(e.example.key, e.fold), NO_FOLD) for e in plan.entries)
    examples = None if plan.request.tuning else live.trained_on
    is_self_trained = plan.state.descent[-1].self_labelled > 0
    return WarmStart(
        live.model.heads, {} if changed_folds else live.held_out_heads, examples, live.model.preparer, is_self_trained
    )


def _renamed(live: FittedRelease, plan: Plan) -> FittedRelease:
    """The live release's answers under other names, with no fitting."""
    names = plan.changes.renamed
    model = replace(live.model, heads=live.model.heads.renamed(names), release=plan.state.next_number)
    held_out_heads = {fold: heads.renamed(names) for fold, heads in live.held_out_heads.items()}
    return FittedRelease(model, held_out_heads, plan.entries, live.source)


def _confidence_rule(plan: Plan, accuracy: float) -> ConfidenceRule:
    """The paper's rule for this release. Rounds count from the last train, and a round is a grow that adds a class."""
    live, increment = plan.state.live, plan.settings.increment
    if not (plan.command != "train" and live and (before := live.model.calibration.rule)):
        return ConfidenceRule(accuracy, increment)
    rule = replace(before, increment=increment)
    return rule.next_round() if plan.changes.new_classes else rule


def _notes(plan: Plan, release: FittedRelease) -> list[str]:
    notes = list(plan.preparer_notes) if release.model.preparer is plan.preparer else []
    if seen := len(plan.tests) - len(release.new_to_encoder(plan.tests)):
        notes.append(
            f"The encoder was tuned on {seen:,} of the test examples, so they do not judge the gate. "
            "train --tune makes an encoder that has not seen them."
        )
    curve, settings = release.model.calibration.traffic, plan.settings
    if curve and curve.floor is None and plan.changes.added:
        notes.append("The threshold follows the reject_share that was chosen. --follow-traffic lets the labels set it.")
    if settings.min_precision and not curve:
        notes.append("min_precision holds only for input like the examples, until newleaf teach has labelled traffic.")
    if settings.self_train and not release.self_labelled:
        notes.append("The inbox has no traffic to self-train on. newleaf discover adds a file of it.")
    if silenced := release.model.lexicon.silenced(release.model.heads.trust):
        named = listing([f"{excerpt(term.text)} ({term.slot})" for term in silenced])
        notes.append(f"The examples mostly leave these terms' matches unmarked, so they are off: {named}.")
    return notes
