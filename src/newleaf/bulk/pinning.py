"""One release in memory, so that a worker needs no file of the project and cannot see a later release."""

import copy
from pathlib import Path

from newleaf.errors import DamageError, NewleafError
from newleaf.files import version_of
from newleaf.model import Model
from newleaf.model.model import MODEL_FILE
from newleaf.project import load


def pinned(folder: Path, release: int | None) -> Model:
    """Load a release, and copy it so that it no longer depends on the project's files."""
    version = version_of(folder / MODEL_FILE)
    try:
        model = load(folder, release)
        if not model.kind.has_words:
            raise NewleafError("This model takes images, and a batch job reads only texts. Use newleaf predict --file.")
        return copy.deepcopy(model)
    except DamageError:
        if version == version_of(folder / MODEL_FILE):
            raise
        return pinned(folder, release)  # an export was replaced between reading its heads and its encoder
