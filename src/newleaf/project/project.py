"""The Python API: one method for each command."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, overload

from newleaf import progress
from newleaf.data import Data, Example, FilePath, Reading, Term
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.inputs import Given, check_kind
from newleaf.data.read import read_for
from newleaf.errors import NewleafError
from newleaf.evaluation.metrics import Report
from newleaf.files import version_of
from newleaf.model import Model, Prediction
from newleaf.model.model import MODEL_FILE
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database
from newleaf.store.examples import Entry
from newleaf.training.extra import require_tuning
from newleaf.tuning.options import Tuning

if TYPE_CHECKING:  # imported where they are used, so that a process that only predicts starts quickly
    from newleaf.project.checking import Checkup
    from newleaf.project.discovering import Discovery, Traffic
    from newleaf.project.draft import Outcome, Request
    from newleaf.project.erasing import Erasure
    from newleaf.project.judging import Contender
    from newleaf.project.pruning import Pruning
    from newleaf.project.review import Candidate, Marks
    from newleaf.project.scoring import ClassSummary
    from newleaf.project.workbench import Workbench


T = TypeVar("T")
UnknownRule = Literal["calibrated", "cct"]
Clustering = Literal["linkage", "spectral"]


class GateOptions(TypedDict, total=False):
    allow: Collection[str]
    force: bool
    promote: bool


class Project:
    """A folder that holds the examples, inbox and releases of one classifier. `train` or `discover` creates it."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self._database = Database(self.path)
        self._loaded: tuple[object, Model] | None = None

    def __repr__(self) -> str:
        return f"Project({str(self.path)!r})"

    def train(
        self,
        *data: Data,
        encoder: FilePath | None = None,
        tune: bool | Tuning = False,
        seed: int | None = None,
        reject_share: float | None = None,
        unknown_rule: UnknownRule | None = None,
        test: Data | None = None,
        baseline: FilePath | None = None,
        allow: Collection[str] = (),
        force: bool = False,
        promote: bool = True,
    ) -> "Outcome":
        """Make a release from these examples and no others."""
        from newleaf.project import releasing

        def command() -> "Outcome":
            request = _request(data, test, reject_share, unknown_rule, allow, force, promote, tune)
            named = None if encoder is None else os.fspath(encoder)
            return releasing.train(self._database, request, named, seed, None if baseline is None else load(baseline))

        return _launched(command) if tune else command()

    def grow(
        self,
        *data: Data,
        tune: bool | Tuning = False,
        reject_share: float | None = None,
        unknown_rule: UnknownRule | None = None,
        test: Data | None = None,
        allow: Collection[str] = (),
        force: bool = False,
        promote: bool = True,
    ) -> "Outcome":
        """Make a release from the live one, these examples, and whatever was accepted or restored."""
        from newleaf.project import releasing

        def command() -> "Outcome":
            reading = read_for("train", data, earlier=self.examples)
            return releasing.grow(
                self._database, _request([reading], test, reject_share, unknown_rule, allow, force, promote, tune)
            )

        return _launched(command) if tune else command()

    def model(self, release: int | None = None) -> Model:
        """A release's model. By default, that of the release that is live now."""
        with self._database.transaction() as db:
            record = releases.find(db, release)
            # Erasing rewrites a release's file.
            version = record, version_of(releases.folder(self._database, record.release) / MODEL_FILE)
            if self._loaded is None or self._loaded[0] != version:
                encoder = self._loaded[1].encoder if self._loaded else None
                self._loaded = version, releases.load_model(self._database, db, record.release, encoder)
            return self._loaded[1]

    @overload
    def predict(self, inputs: Given, release: int | None = None) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, inputs: Iterable[Given], release: int | None = None) -> list[Prediction]: ...
    def predict(self, inputs: Any, release: int | None = None) -> Prediction | list[Prediction]:
        return self.model(release).predict(inputs)

    def evaluate(self, *data: Data, release: int | None = None, cross_validate: bool = False) -> Report:
        """With no data, score the examples that were held out of the release, or cross-validate on all of them."""
        from newleaf.project import scoring

        own = self._contender(release)
        if not (data or cross_validate):
            return scoring.held_out(own)
        if not cross_validate:
            return scoring.evaluate(own.model, *data, trained_on={example.key for example in own.trained_on})
        reading = read_for("train", data) if data else Reading(own.trained_on, list(own.model.lexicon.terms))
        check_kind((example.input for example in reading.examples), takes_images=own.model.takes_images)
        return scoring.across_folds(self._workbench(own.model), reading, own.model.release)

    def write_report(self, destination: FilePath, scores: Report | None = None, *, release: int | None = None) -> None:
        """One HTML file of a release's scores, by default its held-out ones, with its gate and the trend up to it."""
        from newleaf.evaluation.page import write_page
        from newleaf.project import scoring

        scores = scores or scoring.held_out(self._contender(release))
        with self._database.transaction() as db:
            descent = [own.to_dict() for own in releases.descent(db, scores.release or None)]
        write_page(Path(destination), self.path.resolve().name, scores, descent)

    def check(self, release: int | None = None) -> "Checkup":
        from newleaf.project.checking import examine

        return examine(Reading(self.examples(release)), [], nullcontext(self._workbench(self.model(release))))

    def classes(self, release: int | None = None) -> list["ClassSummary"]:
        """Each class's size, and its scores on held-out examples."""
        from newleaf.project.scoring import summarise_classes

        return summarise_classes(self._contender(release))

    def rename(self, old: str, new: str, **gate: Unpack[GateOptions]) -> "Outcome":
        from newleaf.project import upkeep

        return upkeep.rename(self._database, _request(**gate), old, new)

    def merge(self, *labels: str, into: str, **gate: Unpack[GateOptions]) -> "Outcome":
        """`into` is one of the classes, another that joins them, or a new name."""
        from newleaf.project import upkeep

        return upkeep.merge(self._database, _request(**gate), labels, into)

    def remove(self, *labels: str, **gate: Unpack[GateOptions]) -> "Outcome":
        from newleaf.project import upkeep

        return upkeep.remove(self._database, _request(**gate), labels)

    def relabel(self, example: Given, label: str | None, **gate: Unpack[GateOptions]) -> "Outcome":
        """`example` is its text or its path. A label of None marks it as out of scope."""
        from newleaf.project import upkeep

        return upkeep.relabel(self._database, _request(**gate), example, label)

    def delete(self, example: Given, **gate: Unpack[GateOptions]) -> "Outcome":
        """Earlier releases keep it. `erase` does not."""
        from newleaf.project import upkeep

        return upkeep.delete(self._database, _request(**gate), example)

    def erase(self, *inputs: Given, containing: bool = False) -> "Erasure":
        """Take these out of every file of the project, for good. With `containing`, all texts that hold them too."""
        from newleaf.project import erasing

        self._loaded = None
        return erasing.erase(self._database, inputs, containing)

    def export(self, destination: FilePath, release: int | None = None) -> int:
        """Write a self-contained model with its card, and return its release's number."""
        from newleaf.project.card import model_card
        from newleaf.store.settings import read_settings

        model = self.model(release)
        with self._database.transaction() as db:
            record = releases.find(db, model.release)
            examples = example_store.trained_on(example_store.of_release(db, model.release))
        card = model_card(self.path.resolve().name, model, record, examples)
        model.export(Path(destination), card, read_settings(self.path).for_replicas)
        return model.release

    def _contender(self, release: int | None) -> "Contender":
        from newleaf.project.judging import Contender

        with self._database.transaction() as db:
            return Contender.stored(self._database, db, releases.find(db, release).release)

    def _workbench(self, model: Model) -> "Workbench":
        from newleaf.project.workbench import Workbench
        from newleaf.store.settings import read_settings

        return Workbench(model.encoder, self._database.cache, read_settings(self.path))

    def discover(
        self,
        *traffic: "Traffic",
        accept_all: bool = False,
        redact: bool = False,
        encoder: FilePath | None = None,
        clustering: Clustering = "linkage",
        count: int | None = None,
        **options: Any,
    ) -> "Discovery":
        """Add files, folders or lists of inputs to the inbox, and propose candidates from all that it holds."""
        from newleaf.project import discovering
        from newleaf.project.proposing import Method

        method, named = Method(clustering, count), None if encoder is None else os.fspath(encoder)
        return discovering.discover(self._database, traffic, accept_all, redact, named, method, ReadOptions(**options))

    def accept(
        self, candidate: str, label: str | None, *, members: Collection[str] | None = None, slots: "Marks | None" = None
    ) -> "Candidate":
        """Queue a candidate's members, or some of them, for the next grow. A label of None is out of scope."""
        from newleaf.project import review

        return review.accept(self._database, candidate, label, members, slots or {})

    def split(self, candidate: str, members: Collection[str]) -> "Candidate":
        """Move these members into a new candidate, and return that."""
        from newleaf.project import review

        return review.split(self._database, candidate, members)

    def join(self, *candidates: str) -> "Candidate":
        """Move the members of the others into the first."""
        from newleaf.project import review

        return review.join(self._database, candidates)

    def dismiss(self, candidate: str) -> "Candidate":
        from newleaf.project import review

        return review.dismiss(self._database, candidate)

    def undo(self, candidate: str) -> "Candidate":
        """Reopen a candidate that was accepted or dismissed."""
        from newleaf.project import review

        return review.undo(self._database, candidate)

    @property
    def live(self) -> int | None:
        with self._database.transaction() as db:
            return releases.live(db)

    def releases(self) -> list[releases.Release]:
        with self._database.transaction() as db:
            return releases.listed(db)

    def promote(self, release: int) -> int:
        """Make a release live, whatever the gate said of it."""
        with self._database.writing(), self._database.change() as db:
            releases.make_live(db, releases.find(db, release).release)
            return self._take_up(db, release)

    def rollback(self) -> int:
        """Return to the release that was live before, and return its number."""
        with self._database.writing(), self._database.change() as db:
            return self._take_up(db, releases.step_back(db))

    def prune(self, keep: int = 5) -> "Pruning":
        """Delete the files of all releases but the newest `keep`, the live one, and the one that it rolls back to."""
        from newleaf.project import pruning

        return pruning.prune(self._database, keep)

    def _take_up(self, db: Connection, number: int) -> int:
        """Check that a release loads, and let the next grow keep its meaning of unknown."""
        from newleaf.store.settings import Settings, read_settings, write_settings

        releases.load_model(self._database, db, number)
        unknowns = Settings.meaning_of_unknown(releases.find(db, number).settings)
        write_settings(self.path, read_settings(self.path).changed(**unknowns))
        return number

    def examples(self, release: int | None = None, *, new: bool = False) -> list[Example]:
        """A release's examples. With `new`, only those accepted or edited here, including any still to be grown."""
        with self._database.transaction() as db:
            entries = example_store.of_release(db, releases.find_kept(db, release).release)
            if new:
                entries = [entry for entry in entries + example_store.pending(db) if entry.candidate or entry.edited]
            return [entry.example for entry in entries]

    def terms(self, release: int | None = None) -> list[Term]:
        with self._database.transaction() as db:
            return list(releases.load_lexicon(self._database, releases.find_kept(db, release).release).terms)

    def set_aside(self) -> list[Entry]:
        """What refused, unpromoted and rolled-back releases added."""
        with self._database.transaction() as db:
            return example_store.set_aside(db, releases.live(db))

    def restore(self, *, labels: Collection[str | None] = (), candidates: Collection[str] = ()) -> list[Example]:
        """Queue the set-aside examples of these classes and candidates for the next grow."""
        labels, candidates = _several(labels), _several(candidates)
        with self._database.writing(), self._database.change() as db:
            aside = example_store.set_aside(db, releases.live(db))
            missing = [label for label in labels if all(entry.example.label != label for entry in aside)]
            missing += [name for name in candidates if all(entry.candidate != name for entry in aside)]
            if missing:
                raise NewleafError(f"Nothing of {missing[0]!r} is set aside. newleaf restore lists what is.")
            chosen = [entry for entry in aside if entry.example.label in labels or entry.candidate in candidates]
            example_store.set_pending(db, example_store.pending(db) + chosen)
            return [entry.example for entry in chosen]


def load(path: FilePath, release: int | None = None) -> Model:
    """The model of a project's release, by default the live one, or an exported model."""
    if not (Path(path) / MODEL_FILE).is_file():
        return Project(path).model(release)
    model = Model.load(Path(path))
    if release not in (None, model.release):
        raise NewleafError(f"{path} is an export of release {model.release}, and holds no other.")
    return model


def _launched(command: Callable[[], T]) -> T:
    require_tuning()
    progress.report("Loading PyTorch")
    from newleaf.tuning.launch import together

    return together(command)


def _request(
    data: Sequence[Data] = (),
    test: Data | None = None,
    reject_share: float | None = None,
    unknown_rule: UnknownRule | None = None,
    allow: Collection[str] = (),
    force: bool = False,
    promote: bool = True,
    tune: bool | Tuning = False,
) -> "Request":
    from newleaf.project.draft import Request

    reading, tests = read_for("train", data), None if test is None else read_for("test", [test])
    return Request(
        _several(allow),
        force,
        promote,
        reading.examples,
        reading.terms,
        tests.examples if tests else None,
        {"reject_share": reject_share, "unknown_rule": unknown_rule},
        tune if isinstance(tune, Tuning) else Tuning() if tune else None,
        reading.notes + (tests.notes if tests else []),
    )


def _several(names: Collection[T]) -> list[T]:
    """A lone name is that name, not its letters."""
    return [names] if isinstance(names, str) else list(names)  # type: ignore[list-item]
