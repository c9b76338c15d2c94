"""Write aside, then rename: a reader sees the old thing or the whole new one, never a part."""

import os
import shlex
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFT_PREFIX, _REPLACED_PREFIX = ".draft-", ".replaced-"
_AT_FDCWD, _EXCHANGE = -100, 2  # from the C headers
DATABASE_FILE, SETTINGS_FILE = "newleaf.db", "newleaf.toml"


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_FILE).is_file()


def path_from(folder: Path, target: Path) -> str:
    """The way from a folder to a target, with forward slashes. Between two drives of Windows, it is absolute."""
    try:
        return Path(os.path.relpath(target.resolve(), folder.resolve())).as_posix()
    except ValueError:
        return target.resolve().as_posix()


def shell_word(word: object) -> str:
    """A path or another argument, quoted for a command that is suggested to the user."""
    if sys.platform == "win32":  # cmd.exe takes a single quote for a letter
        import mslex

        return mslex.quote(str(word))
    return shlex.quote(str(word))


def version_of(file: Path) -> tuple[int, int] | None:
    """A file's inode and modification time, which change when it is replaced. None if it is missing."""
    try:
        return (status := file.stat()).st_ino, status.st_mtime_ns
    except OSError:
        return None


@contextmanager
def draft_folder(destination: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `destination` when the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    recover(destination.parent, destination.name)
    (draft := _draft_path(destination)).mkdir()
    try:
        yield draft
        for path in [*draft.rglob("*"), draft]:
            flush(path)
        if not (destination.exists() and _swap(draft, destination)):
            _replace_in_two_steps(draft, destination)
        flush(destination.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _swap(first: Path, second: Path) -> bool:
    """Exchange two folders in one step. False if the system or the file system cannot."""
    if os.name != "posix":
        return False
    import ctypes

    system, paths = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second))
    if hasattr(system, "renameat2"):  # Linux
        return bool(system.renameat2(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _EXCHANGE) == 0)
    return hasattr(system, "renamex_np") and system.renamex_np(*paths, _EXCHANGE) == 0  # macOS


def _replace_in_two_steps(draft: Path, destination: Path) -> None:
    if destination.exists():
        destination.rename(destination.with_name(_REPLACED_PREFIX + destination.name))
    try:
        draft.rename(destination)
    finally:
        recover(destination.parent, destination.name)


def recover(parent: Path, name: str | None = None) -> None:
    """Put back a folder that was moved aside for a draft that never took its place.

    With no `name`, it does so for every such folder in `parent`.
    """
    for aside in [parent / f"{_REPLACED_PREFIX}{name}"] if name else list(parent.glob(f"{_REPLACED_PREFIX}*")):
        if not aside.exists():
            continue
        if (place := parent / aside.name.removeprefix(_REPLACED_PREFIX)).exists():
            with suppress(OSError):  # the new folder is in place, so the command has not failed
                discard(aside)
        else:
            aside.rename(place)


def write_whole(destination: Path, content: str | bytes) -> None:
    """Write a file atomically."""
    draft = _draft_path(destination)
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        flush(draft)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Delete a file, or a folder so that no part of it is ever left under its name."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(_draft_path(path)))
    else:
        path.unlink(missing_ok=True)


def _draft_path(path: Path) -> Path:
    return path.parent / f"{DRAFT_PREFIX}{uuid.uuid4().hex}"


def flush(path: Path) -> None:
    """Force a file or a folder to the disk."""
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
