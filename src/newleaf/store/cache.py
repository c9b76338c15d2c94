"""Features on disk, so that a text is encoded once. The folder can be deleted at any time."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from newleaf import progress
from newleaf.data.text import plain
from newleaf.errors import NewleafError
from newleaf.model.encoder import Encoded, Encoder
from newleaf.model.features import Features
from newleaf.model.model import chunks


def cached_features(folder: Path, encoder: Encoder, inputs: Sequence[str], *, with_tokens: bool) -> Features:
    texts = [plain(text) for text in inputs]
    folder.mkdir(exist_ok=True)
    path = folder / f"{encoder.folder.name}.db"
    try:
        with closing(sqlite3.connect(path)) as db:
            encoded = _look_up_or_encode(db, encoder, {text.text for text in texts}, with_tokens)
    except sqlite3.Error as error:
        raise NewleafError(f"The cache {path} cannot be used: {error}. It is safe to delete.") from error
    return Features.of(texts, [encoded[text.text] for text in texts])


def keep_only(folder: Path, encoders: Sequence[Encoder]) -> None:
    """Each tuning makes a new encoder, whose features would otherwise pile up."""
    for path in folder.glob("*.db"):
        if all(path.stem != encoder.folder.name for encoder in encoders):
            path.unlink()


def _look_up_or_encode(
    db: sqlite3.Connection, encoder: Encoder, texts: set[str], with_tokens: bool
) -> dict[str, Encoded]:
    db.execute("PRAGMA page_size = 16384")
    db.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, embedding BLOB, ends BLOB, tokens BLOB)")
    query = f"SELECT embedding{', ends, tokens' if with_tokens else ''} FROM features WHERE key = ?"
    encoded = {}
    db.execute("BEGIN")
    for text in texts:
        row = db.execute(query, [_key(text)]).fetchone()
        if row and None not in row:
            encoded[text] = _unpack(*row)
    db.commit()
    missing = sorted(texts - encoded.keys(), key=lambda text: (len(text), text))  # like lengths make full batches
    for chunk in chunks(missing):
        progress.report("Encoding", len(encoded) + len(missing) - len(texts), len(missing))
        encoded.update(zip(chunk, encoder.encode(chunk, with_tokens=with_tokens), strict=True))
        with db:
            rows = [(_key(text), *_pack(encoded[text])) for text in chunk]
            db.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", rows)
    return encoded


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _pack(item: Encoded) -> list[bytes | None]:
    return [None if array is None else array.tobytes() for array in (item.embedding, item.token_ends, item.tokens)]


def _unpack(embedding: bytes, ends: bytes | None = None, tokens: bytes | None = None) -> Encoded:
    vector = np.frombuffer(embedding, np.float16)
    if ends is None or tokens is None:
        return Encoded(vector)
    return Encoded(
        vector, np.frombuffer(tokens, np.float16).reshape(-1, 2 * len(vector)), np.frombuffer(ends, np.int32)
    )
