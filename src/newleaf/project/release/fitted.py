"""A release with all that it takes to score it: its model, its held-out heads and its examples."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from sqlite3 import Connection

from newleaf.data import Example, Input
from newleaf.data.inputs import key_of, name_of
from newleaf.encoders import Encoder
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.metrics import without_slots
from newleaf.evaluation.traffic import TrafficScore, score_traffic
from newleaf.model import Model, Prediction
from newleaf.model.heads import Heads
from newleaf.project.features import FeatureSource
from newleaf.project.release.overlap import Overlap, TunedOn
from newleaf.store import releases
from newleaf.store.database import Database
from newleaf.store.examples import Entry, of_release, trained_on
from newleaf.training.folds import FEWEST_OF_TRAFFIC, FoldedExamples


@dataclass(frozen=True)
class FittedRelease:
    """In its methods, a `fold` names the held-out heads that never saw that fold, and None the served model."""

    model: Model
    held_out_heads: Mapping[int, Heads]
    entries: Sequence[Entry]
    source: FeatureSource
    renamed: Mapping[str, str] = field(default_factory=dict)  # since it was made; its answers take the new names
    removed: Collection[str] = ()
    self_labelled: Sequence[Input] = ()  # known only of one that was just fitted

    @classmethod
    def stored(cls, database: Database, db: Connection, number: int) -> "FittedRelease":
        model, held_out_heads = (
            releases.load_model(database, db, number),
            releases.load_held_out_heads(database, number),
        )
        held_out_heads = {fold: heads.remembering() for fold, heads in held_out_heads.items()}
        return cls(model, held_out_heads, of_release(db, number), FeatureSource.of(model, database.cache))

    @classmethod
    def exported(cls, model: Model) -> "FittedRelease":
        """An export has no held-out heads, and does not say what it learnt from."""
        return cls(model, {}, [], FeatureSource.of(model, None))

    def without_slots(self) -> "FittedRelease":
        """A release that gives the same labels and no slots, and so is faster."""
        heads = {fold: replace(heads, slots=None) for fold, heads in self.held_out_heads.items()}
        return replace(self, model=self.model.without_slots(), held_out_heads=heads)

    @cached_property
    def data(self) -> FoldedExamples:
        return folded(self.entries, self.model.encoder)

    @property
    def trained_on(self) -> Sequence[Example]:
        return self.data.examples

    @property
    def slot_names(self) -> set[str]:
        if self.entries or self.model.heads.slots is None:
            return {slot.name for e in self.trained_on if e.label is not None for slot in e.slots or ()}
        return {kind.name for kind in self.model.heads.slots.types}

    def classes(self, fold: int | None = None) -> set[str]:
        labels = self._model(fold).classes
        return {self.renamed.get(label, label) for label in labels if label not in self.removed}

    def seen_by(self, fold: int | None) -> Overlap:
        if fold is None:
            return Overlap(self.trained_on)
        return Overlap([self.trained_on[row] for row in self.data.training_rows(fold)])

    @cached_property
    def held_out_by_fold(self) -> dict[int, list[Pair]]:
        """Each fold's examples that can be scored, the null-labelled too, with its held-out heads' answers."""
        answers = {}
        for fold in self.held_out_heads:
            rows = self.data.new_to_encoder(self.data.held_out(fold, {*self.classes(fold), None}))
            answers[fold] = self.answered([self.trained_on[row] for row in rows], fold)
        return answers

    def held_out_answers(self) -> list[Pair]:
        return [pair for pairs in self.held_out_by_fold.values() for pair in pairs]

    def unseen_answers(self, examples: Sequence[Example], fold: int) -> dict[Input, Pair]:
        """A fold's held-out heads answer another release's examples, but for any that they or the encoder learnt.

        Where this release holds the same input out, the pair has its example, and so its slots.
        """
        found = {example.input: (example, answer) for example, answer in self.held_out_by_fold[fold]}
        if others := [example for example in examples if example.input not in found]:
            seen = self.seen_by(fold)
            pairs = self.answered(self.new_to_encoder([example for example in others if example not in seen]), fold)
            found |= {example.input: (example, answer) for example, answer in pairs}
        return found

    @cached_property
    def by_examples(self) -> "FittedRelease":
        """The same heads, under the threshold that the examples alone set."""
        if (calibration := self.model.calibration.by_examples()) == self.model.calibration:
            return self
        return replace(self, model=replace(self.model, calibration=calibration))

    def unlearnt(self, inputs: Collection[Input]) -> list[Input]:
        """Those that are no examples of this release."""
        keys = {example.key for example in self.trained_on} if inputs else set()
        return [given for given in inputs if key_of(given) not in keys]

    def on_traffic(self, sample: Mapping[Input, int]) -> TrafficScore | None:
        """How it does on traffic, by the labels that people gave to some, and a sample of the rest."""
        labelled = [(example, answer) for example, answer in self.held_out_answers() if example.traffic]
        if len(labelled) < FEWEST_OF_TRAFFIC:
            return None
        return score_traffic(labelled, self.counted_answers(sample))

    def counted_answers(self, sample: Mapping[Input, int]) -> list[tuple[Prediction, int]]:
        """The answer to each input that it did not learn from, with how often that input came."""
        inputs = self.unlearnt(sample)
        return list(zip(self.labelled(inputs), (sample[given] for given in inputs), strict=True))

    def new_to_encoder(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if not self.entries or not self.data.tuned_on(example)]

    def answered(self, examples: Sequence[Example], fold: int | None = None) -> list[Pair]:
        return list(zip(examples, self.answers(examples, fold), strict=True))

    def answers(self, examples: Sequence[Example], fold: int | None = None) -> list[Prediction]:
        model, inputs = self._model(fold), [example.input for example in examples]
        if not inputs:
            return []
        answers = model.answer(inputs, self.source.features(inputs, with_tokens=model.heads.slots is not None))
        return [self._as_today(without_slots(answer, self.model.heads.trust.unmarked)) for answer in answers]

    def labelled(self, inputs: Sequence[Input]) -> list[Prediction]:
        """The served model's answers, without slots."""
        if new := [given for given in dict.fromkeys(inputs) if given not in self._labelled]:
            answers = self.model.without_slots().answer(new, self.source.features(new))
            self._labelled.update(zip(new, map(self._as_today, answers), strict=True))
        return [_named(self._labelled[given], given) for given in inputs]

    @cached_property
    def _labelled(self) -> dict[Input, Prediction]:
        """The threshold, the gate and the candidates all ask about the same traffic."""
        return {}

    def _model(self, fold: int | None) -> Model:
        return self.model if fold is None else replace(self.model, heads=self.held_out_heads[fold])

    def _as_today(self, answer: Prediction) -> Prediction:
        if not (names := self.renamed):
            return answer
        ranking = [replace(guess, label=names.get(guess.label, guess.label)) for guess in answer.ranking]
        return replace(answer, label=answer.label and ranking[0].label, ranking=ranking)


def _named(answer: Prediction, given: Input) -> Prediction:
    """Equal images or documents may go by different paths."""
    return answer if answer.input == name_of(given) else replace(answer, input=name_of(given))


def folded(entries: Sequence[Entry], encoder: Encoder) -> FoldedExamples:
    folds = [entry.fold for entry in entries if not entry.withheld]
    return FoldedExamples(trained_on(entries), folds, TunedOn(encoder, entries).includes)
