"""Work that a run of the suite does once, whichever of its processes needs it first."""

import hashlib
import pickle
import shutil
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from filelock import FileLock

from newleaf.training import network
from newleaf.training.network import train_network

_TINY_TOKENS = 2 * 64  # what a tagger reads from corpus.make_encoder's encoders
_NARROW = {"_WIDTH": 64, "_STATE": 32, "_SPELLING_WIDTH": 8}


def once(folder, build):
    """Call `build(folder)` unless a process has. Returns the folder, which is to be read or copied, never changed."""
    done = folder.with_name(f"{folder.name}.done")
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder


def narrow():
    """Within this, a tagger's network is a third as wide, and trains in half the time."""
    return patch.multiple(network, **_NARROW)


@dataclass(frozen=True)
class CheapTraining:
    """Stands in for `train_network`. On a tiny encoder the tagger is narrow, and the same training runs only once."""

    memo: Path

    def __call__(self, sizes, start, batches, *, tick, **options):
        if sizes[0] != _TINY_TOKENS or (start and start["tokens"].shape[1] != _NARROW["_WIDTH"]):
            return train_network(sizes, start, batches, tick=tick, **options)
        made = [make() for make in batches]
        digest = hashlib.sha256(repr((sizes, options)).encode())
        for array in [*(start[name] for name in sorted(start or ())), *(part for batch in made for part in batch)]:
            digest.update(repr(array.shape).encode() + array.tobytes())

        def save(folder):
            with narrow():
                weights = train_network(sizes, start, [lambda own=own: own for own in made], tick=tick, **options)
            (folder / "weights").write_bytes(pickle.dumps(weights))

        return pickle.loads((once(self.memo / digest.hexdigest(), save) / "weights").read_bytes())
