"""The ways of running an encoder. A backend is a module here whose `BACKEND` is a subclass of `Encoder`."""

from importlib import import_module
from pathlib import Path

from newleaf.encoders.base import Encoder
from newleaf.encoders.spec import check_files, read_spec
from newleaf.errors import DamageError

# A checkpoint goes to the first that can run it.
NAMES = ("spelling", "static", "vision", "bert", "published", "exported")


def backend_named(name: str) -> type[Encoder]:
    return import_module(f"{__name__}.{name}").BACKEND


def open_encoder(folder: Path) -> Encoder:
    """Open a converted encoder.

    Its serving files are checked at once, so that nothing is made live or built on a damaged one.
    """
    spec = read_spec(folder)
    if spec.backend not in NAMES:
        raise DamageError(folder, f"this newleaf has no backend {spec.backend!r}", "Upgrade newleaf, or restore it.")
    encoder = backend_named(spec.backend)(folder, spec)
    check_files(folder, encoder.files)
    return encoder
