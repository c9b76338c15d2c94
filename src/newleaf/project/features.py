"""Where features come from: an encoder and its cache, which are a project's own or temporary."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from newleaf.data import Example, FilePath, Image, Input
from newleaf.data.inputs import check_kind
from newleaf.model.encoder import Encoder
from newleaf.model.features import Features
from newleaf.project import encoders
from newleaf.settings import Settings
from newleaf.store.cache import cached_features
from newleaf.store.database import Database
from newleaf.training.reference_inputs import ReferenceInputs, reference_inputs


@dataclass(frozen=True)
class FeatureSource:
    encoder: Encoder
    cache: Path | None  # None for an export
    in_memory: Features | None = None
    rows: Mapping[Input, int] = field(default_factory=dict)  # of those in memory

    def features(self, inputs: Sequence[Input], *, with_tokens: bool = False) -> Features:
        if (held := self.in_memory) and (held.encoded or not with_tokens) and all(i in self.rows for i in inputs):
            rows = [self.rows[given] for given in inputs]
            return held if rows == list(range(len(held))) else held.take(rows)
        if self.cache is None:
            return Features.of(inputs, self.encoder, with_tokens)
        return cached_features(self.cache, self.encoder, inputs, with_tokens=with_tokens)

    def holding(self, inputs: Sequence[Input], *, with_tokens: bool) -> "FeatureSource":
        """A source that keeps these inputs' features in memory, for work that asks for them again and again."""
        rows = {given: row for row, given in enumerate(inputs)}
        return replace(self, in_memory=self.features(inputs, with_tokens=with_tokens), rows=rows)

    def references(self) -> ReferenceInputs:
        return ReferenceInputs(self.features(reference_inputs(self.encoder)))


@contextmanager
def temporary_source(
    examples: Sequence[Example], encoder: FilePath | None, notes: list[str]
) -> Iterator[FeatureSource]:
    """With the encoder that train would choose."""
    check_one_kind(examples, None)
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder).resolve())
        settings = Settings().changed(encoder=encoder and encoders.setting_for(os.fspath(encoder), database.folder))
        choice = encoders.choose_for_train(database, settings, examples)
        notes += choice.notes
        yield FeatureSource(choice.encoder, database.cache)


def check_one_kind(examples: Sequence[Example], takes_images: bool | None) -> None:
    """`takes_images` is None if no release has settled the kind."""
    inputs = [example.input for example in examples]
    if takes_images is not None:
        check_kind(inputs, takes_images=takes_images, whose="This project")
    elif inputs:
        whose = f"A project has one kind of input. From {examples[0].place}, this one"
        check_kind(inputs, takes_images=isinstance(inputs[0], Image), whose=whose)
