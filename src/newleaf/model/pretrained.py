"""Fetch a pretrained encoder from the Hugging Face hub or a folder, and convert it to the form that serves."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from newleaf import progress
from newleaf.errors import NewleafError
from newleaf.model import graph
from newleaf.model.encoder import GRAPH_FILE, SPEC_FILE, TOKENIZER_FILE, EncoderSpec

_CONFIG, _WEIGHTS, _POOLING = "config.json", "model.safetensors", "1_Pooling/config.json"
_NEEDED = [_CONFIG, TOKENIZER_FILE, _WEIGHTS]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    spec: EncoderSpec

    def convert(self, destination: Path) -> None:
        progress.report(f"Converting {self.spec.name}")
        config = json.loads((self.folder / _CONFIG).read_bytes())
        try:
            model = graph.build_graph(config, load_file(self.folder / _WEIGHTS))
        except (KeyError, SafetensorError, TypeError) as error:
            raise NewleafError(f"The weights of the encoder {self.spec.name} cannot be read: {error}") from error
        (destination / GRAPH_FILE).write_bytes(model.SerializeToString())
        (destination / TOKENIZER_FILE).write_bytes((self.folder / TOKENIZER_FILE).read_bytes())
        (destination / SPEC_FILE).write_text(json.dumps(asdict(self.spec)), encoding="utf-8")


def fetch(name: str, revision: str | None = None) -> Checkpoint:
    """A hub model's revision is its commit. A folder's is a digest of its files."""
    local = Path(name).is_dir()
    folder = Path(name) if local else _download(name, revision)
    if missing := [file for file in _NEEDED if not (folder / file).is_file()]:
        raise NewleafError(f"The encoder {name} has no {' or '.join(missing)}. newleaf needs {', '.join(_NEEDED)}.")
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
        graph.check_supported(config)
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
        window = graph.window_of(config)
    except (NewleafError, ValueError, KeyError) as error:
        raise NewleafError(f"The encoder {name} cannot be used: {error}.") from error
    first_token = bool(pooling.get("pooling_mode_cls_token")) or pooling.get("pooling_mode") == "cls"
    identity = (folder.resolve().name, _digest(folder)) if local else (name, folder.name)
    return Checkpoint(folder, EncoderSpec(*identity, window, "first" if first_token else "mean"))


def _download(name: str, revision: str | None) -> Path:
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=[*_NEEDED, _POOLING]))
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        cause = str(error).strip().partition("\n")[0]
        raise NewleafError(
            f"The encoder {name} is not a folder, and could not be fetched from the Hugging Face hub: {cause}"
        ) from error


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in _NEEDED:
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
