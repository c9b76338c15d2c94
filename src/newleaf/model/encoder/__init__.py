"""Inputs to features, through ONNX Runtime."""

import json
from pathlib import Path

from newleaf.model.encoder.base import SPEC_FILE, Encoded, Encoder, EncoderSpec, damaged, fingerprints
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
    try:
        spec = EncoderSpec(**json.loads((folder / SPEC_FILE).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise damaged(folder, error) from error
    return (ImageEncoder if spec.takes_images else TextEncoder if spec.is_neural else SpellingEncoder)(folder, spec)
