"""newleaf, a classifier that grows."""

import importlib
from typing import TYPE_CHECKING, Any

from newleaf.errors import NewleafError

if TYPE_CHECKING:
    from newleaf.data import Example, Image, Slot, read_examples, write_examples
    from newleaf.model import Model, Prediction
    from newleaf.project import Project, load
    from newleaf.tuning.options import Tuning

__all__ = [
    "Example",
    "Image",
    "Model",
    "NewleafError",
    "Prediction",
    "Project",
    "Slot",
    "Tuning",
    "load",
    "read_examples",
    "write_examples",
]

# Imported on first use, so that `newleaf --help` is instant.
_HOMES = {
    "Example": "data",
    "Image": "data",
    "Slot": "data",
    "read_examples": "data",
    "write_examples": "data",
    "Model": "model",
    "Prediction": "model",
    "Project": "project",
    "load": "project",
    "Tuning": "tuning.options",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'newleaf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"newleaf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
