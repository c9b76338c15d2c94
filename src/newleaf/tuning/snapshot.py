"""Where a tuning stood after its last epoch, so that it can go on from there."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors
from safetensors.torch import save

from newleaf.errors import NewleafError
from newleaf.files import draft_folder
from newleaf.tuning.network import Weights
from newleaf.tuning.schedule import Epoch

_FILE = "snapshot.safetensors"
_PARTS = "best", "latest", "optimiser"


@dataclass
class Snapshot:
    job: str  # a digest of all that decides the training
    history: list[list[Epoch]] = field(default_factory=list)  # by stage
    best: Weights = field(default_factory=dict)  # of the last stage in the history
    latest: Weights = field(default_factory=dict)  # these two are empty once that stage has ended
    optimiser: Weights = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        tensors = {f"{part}/{name}": tensor for part in _PARTS for name, tensor in getattr(self, part).items()}
        history = json.dumps([[asdict(epoch) for epoch in stage] for stage in self.history])
        with draft_folder(folder) as draft:
            (draft / _FILE).write_bytes(save(tensors, {"job": self.job, "history": history}))

    @classmethod
    def load(cls, folder: Path, job: str) -> "Snapshot":
        """The job's own snapshot, or an empty one."""
        snapshot = cls(job)
        if not (folder / _FILE).is_file():
            return snapshot
        try:
            with safetensors.safe_open(folder / _FILE, "pt") as file:
                if file.metadata()["job"] == job:
                    snapshot.history = [[Epoch(**e) for e in stage] for stage in json.loads(file.metadata()["history"])]
                    for key in list(file.keys()):
                        part, _, name = key.partition("/")
                        getattr(snapshot, part)[name] = file.get_tensor(key).clone()  # not a view of the file
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise NewleafError(f"The cache {folder} cannot be used: {error}. It is safe to delete.") from error
        return snapshot
