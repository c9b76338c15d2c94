"""A checkpoint as its maker published it, in a folder or on the Hugging Face hub. Files are fetched when needed."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer

from newleaf.encoders.spec import CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE
from newleaf.errors import NewleafError

T = TypeVar("T")
MODULES_FILE, PREPROCESSOR_FILE, _SHARDS_FILE = "modules.json", "preprocessor_config.json", f"{WEIGHTS_FILE}.index.json"
_ESSENTIAL = [CONFIG_FILE, PREPROCESSOR_FILE, "1_Pooling/config.json"]
_DECLARATIONS = [MODULES_FILE, "config_sentence_transformers.json", "sentence_*_config.json", "tokenizer_config.json"]
_DECLARATIONS += ["[0-9]*_*/config.json", "[0-9]*_*/*_config.json"]


@dataclass
class Source:
    name: str
    folder: Path
    downloaded: bool = False
    used: list[Path] = field(default_factory=list)  # the files that its features depend on

    @classmethod
    def named(cls, name: str, revision: str | None) -> "Source":
        """The source of a folder or a hub name. From the hub it takes only the small files that say what it is."""
        if Path(name).is_dir():
            return cls(name, Path(name))
        return cls(name, _download(name, revision, _ESSENTIAL, _DECLARATIONS), downloaded=True)

    @cached_property
    def modules(self) -> list[tuple[str, Path]]:
        """The kind and the folder of each module, if it is a sentence-transformers model."""
        listed = [(module["type"].rpartition(".")[2], Path(module["path"])) for module in self.json(MODULES_FILE)]
        if any(path.is_absolute() or ".." in path.parts for _, path in listed):
            raise self.refusal(f"its {MODULES_FILE} names a folder outside it")
        return listed

    @cached_property
    def network(self) -> Path:
        """The subfolder with the network and its tokenizer."""
        return self.modules[0][1] if self.modules else Path()

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.json(self.network / CONFIG_FILE)

    def json(self, name: Path | str) -> Any:
        """The contents of one of its JSON files. Empty if there is no such file."""
        return self.read(name, lambda file: json.loads(file.read_bytes())) if (self.folder / name).is_file() else {}

    def fetch(self, *patterns: Path) -> list[Path]:
        """The files that match, downloaded if need be."""
        if self.downloaded and not all((self.folder / pattern).is_file() for pattern in patterns):
            # A file that is there keeps the hub's client from warning that nothing matched.
            at_hand = MODULES_FILE if (self.folder / MODULES_FILE).is_file() else CONFIG_FILE
            _download(self.name, self.folder.name, [at_hand, *(pattern.as_posix() for pattern in patterns)])
        matches = (file for pattern in patterns for file in sorted(self.folder.glob(pattern.as_posix())))
        return [file.relative_to(self.folder) for file in matches]

    def require(self, *names: Path) -> None:
        """Fetch these files and record them as used. The checkpoint is refused if one is missing."""
        self.fetch(*names)
        if missing := [name.as_posix() for name in names if not (self.folder / name).is_file()]:
            raise self.refusal(f"it has no {' or '.join(missing)}")
        self.used += names

    def has_weights(self) -> bool:
        return bool(self.fetch(self.network / WEIGHTS_FILE) or self.fetch(self.network / _SHARDS_FILE))

    def require_network(self, *others: str) -> None:
        """Require the network's config and weights, and these other files of its folder."""
        self.has_weights()  # fetches the list of shards
        self.require(self.network / CONFIG_FILE, *self._weight_files(), *(self.network / name for name in others))

    def weights(self) -> dict[str, NDArray[Any]]:
        return {name: array for file in self._weight_files() for name, array in self.read(file, load_file).items()}

    def tokenizer(self) -> Tokenizer:
        return self.read(self.network / TOKENIZER_FILE, lambda file: Tokenizer.from_file(str(file)))

    def copy_tokenizer(self, destination: Path) -> None:
        self.tokenizer()  # or the project would keep a broken copy, and trust it
        (destination / TOKENIZER_FILE).write_bytes((self.folder / self.network / TOKENIZER_FILE).read_bytes())

    def copy_for_tuning(self, weights: Mapping[str, NDArray[Any]], destination: Path) -> None:
        """Write the config and half-precision weights, so that tuning can start with no download."""
        (destination / CONFIG_FILE).write_bytes((self.folder / self.network / CONFIG_FILE).read_bytes())
        (destination / WEIGHTS_FILE).write_bytes(save({name: w.astype("float16") for name, w in weights.items()}))

    def read(self, name: Path | str, reader: Callable[[Path], T]) -> T:
        """Read one of its files with `reader`, and turn any failure into an error that names the file."""
        try:
            return reader(file := self.folder / name)
        except Exception as error:  # native readers raise bare exceptions
            message = f"{file}, of the encoder {self.name}, cannot be read: {error}."
            if self.downloaded:
                message += f" If the download was cut short, delete {file.resolve()} and run the command again."
            raise NewleafError(message) from error

    def refusal(self, cause: object) -> NewleafError:
        return NewleafError(f"The encoder {self.name} cannot be used: {cause}.")

    def _weight_files(self) -> list[Path]:
        is_whole = (self.folder / self.network / WEIGHTS_FILE).is_file()
        shards = {} if is_whole else self.json(self.network / _SHARDS_FILE).get("weight_map", {})
        return [self.network / Path(name).name for name in sorted(set(shards.values())) or [WEIGHTS_FILE]]


def _download(name: str, revision: str | None, patterns: list[str], optional: list[str] | None = None) -> Path:
    try:
        try:
            return Path(snapshot_download(name, revision=revision, allow_patterns=[*patterns, *(optional or ())]))
        except LocalEntryNotFoundError:  # the hub is out of reach, and the cache may lack only what is optional
            if not optional:
                raise
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        cause = str(error).strip().partition("\n")[0]
        raise NewleafError(
            f"The encoder {name} is not a folder, and could not be fetched from the Hugging Face hub: {cause} "
            "If the name is right, run the command again: the files that arrived whole are kept."
        ) from error
