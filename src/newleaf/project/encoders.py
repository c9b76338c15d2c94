"""Choose a release's encoder, and keep a copy of it in the project."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from newleaf.data import Example
from newleaf.data.kinds import kind_of
from newleaf.data.language import foreign_share
from newleaf.encoders import Encoder, EncoderSpec, open_encoder
from newleaf.encoders.backends.spelling import SPEC, SPELLING
from newleaf.encoders.spec import write_spec
from newleaf.files import draft_folder, path_from
from newleaf.model import Model
from newleaf.preparing.spelling import Speller
from newleaf.settings import AUTO, Settings
from newleaf.store.database import Database
from newleaf.training.speller import is_plainly_english

if TYPE_CHECKING:
    from newleaf.encoders.checkpoint import Checkpoint

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
VISION = "facebook/dinov2-small"
_LANGUAGE_SAMPLE = 2000  # at most so many examples are looked up in the dictionary


@dataclass(frozen=True)
class EncoderChoice:
    encoder: Encoder
    settings: Settings  # with the encoder's revision pinned
    notes: list[str]


def setting_for(encoder: str, project: Path) -> str:
    """The setting that names an encoder. A folder is relative to the project, so that it holds in another checkout."""
    if encoder in (AUTO, SPELLING) or not Path(encoder).is_dir():
        return encoder
    path = path_from(project, Path(encoder))
    return path if path.startswith(".") or Path(path).is_absolute() else f"./{path}"


def choose_for_train(
    database: Database, settings: Settings, examples: Sequence[Example], speller: Speller | None = None
) -> EncoderChoice:
    """The encoder that the settings name or, with "auto", the one that suits the examples' kind and language.

    The examples are all text, or all images. A `speller` that was fitted to them can make the choice quicker.
    """
    kind, foreign = kind_of(examples[0].input), 0.0
    if settings.encoder in (AUTO, ENGLISH) and kind.has_words and not _dictionary_shows_english(examples, speller):
        foreign = foreign_share(example.key for example in examples)
    if settings.encoder != AUTO:
        choice = _obtain(database, settings, settings.encoder, english_only_note(foreign, "examples"))
        choice.encoder.kind.check([examples[0].input], f"The encoder {settings.encoder}")
        return choice
    if not foreign:
        return _obtain(database, settings, ENGLISH if kind.has_words else VISION, [])
    note = f"About {foreign:.0%} of the examples are not English, so newleaf uses the multilingual {MULTILINGUAL}."
    return _obtain(database, settings, MULTILINGUAL, [note])


def choose_for_grow(
    database: Database, settings: Settings, live: Model, examples: Sequence[Example], added: Sequence[Example]
) -> EncoderChoice:
    """The live release's encoder, unless it was chosen for English and the project no longer is."""
    notes, spec = [], live.encoder.spec
    if spec.name == ENGLISH and not _dictionary_shows_english(added or examples, live.preparer.speller):
        if settings.encoder == AUTO and foreign_share(example.key for example in examples):
            return choose_for_train(database, settings, examples)
        notes = english_only_note(foreign_share(example.key for example in added), "new examples")
    pinned = settings.revisions.get(settings.encoder)
    if settings.encoder != AUTO and (pinned is None or pinned not in (spec.revision, spec.tuned_from)):
        notes.append(f"The settings name the encoder {settings.encoder}. Growing keeps the live one; train changes it.")
    return EncoderChoice(live.encoder, settings, notes)


def _dictionary_shows_english(examples: Sequence[Example], speller: Speller | None) -> bool:
    """Whether the examples are plainly English, which saves the half second of loading the detector of languages."""
    sample = examples[:: 1 + len(examples) // _LANGUAGE_SAMPLE]
    return speller is not None and is_plainly_english([example.key for example in sample], speller.dictionary)


def keeping_tuned(choice: EncoderChoice, live: Encoder) -> EncoderChoice:
    """The live encoder if it was tuned from the chosen one, and otherwise the choice.

    A team that trains on every commit tunes only now and then, and must not lose that in between.
    """
    if live.spec.tuned_from != choice.encoder.spec.revision:
        return choice
    note = (
        "This release keeps the live one's tuned encoder. Pass --tune to tune anew on these files alone, "
        f"or --encoder {AUTO if choice.settings.encoder == AUTO else 'NAME'} to go back to the pretrained one."
    )
    return EncoderChoice(live, choice.settings, [*choice.notes, note])


def english_only_note(share: float, what: str) -> list[str]:
    if not share:
        return []
    return [
        f"About {share:.0%} of the {what} are not English, and this project's encoder reads only English. "
        f"For a multilingual one, train with --encoder {MULTILINGUAL}."
    ]


def keep(database: Database, checkpoint: "Checkpoint") -> Encoder:
    """Convert a checkpoint into the project's folder of encoders, unless it is there already, and open it."""
    spec, folder = checkpoint.spec, database.encoders / checkpoint.spec.revision
    if folder.is_dir() and _how_it_runs(open_encoder(folder).spec) != _how_it_runs(spec):
        revision = hashlib.sha256(f"{spec.revision} {_how_it_runs(spec)}".encode()).hexdigest()[:40]
        return keep(database, replace(checkpoint, spec=replace(spec, revision=revision)))
    if not folder.is_dir():
        with draft_folder(folder) as draft:
            checkpoint.convert(draft)
    return open_encoder(folder)


def _how_it_runs(spec: EncoderSpec) -> tuple[object, ...]:
    """What may differ under one revision, since format 1 followed fewer of a checkpoint's declarations."""
    return spec.backend, spec.window, spec.conventions


def _obtain(database: Database, settings: Settings, name: str, notes: list[str]) -> EncoderChoice:
    """Open the named encoder, fetching it unless the project has its pinned revision, and pin the revision."""
    if name == SPELLING:
        if not (folder := database.encoders / SPEC.revision).is_dir():
            with draft_folder(folder) as draft:
                write_spec(draft, SPEC)
        return EncoderChoice(
            open_encoder(folder), settings.changed(revisions={**settings.revisions, name: SPEC.revision}), []
        )
    revision = settings.revisions.get(name)
    folder = database.folder / name if name.startswith(".") else Path(name)
    kept = revision and re.fullmatch("[0-9a-f]{40}", revision) and (database.encoders / revision).is_dir()
    if not revision or not kept or folder.is_dir():  # a folder's files may have changed
        from newleaf.encoders.checkpoint import fetch  # predicting does not need the hub

        revision = keep(database, fetch(str(folder.resolve()) if folder.is_dir() else name, revision)).spec.revision
    pinned = settings.changed(revisions={**settings.revisions, name: revision})
    return EncoderChoice(open_encoder(database.encoders / revision), pinned, notes)
