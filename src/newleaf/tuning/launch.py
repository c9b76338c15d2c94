"""Several processes under `accelerate launch`. The first does the command, and the others help it to train."""

import atexit
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from accelerate.utils import broadcast_object_list

from newleaf import progress
from newleaf.encoders import Encoder, open_encoder
from newleaf.errors import NewleafError
from newleaf.model.packing import write_files
from newleaf.tuning import trainer
from newleaf.tuning.hardware import processes

T = TypeVar("T")


@dataclass(frozen=True)
class _Call:
    """All that another machine needs, so that only the first has to hold the project."""

    job: trainer.TuningJob
    encoder: dict[str, bytes]
    snapshots: dict[str, bytes]


def is_first() -> bool:
    return processes().is_main_process


def together(command: Callable[[], T]) -> T:
    """Do the command in the first process, and give every process its result."""
    result: T = _share(command()) if is_first() else _help()
    # Left running, the group's threads can abort a process that has succeeded, while Python shuts down.
    atexit.register(processes().destroy_process_group)
    return result


def _help() -> Any:
    """Train whenever the first process asks, until it sends its result."""
    while isinstance(message := _share(None), _Call):
        with tempfile.TemporaryDirectory() as name, progress.watch(lambda *_: None):
            write_files(encoder := Path(name, "encoder"), message.encoder)
            write_files(snapshots := Path(name, "snapshots"), message.snapshots)
            trainer.train(open_encoder(encoder), message.job, snapshots)
    return message


def train(encoder: Encoder, job: trainer.TuningJob, snapshots: Path) -> trainer.Trained:
    """Train on all the processes of the launch. The command that runs under `together` calls this."""
    if processes().num_processes > 1:
        _share(_Call(job, _pack(encoder.folder), _pack(snapshots)))
    return trainer.train(encoder, job, snapshots)


def _share(message: object) -> Any:
    """Broadcast the first process's message, and return it in every process."""
    try:
        return broadcast_object_list([message])[0]
    except RuntimeError as error:
        raise NewleafError("Another process of this launch has stopped. Its own message says why.") from error


def _pack(folder: Path) -> dict[str, bytes]:
    """The contents of a folder's files, or nothing if the folder does not exist."""
    return {path.name: path.read_bytes() for path in folder.glob("*")}
