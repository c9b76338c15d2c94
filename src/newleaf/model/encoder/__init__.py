"""Inputs to features, through ONNX Runtime."""

from pathlib import Path

from newleaf.errors import DamageError
from newleaf.model.checksums import read_sealed
from newleaf.model.encoder.base import (
    SPEC_FILE,
    Encoded,
    Encoder,
    EncoderSpec,
    check_files,
    fingerprints,
)
from newleaf.model.encoder.image import ImageEncoder
from newleaf.model.encoder.spelling import SpellingEncoder
from newleaf.model.encoder.text import TextEncoder

__all__ = [
    "Encoded",
    "Encoder",
    "EncoderSpec",
    "ImageEncoder",
    "SpellingEncoder",
    "TextEncoder",
    "fingerprints",
    "open_encoder",
]


def open_encoder(folder: Path) -> Encoder:
    """The files that serve are checked now, so that nothing is made live or built on a damaged one."""
    try:
        spec = EncoderSpec(**{key: value for key, value in read_sealed(folder / SPEC_FILE).items() if key != "files"})
    except TypeError as error:
        raise DamageError(folder, error) from error
    check_files(folder, spec.checked_files)
    return (ImageEncoder if spec.takes_images else TextEncoder if spec.is_neural else SpellingEncoder)(folder, spec)
