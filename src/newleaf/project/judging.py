"""Gather what the gate judges by: both releases' answers to examples that neither trained on."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from sqlite3 import Connection

from newleaf import progress
from newleaf.data import Example, Input
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.damage import Trial, vanished_class, vanished_slot
from newleaf.evaluation.gate import FEWEST_TO_JUDGE, Evidence, GateReport, judge
from newleaf.evaluation.metrics import without_slots
from newleaf.model import Model, Prediction
from newleaf.model.encoder import Encoder
from newleaf.model.features import Features
from newleaf.model.heads import Heads
from newleaf.project.merging import Overlap, TunedOn
from newleaf.store import releases
from newleaf.store.cache import cached_features
from newleaf.store.database import Database
from newleaf.store.examples import Entry, of_release, trained_on
from newleaf.training.folds import IN_NO_TWIN


class AtHand:
    """The features that a release was just fitted on, which spare the gate working them out again."""

    def __init__(self, encoder: Encoder, examples: Sequence[Example], features: Features) -> None:
        self.encoder, self.features = encoder, features
        self.rows = {example.input: row for row, example in enumerate(examples)}

    def find(self, encoder: Encoder, inputs: Sequence[Input], with_tokens: bool) -> Features | None:
        rows = [self.rows[given] for given in inputs if given in self.rows]
        fits = encoder.spec == self.encoder.spec and (self.features.encoded or not with_tokens)
        return self.features.take(rows) if fits and len(rows) == len(inputs) else None


@dataclass(frozen=True)
class Contender:
    """One side of the comparison. An exported baseline has no twins and no entries."""

    model: Model
    twins: Mapping[int, Heads]
    entries: Sequence[Entry]
    cache: Path | None
    renamed: Mapping[str, str] = field(default_factory=dict)  # since it was made; its answers take the new names
    removed: Collection[str] = ()
    at_hand: AtHand | None = None

    @classmethod
    def stored(cls, database: Database, db: Connection, number: int) -> "Contender":
        model, twins = releases.load_model(database, db, number), releases.load_twins(database, number)
        return cls(model, twins, of_release(db, number), database.cache)

    @cached_property
    def trained_on(self) -> list[Example]:
        return trained_on(self.entries)

    @property
    def slot_names(self) -> set[str]:
        if self.entries or self.model.heads.slots is None:
            return {slot.name for e in self.trained_on if e.label is not None for slot in e.slots or ()}
        return {own.name for own in self.model.heads.slots.types}

    def classes(self, fold: int | None = None) -> set[str]:
        """Here and below, a `fold` names the twin that never saw it, and None the served model."""
        own = (self.model.heads if fold is None else self.twins[fold]).classifier.classes
        return {self.renamed.get(label, label) for label in own if label not in self.removed}

    def seen_by(self, fold: int | None) -> Overlap:
        if fold is None:
            return Overlap(self.trained_on)
        return Overlap(trained_on(entry for entry in self.entries if entry.fold not in (fold, IN_NO_TWIN)))

    def held_out(self) -> list[Pair]:
        """Each twin's answers to the fold that it never saw."""
        folds = {fold: self.judges(fold, also=[None]) for fold in self.twins}
        return [pair for fold, own in folds.items() for pair in zip(own, self.answers(own, fold), strict=True)]

    def judges(self, fold: int, also: Collection[None] = ()) -> list[Example]:
        """What a twin can be scored on. A label that the machine gave would only show that it agrees with itself."""
        classes = {*self.classes(fold), *also}
        held_out = trained_on(entry for entry in self.entries if entry.fold == fold)
        return self.new_to_encoder([e for e in held_out if e.reviewed and e.label in classes])

    def new_to_encoder(self, examples: Sequence[Example]) -> list[Example]:
        """An exported baseline does not say what it learnt from."""
        return [example for example in examples if not self.entries or example not in self._tuned_on]

    @cached_property
    def _tuned_on(self) -> TunedOn:
        return TunedOn(self.model.encoder, self.entries)

    def answers(self, examples: Sequence[Example], fold: int | None = None) -> list[Prediction]:
        model = self.model if fold is None else replace(self.model, heads=self.twins[fold])
        inputs = [example.input for example in examples]
        if self.cache is None or not inputs:
            answers = model.predict(inputs)
        else:
            with_tokens = model.heads.slots is not None
            features = self.at_hand and self.at_hand.find(model.encoder, inputs, with_tokens)
            features = features or cached_features(self.cache, model.encoder, inputs, with_tokens=with_tokens)
            answers = model.answer(inputs, features)
        return [self._as_today(without_slots(answer, self.model.heads.trust.unmarked)) for answer in answers]

    def _as_today(self, answer: Prediction) -> Prediction:
        if not (names := self.renamed):
            return answer
        ranking = [replace(guess, label=names.get(guess.label, guess.label)) for guess in answer.ranking]
        return replace(answer, label=answer.label and ranking[0].label, ranking=ranking)


def run_gate(
    old: Contender | None, new: Contender, tests: Sequence[Example], allow: Collection[str], force: bool
) -> GateReport:
    progress.report("Checking the gate")
    old = old and replace(old, at_hand=new.at_hand)
    old_classes = sorted(old.classes()) if old else []
    former = [*(old.trained_on if old else []), *tests]
    vanished = [
        vanished_class(label, new.answers([example for example in former if example.label == label]))
        for label in old_classes
        if label not in new.model.classes
    ]
    vanished += map(vanished_slot, sorted(old.slot_names - new.slot_names) if old else [])
    return judge(
        [_held_out(old, new), _test_set(old, new, tests)],
        old_classes=set(old_classes),
        classes=new.model.classes,
        vanished=vanished,
        allow=allow,
        force=force,
    )


def _held_out(old: Contender | None, new: Contender) -> Evidence:
    trials, answers = [], []
    keys = {example.key for example in new.trained_on}
    for fold in new.twins:
        examples = new.judges(fold)
        pairs = list(zip(examples, new.answers(examples, fold), strict=True))
        answers += pairs
        if old and fold in old.twins:
            # What the new release no longer learns from still judges it, or a forgotten file would do no damage.
            seen, classes = new.seen_by(fold), new.classes()
            gone = [e for e in old.judges(fold) if e.key not in keys and e.label in classes and e not in seen]
            gone = new.new_to_encoder(gone)
            pairs += zip(gone, new.answers(gone, fold), strict=True)
            trials += _trials(old, pairs, fold)
    if old:
        # Gains on added examples could hide damage to the others, so they judge only a class that has no others.
        known = {entry.example.key for entry in old.entries}
        kept = Counter(trial.example.label for trial in trials if trial.example.key in known)
        trials = [t for t in trials if t.example.key in known or kept[t.example.label] < FEWEST_TO_JUDGE]
    return Evidence("held out", trials, answers)


def _test_set(old: Contender | None, new: Contender, tests: Sequence[Example]) -> Evidence:
    examples = new.new_to_encoder([example for example in tests if example.label is not None and example.reviewed])
    answers = list(zip(examples, new.answers(examples), strict=True))
    return Evidence("test", _trials(old, answers, None) if old and answers else [], answers)


def _trials(old: Contender, pairs: Sequence[tuple[Example, Prediction]], fold: int | None) -> list[Trial]:
    """The old side answers too, where it knows the class and did not train on the example."""
    seen, classes = old.seen_by(fold), old.classes(fold)
    fair = set(old.new_to_encoder([e for e, _ in pairs if e.label in classes and e not in seen]))
    pairs = [(example, answer) for example, answer in pairs if example in fair]
    before = old.answers([example for example, _ in pairs], fold)
    return [Trial(example, earlier, answer) for (example, answer), earlier in zip(pairs, before, strict=True)]
