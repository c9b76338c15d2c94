"""Delete the files of old releases, and the encoders and caches that only they used. Records and examples stay."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from newleaf.errors import NewleafError
from newleaf.files import discard
from newleaf.store import releases, standing
from newleaf.store.database import Database


@dataclass(frozen=True)
class Pruning:
    pruned: list[int]  # releases, by this command
    kept: list[int]
    encoders: int
    freed_bytes: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def prune(database: Database, keep: int) -> Pruning:
    if keep < 0:
        raise NewleafError(f"The number of releases to keep is {keep}, and must be 0 or more.")
    with database.writing():
        with database.transaction() as db:
            needed = {releases.find(db, None).release, *releases.live_history(db)[-2:]}
            whole = [release for release in releases.listed(db) if not release.pruned]
            needed.update(release.release for release in whole[::-1][:keep])
            kept = [release for release in whole if release.release in needed]
            in_use = {releases.encoder_folder(database, db, release.release).name for release in kept}
        # Caches go first, since on a full disk the change below needs room. It comes before the files that it frees.
        freed = _delete(path for path in database.cache.glob("*") if not path.name.startswith(tuple(in_use)))
        old = [release for release in whole if release.release not in needed]
        with database.change() as db:
            for release in old:
                releases.update(db, release.release, pruned=True)
                standing.delete(db, release.release)
        freed += _delete(path for path in database.releases.glob("[0-9]*") if path.name not in set(map(str, needed)))
        in_use.update(release.settings["tuned_from"] for release in kept)  # train starts from it, with no network
        encoders = [path for path in database.encoders.glob("*/") if path.name not in in_use]
        freed += _delete(encoders)
    return Pruning([release.release for release in old], [release.release for release in kept], len(encoders), freed)


def _delete(paths: Iterable[Path]) -> int:
    """Returns how many bytes they held."""
    size = 0
    for path in list(paths):
        size += sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
        discard(path)
    return size
