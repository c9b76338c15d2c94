"""Where features come from: an encoder and its cache, which are a project's own or temporary."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from newleaf.data import Example, FilePath, Input
from newleaf.data.inputs import text_of
from newleaf.data.kinds import InputKind, kind_of
from newleaf.encoders import Encoded, Encoder
from newleaf.model import Model
from newleaf.model.features import Features
from newleaf.preparing import AS_TYPED, PreparedText, Preparer
from newleaf.project import encoders
from newleaf.settings import Settings
from newleaf.store.cache import cached_encoding
from newleaf.store.database import Database
from newleaf.training.preparer import fit_preparer
from newleaf.training.reference_inputs import ReferenceInputs
from newleaf.training.wording import meaningless_inputs


@dataclass(frozen=True)
class FeatureSource:
    encoder: Encoder
    preparer: Preparer
    cache: Path | None  # None for an export
    held: "_Held | None" = None

    @classmethod
    def of(cls, model: Model, cache: Path | None) -> "FeatureSource":
        return cls(model.encoder, model.preparer, cache)

    def features(self, inputs: Sequence[Input], *, with_tokens: bool = False) -> Features:
        if self.held and (found := self.held.features_of(inputs, self.preparer)) is not None:
            return self.with_tokens(found) if with_tokens else found
        return Features.of(inputs, self.encoder, self.preparer, with_tokens, self._encode)

    def read_by(self, preparer: Preparer, examples: Sequence[Example]) -> "FeatureSource":
        """The same encoder and features, for another release, which has this preparer and learnt these examples."""
        if not (self.held and preparer.reads_like(self.held.preparer)):
            return replace(self, preparer=preparer)
        # Their spellers differ, but neither changes a word of its own examples.
        held = replace(self.held, other_preparer=preparer, read_alike={example.input for example in examples})
        return replace(self, preparer=preparer, held=held)

    def holding(self, inputs: Sequence[Input], *, with_tokens: bool) -> "FeatureSource":
        """A source that keeps these inputs' features in memory, for work that asks for them again and again."""
        rows = {given: row for row, given in enumerate(inputs)}
        return replace(self, held=_Held(self.features(inputs, with_tokens=with_tokens), rows, self.preparer))

    def with_tokens(self, features: Features) -> Features:
        """These features with their tokens' states, which are read only when needed: they are most of the cache."""
        if features.encoded:
            return features
        texts, by_text = [text.text for text in features.texts], self.held.tokens if self.held else {}
        if missing := [text for text in dict.fromkeys(texts) if text not in by_text]:
            by_text.update(zip(missing, self._encode(missing, with_tokens=True), strict=True))
        return replace(features, encoded=[by_text[text] for text in texts])

    def classifier(self, model: Model) -> Callable[[Sequence[str]], list[str | None]]:
        """A function that gives the model's label for each of some texts."""
        return lambda texts: [answer.label for answer in model.without_slots().answer(texts, self.features(texts))]

    def references(self) -> ReferenceInputs:
        return ReferenceInputs(replace(self, preparer=AS_TYPED).features(self.encoder.reference_inputs()))

    def meaningless(self, examples: Features) -> list[Features | None]:
        """The features of each kind of meaningless input.

        Scrambled examples are among them only in a language with no dictionary, which an encoder may not know.
        """
        if not ((speller := self.preparer.speller) and self.encoder.knows_meaning):
            return []
        kinds = meaningless_inputs([] if speller.dictionary else [text.text for text in examples.texts])
        return [replace(self, preparer=AS_TYPED).features(texts) if texts else None for texts in kinds]

    def _encode(self, inputs: Sequence[Input], *, with_tokens: bool) -> list[Encoded]:
        if self.cache and self.encoder.knows_meaning:  # spelling is quicker to fold than to look up
            return cached_encoding(self.cache, self.encoder, inputs, with_tokens=with_tokens)
        return self.encoder.encode(inputs, with_tokens=with_tokens)


@dataclass(frozen=True)
class _Held:
    """Features in memory, as `preparer` read their inputs."""

    features: Features
    rows: Mapping[Input, int]
    preparer: Preparer
    tokens: dict[str, Encoded] = field(default_factory=dict)  # by prepared text, if the features have none
    other_preparer: Preparer | None = None
    read_alike: Set[Input] = frozenset()  # the inputs that `other_preparer` is known to read as `preparer` does

    def features_of(self, inputs: Sequence[Input], preparer: Preparer) -> Features | None:
        """The features of these inputs, or None unless it has them all as that preparer reads them."""
        if not all(given in self.rows for given in inputs):
            return None
        rows = [self.rows[given] for given in inputs]
        found = self.features if rows == list(range(len(self.features))) else self.features.take(rows)
        if preparer is self.preparer:
            return found
        read_alike = self.read_alike if preparer is self.other_preparer else frozenset()
        pairs = zip(inputs, found.texts, strict=True)
        texts = [text if given in read_alike else preparer.prepare(text_of(given)) for given, text in pairs]
        return replace(found, texts=texts) if all(map(PreparedText.reads_like, texts, found.texts)) else None


@contextmanager
def temporary_source(
    examples: Sequence[Example], encoder: FilePath | None, notes: list[str]
) -> Iterator[FeatureSource]:
    """A source outside any project, with the encoder and the preparer that train would choose for these examples."""
    check_one_kind(examples, None)
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder).resolve())
        settings = Settings().changed(encoder=encoder and encoders.setting_for(os.fspath(encoder), database.folder))
        preparer = fit_preparer(examples, [], [])
        choice = encoders.choose_for_train(database, settings, examples, preparer.speller)
        notes += choice.notes
        yield FeatureSource(choice.encoder, preparer, database.cache)


def check_one_kind(examples: Sequence[Example], kind: InputKind | None) -> None:
    """Refuse examples that are not of this `kind` or, if no release has settled that, of the first example's."""
    inputs = [example.input for example in examples]
    if kind:
        kind.check(inputs, "This project")
    elif inputs:
        kind_of(inputs[0]).check(inputs, f"A project has one kind of input. From {examples[0].place}, this one")
