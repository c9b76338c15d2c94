"""Count masked texts, and write them as a recording for discover."""

import hashlib
import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

from newleaf.bulk.writing import Answered
from newleaf.data.recordings import Sighting, timestamp
from newleaf.errors import StorageError


def write_unknowns(file: Path, answered: Answered) -> int:
    """Write each masked text once with its count, the commonest first. Return how many were written."""
    file.parent.mkdir(parents=True, exist_ok=True)
    digest, now, number = hashlib.sha256(), timestamp(), 0
    try:
        with closing(sqlite3.connect("")) as db, file.open("xb") as output:  # unnamed: it spills to a temporary file
            db.execute("CREATE TABLE counts (text TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID")
            for piece, answers in answered:
                masked = [answer["masked"] for answer in answers if "masked" in answer]
                upsert = "INSERT INTO counts VALUES (?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count"
                db.executemany(upsert, Counter(masked).items())
                digest.update(json.dumps([piece.texts, masked]).encode())
            name = f"batch-{digest.hexdigest()[:24]}"  # so that discover does not count a repeated job twice
            for number, (text, count) in enumerate(db.execute("SELECT * FROM counts ORDER BY count DESC, text"), 1):
                output.write(Sighting(text, count, now).line(name, number))
    except sqlite3.Error as error:
        raise StorageError(f"The unknowns could not be counted in the temporary folder ({error}).") from None
    return number
