"""An encoder's folder: the names of its files, and the spec that says how they are run."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from newleaf.checksums import checked, checksums_of, read_sealed, write_sealed
from newleaf.errors import DamageError

SPEC_FILE, GRAPH_FILE, TOKENIZER_FILE = "encoder.json", "encoder.onnx", "tokenizer.json"
LAYERS_FILE, VECTORS_FILE = "layers.safetensors", "vectors.safetensors"
SERVING_FILES = {SPEC_FILE, GRAPH_FILE, TOKENIZER_FILE, LAYERS_FILE, VECTORS_FILE}  # of all backends together
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"  # what tuning starts from
TUNED_ON_FILE, TUNING_HEADS_FILE = "tuned_on.safetensors", "tuning_heads.safetensors"


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    revision: str
    backend: str
    window: int  # the tokens that it reads at once, or the side in pixels of the square that it sees; 0 for no limit
    pooling: str = "mean"  # several modes are joined by "+"
    layers: list[str] = field(default_factory=list)  # those that follow the pooling
    dimensions: int | None = None  # how many of the embedding's dimensions are kept, if not all
    prompt: str = ""  # goes before every text
    pools_prompt: bool = True  # whether the prompt's tokens count in the pooling
    lowercases: bool = False  # whether texts are put in lower case before the tokenizer sees them
    colours: dict[str, list[float]] | None = None  # for images, each channel's mean and deviation
    token_width: int | None = None  # of a token's features, if not twice the embedding's
    tuned_from: str | None = None  # if newleaf tuned it, the revision that the project's settings pinned

    @property
    def conventions(self) -> dict[str, Any]:
        """What the checkpoint declared beside its network, where that is not the default."""
        usual = EncoderSpec("", "", "", 0)
        names = "pooling", "layers", "dimensions", "prompt", "pools_prompt", "lowercases"
        return {name: getattr(self, name) for name in names if getattr(self, name) != getattr(usual, name)}


def read_spec(folder: Path) -> EncoderSpec:
    stored = {key: value for key, value in read_sealed(folder / SPEC_FILE).items() if key != "files"}
    if "backend" not in stored:  # format 1
        stored["backend"] = "vision" if stored.get("colours") else "bert" if stored.get("window") else "spelling"
    try:
        return EncoderSpec(**stored)
    except TypeError as error:
        raise DamageError(folder, error) from error


def write_spec(folder: Path, spec: EncoderSpec) -> None:
    """Write the spec with the checksums of the folder's files. Call it after those are written."""
    write_sealed(folder / SPEC_FILE, {**asdict(spec), "files": checksums_of(folder.iterdir())})


def check_files(folder: Path, names: Iterable[str] | None = None) -> None:
    """Raise DamageError if one of these files, or by default any, has changed since the encoder was saved."""
    checksums = read_sealed(folder / SPEC_FILE)["files"]
    for name in checksums if names is None else checksums.keys() & names:
        checked(folder / name, checksums)
