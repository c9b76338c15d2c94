"""Fit a model that belongs to no project. Its encoder lives in memory, and is kept for the next such fit."""

import os
import threading
from collections.abc import Sequence
from typing import Any, cast

from newleaf.data import Example, FilePath, Input
from newleaf.encoders import Encoded, Encoder
from newleaf.model import Model
from newleaf.model.packing import in_memory, packed_encoder, temporary_folder, write_files
from newleaf.preparing import AS_TYPED, Preparer
from newleaf.project import encoders
from newleaf.project.features import FeatureSource, check_one_kind
from newleaf.project.release.build import fit
from newleaf.project.release.entries import first_entries
from newleaf.settings import Settings
from newleaf.store.cache import cache_key
from newleaf.store.database import Database
from newleaf.training.preparer import fit_preparer

_MOST_REMEMBERED = 100_000  # embeddings, which for MiniLM take about 100 MB
_choosing = threading.Lock()
_latest: encoders.EncoderChoice | None = None


def fit_model(examples: Sequence[Example], encoder: FilePath | None, **settings: Any) -> Model:
    """The model that a first train would make of these examples, under these of a project's settings."""
    check_one_kind(examples, None)
    chosen, entries = Settings().changed(**settings), first_entries(examples)
    examples = [entry.example for entry in entries]
    preparer = AS_TYPED if chosen.as_typed else fit_preparer(examples, [], [])
    return fit(FeatureSource(_encoder_for(examples, preparer, encoder), preparer, None), chosen, entries, [], 1).model


def _encoder_for(examples: Sequence[Example], preparer: Preparer, name: FilePath | None) -> Encoder:
    """Choose as train does, in a project that already holds the latest encoder and so need not convert it again."""
    global _latest
    with _choosing, temporary_folder() as folder:
        database = Database(folder)
        settings = Settings().changed(encoder=name and encoders.setting_for(os.fspath(name), folder))
        if _latest:
            write_files(database.encoders / _latest.encoder.spec.revision, packed_encoder(_latest.encoder))
            settings = settings.changed(revisions=_latest.settings.revisions)
        choice = encoders.choose_for_train(database, settings, examples, preparer.speller)
        if not _latest or choice.encoder.spec != _latest.encoder.spec:
            choice.encoder.saw(examples[0])  # a tuned one reads what it was tuned on, while its folder is there
            remembering = cast(Encoder, _Remembering(choice.encoder))
            _latest = encoders.EncoderChoice(in_memory(remembering), choice.settings, [])
        return _latest.encoder


class _Remembering:
    """An encoder that encodes an input once, in all the fits and predictions of a search. It keeps no text."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._known: dict[bytes, Encoded] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder, name)

    def encode(self, inputs: Sequence[Input], *, with_tokens: bool) -> list[Encoded]:
        if with_tokens:
            return self._encoder.encode(inputs, with_tokens=True)
        if len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        known, keys = self._known, list(map(cache_key, inputs))
        if missing := {key: given for key, given in zip(keys, inputs, strict=True) if key not in known}:
            known.update(zip(missing, self._encoder.encode(list(missing.values()), with_tokens=False), strict=True))
        return [known[key] for key in keys]
