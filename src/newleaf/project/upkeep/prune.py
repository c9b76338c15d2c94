"""Delete the files of old releases, and the encoders and caches that only they used. Records and examples stay."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from newleaf.data.notebook import displayed
from newleaf.errors import NewleafError
from newleaf.files import discard
from newleaf.store import releases, standing
from newleaf.store.database import Database


@displayed("pruned kept encoders freed_bytes")
@dataclass(frozen=True)
class Pruning:
    """What went, or in a dry run what would."""

    pruned: list[int]  # releases, by this command
    kept: list[int]
    encoders: int
    freed_bytes: int
    paths: list[str]  # within the project

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def prune(database: Database, keep: int, dry_run: bool) -> Pruning:
    if keep < 0:
        raise NewleafError(f"The number of releases to keep is {keep}, and must be 0 or more.")
    with nullcontext() if dry_run else database.writing():
        with database.transaction() as db:
            needed = {releases.find(db, None).release, *releases.live_history(db)[-2:]}
            unpruned = [release for release in releases.listed(db) if not release.pruned]
            needed.update(release.release for release in unpruned[::-1][:keep])
            kept = [release for release in unpruned if release.release in needed]
            in_use = {releases.encoder_folder(database, db, release.release).name for release in kept}
        old = [release.release for release in unpruned if release.release not in needed]
        caches = [path for path in database.cache.glob("[!.]*") if not path.name.startswith(tuple(in_use))]
        folders = [path for path in database.releases.glob("[0-9]*") if path.name not in set(map(str, needed))]
        in_use.update(release.settings["tuned_from"] for release in kept)  # train starts from it, with no network
        encoders = [path for path in database.encoders.glob("[!.]*/") if path.name not in in_use]
        paths = [*caches, *folders, *encoders]
        names = sorted(path.relative_to(database.folder).as_posix() for path in paths)
        pruning = Pruning(old, [release.release for release in kept], len(encoders), _freed(paths), names)
        if dry_run:
            return pruning
        # Caches go first, since on a full disk the change below needs room. It comes before the files that it frees.
        for path in caches:
            discard(path)
        with database.change() as db:
            for number in old:
                releases.update(db, number, pruned=True)
                standing.delete(db, number)
        for path in folders + encoders:
            discard(path)
    return pruning


def _freed(paths: Sequence[Path]) -> int:
    """The bytes that deleting these paths frees. A file that releases share counts once, and only if all links go."""
    files = [file.stat() for path in paths for file in [path, *path.rglob("*")] if file.is_file()]
    links = Counter((file.st_dev, file.st_ino, file.st_nlink, file.st_size) for file in files)
    return sum(size for (_, _, in_all, size), going in links.items() if going >= in_all)
