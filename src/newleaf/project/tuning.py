"""Tune a release's encoder on the examples that will never judge it, and keep the result in the project."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from newleaf.errors import NewleafError
from newleaf.files import DRAFT_PREFIX
from newleaf.model.encoder import Encoder, fingerprints
from newleaf.project import encoders
from newleaf.store.database import Database
from newleaf.store.examples import Entry, trained_on
from newleaf.training.folds import IN_NO_TWIN, NEVER_TUNED_ON
from newleaf.tuning.options import Tuning

_ONE_IN = 16  # of the examples to tune on, decide when to stop
_FEWEST_TO_STOP = 20


@dataclass(frozen=True)
class TuningReport:
    options: dict[str, Any]
    examples: int
    held_out: int  # that decided when to stop
    epochs: list[int]  # by stage
    resumed_after: int  # epochs
    seconds: float
    device: str
    processes: int


def tune_encoder(
    database: Database, start: Encoder, entries: Sequence[Entry], tuning: Tuning, seed: int
) -> tuple[Encoder, TuningReport]:
    from newleaf.tuning import hardware, launch, trainer, weights

    available = trained_on(entry for entry in entries if entry.fold not in (NEVER_TUNED_ON, IN_NO_TWIN))
    held_out = [e for e in available if e.label is not None and e.reviewed and _decides_stop(e.group or e.key)]
    taught = {example.label for example in set(available) - set(held_out)}
    held_out = [example for example in held_out if example.label in taught]
    if len(held_out) < _FEWEST_TO_STOP:
        held_out = []
    apart = set(held_out)
    examples = [example for example in available if example not in apart]
    if len({example.label for example in examples}) < 2 and not any(e.slots and e.label for e in examples):
        raise NewleafError("There is too little to tune on: it takes two classes, or slots, and a fifth is held out.")

    trained = launch.train(start, trainer.Job(examples, held_out, tuning, seed), database.cache / "tuning")
    seen = [fingerprint for example in available for fingerprint in fingerprints(example)]
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=database.cache) as folder:
        checkpoint = weights.write_checkpoint(Path(folder), start, trained.network, tuning.blend, seen)
        encoder = encoders.keep(database, checkpoint)
    return encoder, TuningReport(
        asdict(tuning),
        len(examples),
        len(held_out),
        [len(stage) for stage in trained.history],
        trained.resumed_after,
        round(sum(epoch.seconds for stage in trained.history for epoch in stage), 1),
        trained.network.encoder.device.type,
        hardware.processes().num_processes,
    )


def _decides_stop(name: str) -> bool:
    """By a hash, so that the next tuning stops by examples that this one did not learn."""
    return hashlib.sha256(name.encode()).digest()[-1] % _ONE_IN == 0
