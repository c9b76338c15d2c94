"""What every encoder does, and what a backend must add."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from newleaf.data import Example, Input
from newleaf.data.kinds import TEXT
from newleaf.encoders import references
from newleaf.encoders.pooling import Pooler
from newleaf.encoders.spec import LAYERS_FILE, TUNED_ON_FILE, EncoderSpec, check_files
from newleaf.errors import DamageError

if TYPE_CHECKING:
    from newleaf.encoders.source import Source


@dataclass(frozen=True)
class Encoded:
    """One input's features. They are always rounded to half precision, so that a cache holds them exactly."""

    embedding: NDArray[np.float16]  # of unit length
    tokens: NDArray[np.float16] | None = None  # (tokens, token width)
    token_ends: NDArray[np.int32] | None = None  # the offset in the text at which each token ends


class Encoder(ABC):
    kind = TEXT
    knows_meaning = True  # False if its embeddings are only spelling
    can_be_tuned = False  # if so, `convert` also writes the config and the weights that tuning starts from
    serving_files: ClassVar[tuple[str, ...]] = ()

    def __init__(self, folder: Path, spec: EncoderSpec) -> None:
        self.folder, self.spec = folder, spec

    @classmethod
    def describe(cls, source: "Source") -> dict[str, Any] | None:
        """Fetch the files that this backend needs, and return its fields of the spec. None if it cannot run these."""
        return None

    @classmethod
    def convert(cls, source: "Source", spec: EncoderSpec, destination: Path) -> None:
        """Write the backend's files."""
        raise NotImplementedError

    @abstractmethod
    def encode(self, inputs: Sequence[Any], *, with_tokens: bool) -> list[Encoded]:
        """Encode plain texts, or images. An input's features must not depend on the others."""

    @property
    def files(self) -> list[str]:
        """The names of the files that serving needs, besides the spec."""
        return [*self.serving_files, *[LAYERS_FILE] * bool(self.spec.layers)]

    @cached_property
    def pooler(self) -> Pooler:
        return Pooler(self.spec, load_file(self.folder / LAYERS_FILE) if self.spec.layers else {})

    def token_width(self, embedding_width: int) -> int:
        """How many features it gives each token."""
        return self.spec.token_width or 2 * embedding_width

    def reference_inputs(self) -> Sequence[Input]:
        """Inputs that belong to no class: the unrelated ones, and then the nonsense."""
        return references.UNRELATED + references.NONSENSE

    def strays(self) -> Sequence[Input]:
        """Varied inputs that few projects have a class for. The gate judges by them, and nothing is fitted to them."""
        return references.stray_texts()

    def saw(self, example: Example) -> bool:
        """Whether it was tuned on this input or on its group."""
        return bool(self.tuned_on) and not self.tuned_on.isdisjoint(fingerprints(example))

    @cached_property
    def tuned_on(self) -> frozenset[int]:
        """The fingerprints of the examples that it was tuned on. Empty if it was not tuned."""
        if self.spec.tuned_from is None:
            return frozenset()
        check_files(self.folder, [TUNED_ON_FILE])
        try:
            return frozenset(load_file(self.folder / TUNED_ON_FILE)["fingerprints"].tolist())
        except (KeyError, OSError, SafetensorError) as error:
            raise DamageError(self.folder, error) from error


def fingerprints(example: Example) -> list[int]:
    """Hashes of the example's key and of its group. Encoders store them, so they must never change."""
    names = [f"input {example.key}", *([f"group {example.group}"] if example.group else [])]
    return [int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) for name in names]
