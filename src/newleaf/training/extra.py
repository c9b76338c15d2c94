"""The packages of the train extra, which only tuning needs."""

import importlib.util

from newleaf.errors import NewleafError

_ADVICE = "newleaf's train extra: run pip install '.[train]' in newleaf's folder"


def require_tuning() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "transformers", "accelerate"))):
        raise NewleafError(f"Tuning needs PyTorch, transformers and accelerate, which come with {_ADVICE}.")
