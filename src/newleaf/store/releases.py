"""Releases: a row in the database and a folder of plain files. The folder is written first, and the row commits it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from newleaf.checksums import write_sealed
from newleaf.data.inputs import Input, name_of
from newleaf.data.kinds import DOCUMENTS, InputKind
from newleaf.data.notebook import displayed
from newleaf.encoders import Encoder, open_encoder
from newleaf.errors import DamageError, NewleafError
from newleaf.files import draft_folder
from newleaf.formats import known_fields
from newleaf.model import Model
from newleaf.model.folders import Draft, Folder
from newleaf.model.heads import Heads
from newleaf.model.lexicon import Lexicon
from newleaf.model.model import HEADS_FILE, MODEL_FILE, WORDS_FILE, load_preparer, read_description, save_model
from newleaf.preparing import AS_TYPED, Preparer
from newleaf.store import inputs
from newleaf.store.database import Database

Grown = tuple[Heads, Mapping[int, Heads]]  # a release's served and held-out heads
_HELD_OUT = "twin"  # a file of held-out heads is named by this and its fold


@displayed("release created command examples classes gate.verdict")
@dataclass(frozen=True)
class Release:
    release: int
    parent: int | None
    created: str
    command: str
    warm_start: bool  # whether its heads started from its parent's
    examples: int
    classes: int
    changes: dict[str, Any]
    settings: dict[str, Any]
    gate: dict[str, Any]
    pruned: bool = False  # its files are gone
    unsaved_settings: dict[str, Any] = field(default_factory=dict)  # its options, if it did not go live when made
    self_labelled: int = 0  # how many inputs of the inbox it learnt from under its own labels

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def listed(db: Connection) -> list[Release]:
    return [_parsed(db, record) for (record,) in db.execute("SELECT record FROM releases ORDER BY number")]


def find(db: Connection, number: int | None) -> Release:
    """The release with this number, or the live one."""
    if number is None and (number := live(db)) is None:
        raise NewleafError("No release is live. Make one with newleaf train or grow, or promote one.")
    if not 0 < number < next_number(db):
        raise NewleafError(f"There is no release {number}. The newest is {next_number(db) - 1}.")
    return _parsed(db, db.execute("SELECT record FROM releases WHERE number = ?", [number]).fetchone()[0])


def _parsed(db: Connection, record: str) -> Release:
    """A release from its stored record, with the moved traffic that the inbox still holds put back into its gate."""
    release = Release(**known_fields(Release, json.loads(record)))
    if traffic := release.gate["traffic"]:
        query = "SELECT move, line, path FROM moved JOIN inbox ON id = input WHERE release = ? ORDER BY moved.rowid"
        for move, line, path in db.execute(query, [release.release]):
            traffic["moves"][move]["inputs"].append(name_of(inputs.input_from(db, line, path)))
    return release


def _stored(record: dict[str, Any]) -> str:
    """A record as JSON, without the words of the traffic that moved. Those stay in the inbox, and expire with it."""
    if traffic := record["gate"]["traffic"]:
        moves = [move | {"inputs": []} for move in traffic["moves"]]
        record = record | {"gate": record["gate"] | {"traffic": traffic | {"moves": moves}}}
    return json.dumps(record)


def find_kept(db: Connection, number: int | None) -> Release:
    """As `find`, but it refuses a release whose files were pruned."""
    if (release := find(db, number)).pruned:
        raise NewleafError(
            f"Release {release.release} was pruned, and only its record is left. newleaf releases shows which are kept."
        )
    return release


def descent(db: Connection, number: int | None) -> list[Release]:
    """A release and those that it came from, oldest first."""
    return [] if number is None else descent_of(listed(db), find(db, number).release)


def descent_of(records: Sequence[Release], number: int | None) -> list[Release]:
    """As `descent`, from the records that `listed` gave."""
    lineage = []
    while number is not None:
        lineage.append(records[number - 1])
        number = lineage[-1].parent
    return lineage[::-1]


def pruned(db: Connection) -> list[int]:
    return [number for (number,) in db.execute("SELECT number FROM releases WHERE json_extract(record, '$.pruned')")]


def is_stale(db: Connection, number: int) -> bool:
    """Whether its heads learnt from something that has been erased since."""
    return bool(db.execute("SELECT 1 FROM stale WHERE release = ?", [number]).fetchone())


def update(db: Connection, number: int, **changes: Any) -> None:
    """Change these keys of a release's record, and keep whatever else it holds."""
    (record,) = db.execute("SELECT record FROM releases WHERE number = ?", [number]).fetchone()
    db.execute("UPDATE releases SET record = ? WHERE number = ?", [_stored(json.loads(record) | changes), number])


def next_number(db: Connection) -> int:
    return db.execute("SELECT coalesce(max(number), 0) + 1 FROM releases").fetchone()[0]


def add(db: Connection, release: Release, encoder: Encoder) -> None:
    row = release.release, release.parent, encoder.folder.name, _stored(release.to_dict())
    db.execute("INSERT INTO releases VALUES (?, ?, ?, ?)", row)


def add_moved(db: Connection, number: int, moves: Sequence[Sequence[Input]]) -> None:
    """Store the inputs that the gate's report shows for each move of the release's replayed traffic."""
    rows = [(number, move, inputs.stored_form(given)[0]) for move, shown in enumerate(moves) for given in shown]
    db.executemany("INSERT INTO moved SELECT ?, ?, id FROM inbox WHERE line = ?", rows)


def live(db: Connection) -> int | None:
    row = db.execute("SELECT release FROM live ORDER BY position DESC LIMIT 1").fetchone()
    return row[0] if row else None


def live_version(db: Connection) -> object:
    """A value that changes with the live release, and when an erase takes examples or names out of that."""
    return db.execute("SELECT number, record FROM releases WHERE number = ?", [live(db)]).fetchone()


def founded(db: Connection) -> str:
    """When the first release was made."""
    return db.execute("SELECT json_extract(record, '$.created') FROM releases WHERE number = 1").fetchone()[0]


def first_with_traffic(db: Connection, numbers: Sequence[int]) -> int | None:
    """The first of these releases that has an example which is traffic."""
    traffic = "SELECT id FROM examples WHERE json_extract(line, '$.traffic')"
    among = "SELECT value FROM json_each(?)"
    query = f"SELECT min(release) FROM members WHERE release IN ({among}) AND example IN ({traffic})"
    return db.execute(query, [json.dumps(numbers)]).fetchone()[0]


def live_history(db: Connection) -> list[int]:
    """The releases that rollbacks would return to, and then the live one."""
    return [number for (number,) in db.execute("SELECT release FROM live ORDER BY position")]


def make_live(db: Connection, number: int) -> None:
    if live(db) != number:
        db.execute("INSERT INTO live (release) VALUES (?)", [number])


def mark_was_live(db: Connection, number: int) -> None:
    """Note in a release's record that it has been live, since a rollback takes it out of `live_history`."""
    update(db, number, was_live=True)


def once_live(db: Connection) -> set[int]:
    marked = db.execute("SELECT number FROM releases WHERE json_extract(record, '$.was_live')")
    return {*live_history(db), *(number for (number,) in marked)}


def step_back(db: Connection) -> int:
    """Make the release that was live before this one live again, and return its number."""
    db.execute("DELETE FROM live WHERE position = (SELECT max(position) FROM live)")
    if (earlier := live(db)) is None:
        raise NewleafError("No release was live before this one, so there is nothing to roll back to.")
    return earlier


def write_files(
    database: Database, model: Model, held_out_heads: Mapping[int, Heads], parent: int | None, grown_from: Grown | None
) -> None:
    """Write a release's folder.

    It shares the parts that it has in common with its `parent`, and its heads are saved as patches to those that they
    were `grown_from`.
    """
    earlier_heads, earlier_held_out = grown_from or (None, {})
    with draft_folder(folder(database, model.release)) as path:
        draft = Draft(Folder(path), has_parts=True, earlier=_stored_files(database, parent) if parent else None)
        for fold, heads in held_out_heads.items():
            heads.save(draft, f"{_HELD_OUT}{fold}.safetensors", earlier_held_out.get(fold))
        save_model(model, draft, earlier_heads)


def _stored_files(database: Database, number: int) -> Folder:
    return Folder.described(folder(database, number), read_description(folder(database, number)))


def load_model(database: Database, db: Connection, number: int, loaded: Encoder | None = None) -> Model:
    """Load a release's model. An encoder that is already `loaded` is used if it is the release's."""
    find_kept(db, number)
    with _advising(number):
        opened = open_encoder(encoder_folder(database, db, number))
        same = loaded and (loaded.folder, loaded.spec) == (opened.folder, opened.spec)
        model = Model.load(folder(database, number), loaded if same else opened)
        if model.release != number:
            raise DamageError(folder(database, number), f"it holds release {model.release}")
    return model


def load_held_out_heads(database: Database, number: int) -> dict[int, Heads]:
    with _advising(number):
        stored = _stored_files(database, number)
        names = [name for name in stored.files if name.startswith(_HELD_OUT)]
        return {int(Path(name).stem.removeprefix(_HELD_OUT)): Heads.load(stored, name) for name in names}


def load_lexicon(database: Database, number: int) -> Lexicon:
    """Load a release's lexicon, which works even if its heads or its encoder are damaged."""
    with _advising(number):
        return Lexicon.from_record(read_description(folder(database, number))["lexicon"])


def load_fields(database: Database, number: int) -> tuple[str, ...]:
    with _advising(number):
        return tuple(read_description(folder(database, number))["fields"])


def load_kind(database: Database, db: Connection, number: int) -> InputKind:
    """The release's `Model.kind`, without loading its heads."""
    with _advising(number):
        takes_documents = read_description(folder(database, number))["takes_documents"]
        return DOCUMENTS if takes_documents else open_encoder(encoder_folder(database, db, number)).kind


def live_preparer(database: Database, db: Connection) -> Preparer:
    """The live release's preparer, or one that reads texts as typed if no release is live or it is damaged."""
    with suppress(NewleafError):
        source = folder(database, find(db, None).release)
        return load_preparer(source, read_description(source))
    return AS_TYPED


def replace_lexicon(database: Database, number: int, lexicon: Lexicon) -> None:
    description = read_description(folder(database, number))
    write_sealed(folder(database, number) / MODEL_FILE, {**description, "lexicon": lexicon.to_record()})


def rename_in_heads(database: Database, number: int, names: Mapping[str, str]) -> None:
    """Rename classes in a release's stored heads. Its folder is replaced whole, since the checksums change too."""
    with _advising(number):
        description, stored = read_description(folder(database, number)), _stored_files(database, number)
        files = [file for file in stored.files if file.startswith((HEADS_FILE, _HELD_OUT))]
        heads = {file: Heads.load(stored, file) for file in files}
        words = stored.read(WORDS_FILE)[0] if WORDS_FILE in stored.files else None
    if any(not old.labels.isdisjoint(names) for old in heads.values()):
        with draft_folder(stored.path) as path:
            draft = Draft(Folder(path), has_parts=True, earlier=stored)  # no part holds a name
            for file, old in heads.items():
                old.renamed(names).save(draft, file, old)
            if words:
                draft.write(WORDS_FILE, words)
            write_sealed(path / MODEL_FILE, description | draft.folder.to_record())


@contextmanager
def _advising(number: int) -> Iterator[None]:
    """Add to a DamageError the advice on how to do without this release."""
    try:
        yield
    except DamageError as error:
        remedy = (
            f"Restore it from a copy, or do without release {number}: newleaf rollback and promote make another live, "
            "prune deletes an old one, and convert writes out the examples for a new project."
        )
        raise DamageError(error.path, error.cause, remedy) from error


def encoder_folder(database: Database, db: Connection, number: int) -> Path:
    return database.encoders / db.execute("SELECT encoder FROM releases WHERE number = ?", [number]).fetchone()[0]


def folder(database: Database, number: int) -> Path:
    return database.releases / str(number)
