"""Erase inputs for good, from every file of a project."""

import itertools
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from sqlite3 import Connection
from typing import Any

from newleaf.data import Example, Input
from newleaf.data.inputs import Given
from newleaf.data.masking import Masker
from newleaf.data.notebook import displayed
from newleaf.encoders import open_encoder
from newleaf.encoders.checkpoint import rename_in_tuning_heads
from newleaf.encoders.spec import TUNING_HEADS_FILE
from newleaf.files import discard
from newleaf.project.upkeep.finding import Findings, Found, Query, find
from newleaf.settings import read_settings
from newleaf.store import cache, erasing, inputs, releases
from newleaf.store import examples as example_store
from newleaf.store.database import Database
from newleaf.training.lexicon import slot_values


@displayed("examples inbox terms still_containing", "erased: id kind text", "possible: id kind text reason")
@dataclass(frozen=True)
class Erasure:
    """What went, or in a dry run what would."""

    examples: int
    inbox: int
    terms: int
    still_containing: int  # other inputs, terms and names of classes that hold the words, or a part of them
    trained_on: list[int]  # releases that learnt from what was erased
    built_on: list[int]  # releases whose heads started from those
    tuned_on: list[int]  # releases whose encoder was tuned on what was erased
    erased: list[Found]
    possible: list[Found]  # what stays until a person confirms it
    renamed: dict[str, str]  # the new names of classes whose own held the words

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def erase(
    database: Database, given: Iterable[Given], containing: bool, confirmed: Collection[str], dry_run: bool
) -> Erasure:
    query = Query(given, containing, confirmed, Masker(read_settings(database.folder).redact))
    with nullcontext() if dry_run else database.writing():
        with database.transaction() if dry_run else database.change() as db:
            unpruned = [release.release for release in releases.listed(db) if not release.pruned]
            findings = find(db, query, {term for n in unpruned for term in releases.load_lexicon(database, n).terms})
            traces = erasing.find(db, findings.keys)
            erasure = _describe(database, db, findings, traces)
            if dry_run:
                return erasure
            # The files come before the rows that lead to them, so that an erase that is cut short can be run again.
            cache.keep_inputs(database.cache, traces.spared, releases.live_preparer(database, db))
            for folder in (database.sheets, database.cache / cache.TUNING):  # a tuning may be half way through them
                shutil.rmtree(folder, ignore_errors=True)
            _clean_releases(database, db, findings, erasure.trained_on, erasure.renamed)
            erasing.erase(db, traces, erasure.trained_on + erasure.built_on, findings.takes)
            erasing.unname_candidates(db, findings.is_drawn_from)
            erasing.rename_classes(db, erasure.renamed)
        with database.change() as db:
            inputs.drop_unused_images(db)
        database.compact()
    return erasure


def _describe(database: Database, db: Connection, findings: Findings, traces: erasing.Traces) -> Erasure:
    trained_on = erasing.releases_trained_on(db, traces)
    stale = set(trained_on)
    for release in releases.listed(db):
        stale.update([release.release] if release.warm_start and release.parent in stale else [])
    taken = erasing.class_names(db)
    free_names = (name for number in itertools.count(1) if (name := f"erased_{number}") not in taken)
    return Erasure(
        examples=len(set(traces.examples.values())),
        inbox=len(traces.traffic),
        terms=len(findings.terms),
        still_containing=sum(found.reason in ("words", "part") for found in findings.staying),
        trained_on=trained_on,
        built_on=sorted(stale - set(trained_on)),
        tuned_on=_tuned_on(database, db, traces.inputs),
        erased=findings.going,
        possible=[found for found in findings.staying if _needs_a_person(found, findings.query)],
        renamed=dict(zip(findings.classes, free_names, strict=False)),
    )


def _needs_a_person(found: Found, query: Query) -> bool:
    """Whether to list something that stays. An exact erase only counts the longer texts that hold the words."""
    return query.containing or found.kind == "class" or found.reason == "masked"


def _tuned_on(database: Database, db: Connection, erased: Sequence[Input]) -> list[int]:
    tuned = [r.release for r in releases.listed(db) if r.settings["tuned_from"] and not r.pruned]
    encoders = {number: open_encoder(releases.encoder_folder(database, db, number)) for number in tuned}
    return [number for number in tuned if any(encoders[number].saw(Example(given, None)) for given in erased)]


def _clean_releases(
    database: Database, db: Connection, findings: Findings, trained_on: list[int], renamed: Mapping[str, str]
) -> None:
    """Drop the words from each release's lexicon, and the names from its heads."""
    discard(releases.folder(database, releases.next_number(db)))  # one that a crash left unrecorded
    for release in releases.listed(db):
        number = release.release
        if release.pruned:
            discard(releases.folder(database, number))  # the prune may have been cut short
            continue
        lexicon = releases.load_lexicon(database, number)
        if number in trained_on or not findings.terms.isdisjoint(lexicon.terms):
            kept = [
                e for e in example_store.trained_on(example_store.of_release(db, number)) if e.key not in findings.keys
            ]
            terms = [term for term in lexicon.terms if term not in findings.terms]
            releases.replace_lexicon(database, number, replace(lexicon, terms=terms, values=slot_values(kept)))
        if renamed:
            releases.rename_in_heads(database, number, renamed)
    for file in list(database.encoders.glob(f"*/{TUNING_HEADS_FILE}")) if renamed else ():
        rename_in_tuning_heads(file.parent, renamed)
