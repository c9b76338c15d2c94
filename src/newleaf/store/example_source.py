"""Where a project's model finds the examples that its explanations quote."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from newleaf.data import Input
from newleaf.model import Model
from newleaf.model.features import Features
from newleaf.store import examples as example_store
from newleaf.store.cache import cached_encoding
from newleaf.store.database import Database
from newleaf.vectors import Vectors


@dataclass(frozen=True)
class StoredExamples:
    database: Database

    def of_labels(self, model: Model, labels: Collection[str | None]) -> Mapping[str | None, Sequence[Input]]:
        with self.database.transaction() as db:
            by_label = {label: example_store.inputs_of_label(db, model.release, label) for label in labels}
        return {label: inputs for label, inputs in by_label.items() if inputs}

    def embeddings(self, model: Model, inputs: Sequence[Input]) -> Vectors:
        encode = partial(cached_encoding, self.database.cache, model.encoder)
        return Features.of(inputs, model.encoder, model.preparer, False, encode).embeddings
