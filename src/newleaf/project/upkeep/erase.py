"""Erase inputs for good, from every file of a project."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from newleaf.data import Example, Input, Term
from newleaf.data.image import SUFFIXES
from newleaf.data.inputs import DOCUMENT_SUFFIX, Given, checked_input, is_empty, key_of, path_of, text_of
from newleaf.data.masking import Masker, unmasked_letters
from newleaf.data.text import normalised
from newleaf.errors import NewleafError
from newleaf.files import discard
from newleaf.model.encoder import open_encoder
from newleaf.model.lexicon import Lexicon
from newleaf.settings import read_settings
from newleaf.store import cache, erasing, inputs, releases
from newleaf.store import examples as example_store
from newleaf.store.database import Database
from newleaf.training.lexicon import slot_values

_SHORTEST_PART = 3  # characters; fewer would be in nearly every text
_TELLING = 6  # letters


@dataclass(frozen=True)
class Erasure:
    examples: int
    inbox: int
    terms: int
    still_containing: int  # other inputs and terms that hold the same words
    trained_on: list[int]  # releases
    built_on: list[int]  # releases whose heads started from those
    tuned_on: list[int]  # releases whose encoder was

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def erase(database: Database, given: Iterable[Given], containing: bool) -> Erasure:
    named = [own for item in given for own in _meanings(item) if not is_empty(own)]
    as_recorded = list(map(Masker(read_settings(database.folder).redact).input, named))
    keys, paths = set(map(key_of, [*named, *as_recorded])), {own for own in named if isinstance(own, str)}
    parts = [normalised(own) for own in named if isinstance(own, str)]
    if not named or (containing and any(len(part) < _SHORTEST_PART for part in parts)):
        raise NewleafError(f"Name what to erase. With --containing, it needs {_SHORTEST_PART} characters or more.")

    # A recorded text holds the masked words. A mask with little else around it would match everyone's.
    parts += [key_of(own) for own in as_recorded if isinstance(own, str) and len(unmasked_letters(own)) >= _TELLING]

    def holds(*texts: str | None) -> bool:
        return any(part in text for text in map(normalised, filter(None, texts)) for part in parts)

    def is_erased(own: Input) -> bool:
        return key_of(own) in keys or path_of(own) in paths or (containing and holds(text_of(own), path_of(own)))

    def term_goes(term: Term) -> bool:
        return any(map(is_erased, _words_of(term)))

    with database.writing():
        with database.change() as db:
            # An example goes whole if its group or a slot's value holds the words, and under any path that it had.
            beside = {example.key for example in example_store.every(db) if holds(*_details_of(example))}
            keys.update(map(key_of, erasing.find(db, is_erased).inputs), beside if containing else ())
            traces = erasing.find(db, is_erased)
            trained_on = erasing.releases_trained_on(db, traces)
            # The files come before the rows that lead to them, so that an erase that is cut short can be run again.
            cache.forget(database.cache, traces.inputs)
            for folder in (database.sheets, database.cache / cache.TUNING):  # a tuning may be half way through them
                shutil.rmtree(folder, ignore_errors=True)
            terms, tuned_on = _clean_releases(database, db, traces.inputs, trained_on, is_erased, term_goes)
            stale = set(trained_on)
            for release in releases.listed(db):
                stale.update([release.release] if release.warm_start and release.parent in stale else [])
            erasing.erase(db, traces, sorted(stale), is_erased)
        with database.change() as db:
            inputs.drop_unused_images(db)
        database.compact()
    gone = set(filter(term_goes, terms))
    others = len((beside - keys) | {key_of(own) for own in traces.spared if holds(text_of(own), path_of(own))})
    others += sum(holds(*_words_of(term)) for term in terms - gone)
    examples = len(set(traces.examples.values()))
    return Erasure(
        examples, len(traces.traffic), len(gone), others, trained_on, sorted(stale - set(trained_on)), tuned_on
    )


def _meanings(given: Given) -> list[Input]:
    """A string is a text, or the path that a file went by. If that file is still there, it means the content too."""
    if not isinstance(given, str | Path):
        return [checked_input(given)]
    is_file = str(given).lower().endswith((DOCUMENT_SUFFIX, *SUFFIXES)) and os.path.isfile(given)  # noqa: PTH113
    return [given if isinstance(given, str) else str(given), *([checked_input(Path(given))] if is_file else [])]


def _details_of(example: Example) -> list[str | None]:
    return [example.group, *(detail for slot in example.slots or () for detail in (slot.value, slot.group))]


def _words_of(term: Term) -> list[str]:
    return [term.text.replace("\\", "") if term.kind == "regex" else term.text, term.value]


def _clean_releases(
    database: Database,
    db: Connection,
    erased: Sequence[Input],
    trained_on: list[int],
    is_erased: Callable[[Input], bool],
    term_goes: Callable[[Term], bool],
) -> tuple[set[Term], list[int]]:
    """Drop it from each lexicon. Returns all the former terms, and the releases whose encoder was tuned on it."""
    terms, tuned_on = set[Term](), []
    discard(releases.folder(database, releases.next_number(db)))  # one that a crash left unrecorded
    for release in releases.listed(db):
        number = release.release
        if release.pruned:
            discard(releases.folder(database, number))  # the prune may have been cut short
            continue
        former = releases.load_lexicon(database, number).terms
        gone = set(filter(term_goes, former))
        if gone or number in trained_on:
            kept = [e for e in example_store.trained_on(example_store.of_release(db, number)) if not is_erased(e.input)]
            lexicon = Lexicon([term for term in former if term not in gone], slot_values(kept))
            releases.replace_lexicon(database, number, lexicon)
        terms.update(former)
        if release.settings["tuned_from"]:
            encoder = open_encoder(releases.encoder_folder(database, db, number))
            tuned_on += [number] if any(encoder.saw(Example(own, None)) for own in erased) else []
    return terms, tuned_on
