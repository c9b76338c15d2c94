"""The packages of the train extra, which only learning slots and tuning need."""

import importlib.util

from newleaf.errors import NewleafError

_ADVICE = "newleaf's train extra: run pip install '.[train]' in newleaf's folder"


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def require_torch() -> None:
    if not has_torch():
        raise NewleafError(f"Learning slots needs PyTorch, which comes with {_ADVICE}, or pip install torch.")


def require_tuning() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "transformers", "accelerate"))):
        raise NewleafError(f"Tuning needs PyTorch, transformers and accelerate, which come with {_ADVICE}.")
