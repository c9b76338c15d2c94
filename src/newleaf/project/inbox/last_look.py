"""Keep a look's space and anchors in the cache, so that a look at a few new inputs need not work them out again."""

import hashlib
import io
from contextlib import suppress
from zipfile import BadZipFile

import numpy as np

from newleaf.data.inputs import key_of
from newleaf.discovery.placed import PlacedAnchors
from newleaf.discovery.weights import fitted_weights
from newleaf.files import write_whole
from newleaf.project.features import FeatureSource
from newleaf.project.inbox.gather import Anchors
from newleaf.store.cache import LAST_LOOK

# Fewer anchors than this are placed in no time, and new inputs would have much to add to their space.
_FEWEST_KEPT = 1000


def save(source: FeatureSource, anchors: Anchors, placed: PlacedAnchors) -> None:
    if source.cache and len(placed) >= _FEWEST_KEPT:
        np.savez(content := io.BytesIO(), made_from=_digest(source, anchors, len(placed)), **placed.to_arrays())
        with suppress(OSError):  # it only saves time
            source.cache.mkdir(exist_ok=True)
            write_whole(source.cache / LAST_LOOK, content.getvalue())


def load(source: FeatureSource, anchors: Anchors) -> PlacedAnchors | None:
    """The first of these anchors as they were placed, or None if the file is missing, damaged or of other anchors."""
    if source.cache:
        with suppress(OSError, EOFError, KeyError, ValueError, BadZipFile), np.load(source.cache / LAST_LOOK) as arrays:
            placed = PlacedAnchors.from_arrays(arrays)
            return placed if arrays["made_from"] == _digest(source, anchors, len(placed)) else None
    return None


def _digest(source: FeatureSource, anchors: Anchors, count: int) -> str:
    reading = source.encoder.spec, source.preparer.to_record()[0], fitted_weights().settings
    made_from = reading, list(map(key_of, anchors.inputs[:count])), anchors.numbers[:count].tolist()
    return hashlib.sha256(ascii(made_from).encode()).hexdigest()
