"""Features on disk, so that an input is encoded once. The folder can be deleted at any time."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from newleaf import progress
from newleaf.data.inputs import Input, chunks, text_of
from newleaf.encoders import Encoded, Encoder
from newleaf.errors import NewleafError
from newleaf.model.features import encoded_parts
from newleaf.preparing import Preparer

TUNING = "tuning"  # the folder of a tuning in progress
LAST_LOOK = "last-look.npz"  # the anchors that discover placed last


def cached_encoding(folder: Path, encoder: Encoder, inputs: Sequence[Input], *, with_tokens: bool) -> list[Encoded]:
    """Encode inputs that are already prepared, taking what it can from the cache and adding the rest to it."""
    path = folder / f"{encoder.folder.name}.db"
    if not all(os.access(part, os.W_OK) for part in (folder.parent, folder, path) if part.exists()):
        return encoder.encode(inputs, with_tokens=with_tokens)  # a read-only project does without
    folder.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            return _look_up_or_encode(db, encoder, inputs, with_tokens)
    except sqlite3.Error as error:
        raise NewleafError(f"The cache {path} cannot be used: {error}. It is safe to delete.") from error


def keep_only(folder: Path, encoders: Sequence[Encoder]) -> None:
    """Delete the caches of all other encoders. Each tuning makes a new one, so they would otherwise pile up."""
    for path in folder.glob("*.db"):
        if all(path.stem != encoder.folder.name for encoder in encoders):
            path.unlink()


def keep_inputs(folder: Path, inputs: Iterable[Input], preparer: Preparer) -> None:
    """Delete the features of all but these inputs, as this preparer reads them.

    It goes by what stays, since a key is a hash and does not say which input it was made from.
    """
    (folder / LAST_LOOK).unlink(missing_ok=True)  # all of it was drawn from many inputs at once
    if not (paths := list(folder.glob("*.db"))):
        return
    kept = {cache_key(part) for given in inputs for part in encoded_parts(given, preparer.prepare(text_of(given)))}
    for path in paths:
        try:
            with closing(sqlite3.connect(path)) as db, db:
                db.execute("PRAGMA secure_delete = ON")
                others = [row for row in db.execute("SELECT key FROM features") if row[0] not in kept]
                db.executemany("DELETE FROM features WHERE key = ?", others)
        except sqlite3.Error:
            path.unlink()


def _look_up_or_encode(
    db: sqlite3.Connection, encoder: Encoder, inputs: Sequence[Input], with_tokens: bool
) -> list[Encoded]:
    db.execute("PRAGMA page_size = 16384")
    db.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, embedding BLOB, ends BLOB, tokens BLOB)")
    by_key = {cache_key(given): given for given in dict.fromkeys(inputs)}
    encoded = {by_key[key]: item for key, item in _stored(db, encoder, list(by_key), with_tokens)}
    missing = [given for given in by_key.values() if given not in encoded]
    missing.sort(key=lambda given: len(text_of(given)))  # so that a batch holds texts of similar length
    for chunk in chunks(missing):
        progress.report("Encoding", len(encoded) + len(missing) - len(by_key), len(missing))
        encoded.update(zip(chunk, encoder.encode(chunk, with_tokens=with_tokens), strict=True))
        with db:
            rows = [(cache_key(given), *_pack(encoded[given])) for given in chunk]
            db.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", rows)
    return [encoded[given] for given in inputs]


def _stored(
    db: sqlite3.Connection, encoder: Encoder, keys: list[bytes], with_tokens: bool
) -> Iterator[tuple[bytes, Encoded]]:
    """Yield the features that the cache has for these keys.

    Rows are read in the file's order. In any other, each would cost the reading of a whole page.
    """
    columns, has_tokens = (", ends, tokens", "AND tokens NOT NULL") if with_tokens else ("", "")
    most = db.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
    for batch in (keys[start : start + most] for start in range(0, len(keys), most)):
        rows = f"SELECT rowid FROM features WHERE key IN ({','.join('?' * len(batch))})"
        query = f"SELECT key, embedding{columns} FROM features WHERE rowid IN ({rows}) {has_tokens}"
        yield from ((row[0], _unpack(encoder, *row[1:])) for row in db.execute(query, batch))


def cache_key(given: Input) -> bytes:
    """The hash under which the features of a prepared input are kept."""
    return hashlib.sha256((given if isinstance(given, str) else given.digest).encode()).digest()[:16]


def _pack(item: Encoded) -> list[bytes | None]:
    return [None if array is None else array.tobytes() for array in (item.embedding, item.token_ends, item.tokens)]


def _unpack(encoder: Encoder, embedding: bytes, ends: bytes | None = None, tokens: bytes | None = None) -> Encoded:
    vector = np.frombuffer(embedding, np.float16)
    if ends is None or tokens is None:
        return Encoded(vector)
    states = np.frombuffer(tokens, np.float16).reshape(-1, encoder.token_width(len(vector)))
    return Encoded(vector, states, np.frombuffer(ends, np.int32))
