"""Fetch a pretrained encoder from the Hugging Face hub or a folder, and convert it to the form that serves."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from newleaf import progress
from newleaf.errors import NewleafError
from newleaf.model import graph
from newleaf.model.encoder import GRAPH_FILE, SPEC_FILE, TOKENIZER_FILE, TUNED_ON_FILE, Encoder, EncoderSpec

CONFIG_FILE, WEIGHTS_FILE, TUNING_HEADS_FILE = "config.json", "model.safetensors", "tuning_heads.safetensors"
_POOLING = "1_Pooling/config.json"
_NEEDED = [CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    spec: EncoderSpec

    @classmethod
    def of_project(cls, folder: Path, spec: EncoderSpec) -> "Checkpoint":
        """Weights that newleaf wrote. Their revision is a digest, which covers what they were tuned on."""
        return cls(folder, replace(spec, revision=_digest(folder, _files(spec))))

    def convert(self, destination: Path) -> None:
        """Write the graph that serves, and beside it the weights that a later tuning will start from."""
        progress.report(f"Converting {self.spec.name}")
        config = json.loads((self.folder / CONFIG_FILE).read_bytes())
        try:
            weights = graph.encoder_weights(load_file(self.folder / WEIGHTS_FILE))
            model = graph.build_graph(config, weights)
        except (KeyError, SafetensorError, TypeError) as error:
            raise NewleafError(f"The weights of the encoder {self.spec.name} cannot be read: {error}") from error
        (destination / GRAPH_FILE).write_bytes(model.SerializeToString())
        (destination / WEIGHTS_FILE).write_bytes(save({name: w.astype(np.float16) for name, w in weights.items()}))
        for name in set(_files(self.spec)) - {WEIGHTS_FILE}:
            shutil.copyfile(self.folder / name, destination / name)
        (destination / SPEC_FILE).write_text(json.dumps(asdict(self.spec)), encoding="utf-8")


def fetch(name: str, revision: str | None = None) -> Checkpoint:
    """A hub model's revision is its commit. A folder's is a digest of its files."""
    local = Path(name).is_dir()
    folder = Path(name) if local else _download(name, revision)
    if missing := [file for file in _NEEDED if not (folder / file).is_file()]:
        raise NewleafError(f"The encoder {name} has no {' or '.join(missing)}. newleaf needs {', '.join(_NEEDED)}.")
    if (folder / SPEC_FILE).is_file():  # another project's encoder, which remembers what it was tuned on
        return Checkpoint.of_project(folder, Encoder(folder).spec)
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        graph.check_supported(config)
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
        window = graph.window_of(config)
    except (NewleafError, ValueError, KeyError) as error:
        raise NewleafError(f"The encoder {name} cannot be used: {error}.") from error
    first_token = bool(pooling.get("pooling_mode_cls_token")) or pooling.get("pooling_mode") == "cls"
    identity = (folder.resolve().name, _digest(folder, _NEEDED)) if local else (name, folder.name)
    return Checkpoint(folder, EncoderSpec(*identity, window, "first" if first_token else "mean"))


def _download(name: str, revision: str | None) -> Path:
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=[*_NEEDED, _POOLING]))
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        cause = str(error).strip().partition("\n")[0]
        raise NewleafError(
            f"The encoder {name} is not a folder, and could not be fetched from the Hugging Face hub: {cause}"
        ) from error


def _files(spec: EncoderSpec) -> list[str]:
    return [*_NEEDED, TUNED_ON_FILE, TUNING_HEADS_FILE] if spec.tuned_from else _NEEDED


def _digest(folder: Path, files: list[str]) -> str:
    digest = hashlib.sha256()
    for name in files:
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
