"""The model that answers. The next one is loaded and tried aside, and then takes its place in one assignment."""

import threading
import weakref
from collections.abc import Callable
from pathlib import Path

from newleaf.data.text import listing
from newleaf.errors import NewleafError
from newleaf.files import version_of
from newleaf.memory import collect_and_return_memory
from newleaf.model import Model
from newleaf.model.model import MODEL_FILE
from newleaf.project import Project
from newleaf.server.background import log
from newleaf.training.reference_inputs import warmed


class ModelSource:
    """A project or an export on disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.project = None if (folder / MODEL_FILE).is_file() else Project(folder)
        self._export: tuple[object, Model] | None = None  # the version of its file, and the model

    def newest(self) -> Model:
        """Return the model that is on disk. It is the same object for as long as that does not change."""
        if self.project:
            return self.project.model()
        version = version_of(self.folder / MODEL_FILE)
        if self._export is None or version not in (self._export[0], None):  # None while it is being replaced
            model = warmed(Model.load(self.folder))
            if version_of(self.folder / MODEL_FILE) != version:
                return self.newest()
            self._export = version, model
        return self._export[1]


class _RetiredModels:
    """Gives a replaced model's memory back to the system, once the last request has let go of it."""

    def __init__(self) -> None:
        self._models: list[weakref.ref[Model]] = []

    def add(self, model: Model) -> None:
        self._models.append(weakref.ref(model))

    def free_memory(self) -> None:
        if len(held := [model for model in self._models if model()]) < len(self._models):
            self._models = held
            collect_and_return_memory()


class Live:
    """Holds the model that answers. `prepare` is called with each replacement before it answers."""

    def __init__(self, folder: Path, prepare: Callable[[Model], None]) -> None:
        self.folder, self._source, self._prepare = folder, ModelSource(folder), prepare
        self.project = self._source.project
        self._retired, self._lock = _RetiredModels(), threading.Lock()
        self.model = warmed(self._source.newest())

    def refresh(self) -> None:
        """Switch to the model on disk, if that has changed."""
        with self._lock:
            self._retired.free_memory()
            if (new := self._source.newest()) is (old := self.model):
                return
            if new.encoder.kind != old.encoder.kind:
                raise NewleafError("it takes another kind of input. Restart the server.")
            self._prepare(warmed(new))
            self.model = new
            self._retired.add(old)
        log.info("Release %d is answering.", new.release)
        if (added := sorted(set(new.classes) - set(old.classes))) and new.kind.has_words:
            log.info("New classes: %s. A Rasa bot needs them among the intents of its domain.yml.", listing(added))
