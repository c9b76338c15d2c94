"""An encoder and a cache for work that makes no release: a project's own, or temporary ones."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from newleaf.data import Example, FilePath, Image, Input
from newleaf.data.inputs import check_kind
from newleaf.model import Model
from newleaf.model.encoder import Encoder
from newleaf.model.features import Features
from newleaf.project import encoders
from newleaf.store.cache import cached_features
from newleaf.store.database import Database
from newleaf.store.settings import Settings, read_settings
from newleaf.training.probes import Probes, probe_inputs


@dataclass(frozen=True)
class Workbench:
    encoder: Encoder
    cache: Path
    settings: Settings

    def features(self, inputs: Sequence[Input], *, with_tokens: bool = False) -> Features:
        return cached_features(self.cache, self.encoder, inputs, with_tokens=with_tokens)

    def probes(self) -> Probes:
        return Probes(self.features(probe_inputs(self.encoder)))


@contextmanager
def temporary(examples: Sequence[Example], encoder: FilePath | None, notes: list[str]) -> Iterator[Workbench]:
    """With the encoder that train would choose."""
    check_one_kind(examples, None)
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder).resolve())
        settings = read_settings(database.folder).changed(
            encoder=encoder and encoders.setting_for(os.fspath(encoder), database.folder)
        )
        choice = encoders.choose_for_train(database, settings, examples)
        notes += choice.notes
        yield Workbench(choice.encoder, database.cache, choice.settings)


def check_one_kind(examples: Sequence[Example], model: Model | None) -> None:
    inputs = [example.input for example in examples]
    if model:
        check_kind(inputs, takes_images=model.takes_images, whose="This project")
    elif inputs:
        whose = f"A project has one kind of input. From {examples[0].place}, this one"
        check_kind(inputs, takes_images=isinstance(inputs[0], Image), whose=whose)
