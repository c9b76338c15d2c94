"""Choose the backend for a checkpoint, and convert it to the files that a project keeps."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import load_file, save

from newleaf import progress
from newleaf.encoders import conventions
from newleaf.encoders.backends import NAMES, backend_named, open_encoder
from newleaf.encoders.source import Source
from newleaf.encoders.spec import (
    CONFIG_FILE,
    GRAPH_FILE,
    LAYERS_FILE,
    SPEC_FILE,
    TUNED_ON_FILE,
    TUNING_HEADS_FILE,
    WEIGHTS_FILE,
    EncoderSpec,
    check_files,
    write_spec,
)
from newleaf.files import draft_folder


@dataclass(frozen=True)
class Checkpoint:
    """An encoder's files, with the spec that says which backend runs them and how."""

    source: Source
    spec: EncoderSpec

    @classmethod
    def of_project(cls, folder: Path, spec: EncoderSpec) -> "Checkpoint":
        """The checkpoint of an encoder that newleaf wrote.

        Its revision is a digest of its files, and so covers what it was tuned on.
        """
        source, files = Source(spec.name, folder), list(map(Path, _kept_files(folder, spec)))
        source.require(*files)
        return cls(source, replace(spec, revision=_digest(folder, spec, files)))

    def convert(self, destination: Path) -> None:
        """Write the files that serve, and beside them the weights that a later tuning will start from."""
        source, spec = self.source, self.spec
        if (source.folder / SPEC_FILE).is_file():  # another project converted it
            shutil.copytree(source.folder, destination, ignore=shutil.ignore_patterns(SPEC_FILE), dirs_exist_ok=True)
            return write_spec(destination, spec)
        progress.report(f"Converting {spec.name}")
        with _refusing(source, f"its weights are not the floating-point ones that its {CONFIG_FILE} describes"):
            backend_named(spec.backend).convert(source, spec, destination)
            if spec.tuned_from:
                for name in {*_kept_files(source.folder, spec)} - {file.name for file in destination.iterdir()}:
                    shutil.copyfile(source.folder / name, destination / name)
            elif spec.layers:
                (destination / LAYERS_FILE).write_bytes(save(conventions.layer_weights(source)))
        write_spec(destination, spec)
        if spec.conventions.keys() - {"pooling"}:
            with _refusing(source, "what it declares does not fit its network"):
                (encoder := open_encoder(destination)).encode(encoder.reference_inputs()[:1], with_tokens=False)


def fetch(name: str, revision: str | None = None) -> Checkpoint:
    """Find a checkpoint in a folder or on the hub, and choose its backend.

    A hub model's revision is its commit. A folder's is a digest of its files.
    """
    source = Source.named(name, revision)
    if (source.folder / SPEC_FILE).is_file():  # another project's encoder, which remembers what it was tuned on
        spec = open_encoder(source.folder).spec
        check_files(source.folder)
        return Checkpoint.of_project(source.folder, spec)
    with _refusing(source, "its settings are not as newleaf expects"):
        described = ((backend, backend_named(backend).describe(source)) for backend in NAMES)
        backend, fields = next(((backend, fields) for backend, fields in described if fields), ("", None))
    if not fields:
        raise source.refusal(f"it has no {WEIGHTS_FILE if source.config else CONFIG_FILE}")
    spec = EncoderSpec(name, source.folder.name, backend, **fields)
    if not source.downloaded:
        spec = replace(spec, name=source.folder.resolve().name, revision=_digest(source.folder, spec, source.used))
    return Checkpoint(source, spec)


def rename_in_tuning_heads(folder: Path, names: Mapping[str, str]) -> None:
    """Rename labels in the heads that a tuned encoder keeps for the next tuning. Its revision stays."""
    check_files(folder, [TUNING_HEADS_FILE])
    with safe_open(folder / TUNING_HEADS_FILE, "numpy") as file:
        outputs = json.loads(file.metadata()["outputs"])
    if names.keys().isdisjoint(outputs["labels"]):
        return
    check_files(folder)  # the new checksums must not cover up damage
    outputs["labels"] = [names.get(label, label) for label in outputs["labels"]]
    with draft_folder(folder) as draft:
        shutil.copytree(folder, draft, ignore=shutil.ignore_patterns(SPEC_FILE), dirs_exist_ok=True)
        content = save(load_file(folder / TUNING_HEADS_FILE), {"outputs": json.dumps(outputs)})
        (draft / TUNING_HEADS_FILE).write_bytes(content)
        write_spec(draft, open_encoder(folder).spec)


@contextmanager
def _refusing(source: Source, cause: str) -> Iterator[None]:
    """Turn the errors that a malformed checkpoint causes into a refusal that names `cause`."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise source.refusal(f"{cause} ({type(error).__name__}: {error})") from error


def _kept_files(folder: Path, spec: EncoderSpec) -> list[str]:
    """The files that define a project's encoder. A graph that can be rebuilt from the weights is left out."""
    encoder = backend_named(spec.backend)(folder, spec)
    if not encoder.can_be_tuned:
        return encoder.files
    of_tuning = [TUNED_ON_FILE, TUNING_HEADS_FILE] if spec.tuned_from else []
    return [CONFIG_FILE, WEIGHTS_FILE, *(name for name in encoder.files if name != GRAPH_FILE), *of_tuning]


def _digest(folder: Path, spec: EncoderSpec, files: Iterable[Path]) -> str:
    """A revision made from these files, and from the conventions that a text encoder declares.

    Default conventions add nothing, since stored revisions were made without them.
    """
    declared = {} if spec.colours else spec.conventions
    digest = hashlib.sha256(json.dumps(declared).encode() if declared else b"")
    for name in files:
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
