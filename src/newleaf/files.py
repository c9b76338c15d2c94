"""Write aside, then rename: a reader sees the old thing or the whole new one, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".draft-"
DATABASE_FILE, SETTINGS_FILE = "newleaf.db", "newleaf.toml"


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_FILE).is_file()


def path_from(folder: Path, target: Path) -> str:
    """The way from a folder to a target, with forward slashes. Between two drives of Windows, it is absolute."""
    try:
        return Path(os.path.relpath(target.resolve(), folder.resolve())).as_posix()
    except ValueError:
        return target.resolve().as_posix()


def version_of(file: Path) -> tuple[int, int] | None:
    """What changes when a file is replaced. None if it is missing."""
    try:
        return (status := file.stat()).st_ino, status.st_mtime_ns
    except OSError:
        return None


@contextmanager
def draft_folder(destination: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `destination` when the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    draft, replaced = _beside(destination), _beside(destination)
    draft.mkdir()
    try:
        yield draft
        for path in [*draft.rglob("*"), draft]:
            flush(path)
        if destination.exists():
            destination.rename(replaced)
        try:
            draft.rename(destination)
        except OSError:
            if replaced.exists():
                replaced.rename(destination)
            raise
        flush(destination.parent)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_whole(destination: Path, content: str | bytes) -> None:
    draft = _beside(destination)
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        flush(draft)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Delete a file, or a folder so that no part of it is ever left under its name."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(_beside(path)))
    else:
        path.unlink(missing_ok=True)


def _beside(path: Path) -> Path:
    return path.parent / f"{DRAFT_PREFIX}{uuid.uuid4().hex}"


def flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
