"""The Python API: one method for each command."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, overload

from newleaf import progress
from newleaf.data import Data, Example, FilePath, Reading, Term
from newleaf.data.formats.intake import ReadOptions, TextColumn
from newleaf.data.inputs import Given
from newleaf.data.kinds import InputKind
from newleaf.data.notebook import Listing
from newleaf.data.read import Frame, inputs_of, read_for
from newleaf.errors import NewleafError
from newleaf.evaluation.metrics import Report
from newleaf.files import version_of
from newleaf.model import Model, Prediction
from newleaf.model.model import MODEL_FILE, PredictOptions, replaced_by_export
from newleaf.model.tables import Series
from newleaf.store import examples as example_store
from newleaf.store import releases
from newleaf.store.database import Database
from newleaf.store.example_source import StoredExamples
from newleaf.store.examples import Entry
from newleaf.training.extra import require_tuning
from newleaf.tuning.options import Tuning

if TYPE_CHECKING:  # imported where they are used, so that a process that only predicts starts quickly
    from newleaf.data.recordings import Sighting
    from newleaf.project.check import Checkup
    from newleaf.project.inbox.discover import Discovery
    from newleaf.project.inbox.ingest import Traffic
    from newleaf.project.inbox.labels import LabelChange
    from newleaf.project.inbox.regroup import Grouping
    from newleaf.project.inbox.review import Candidate, Marks
    from newleaf.project.inbox.teach import Labeller, Questions
    from newleaf.project.queries import ReviewQueries
    from newleaf.project.release.commit import Outcome
    from newleaf.project.release.fitted import FittedRelease
    from newleaf.project.release.request import Request
    from newleaf.project.scores import ClassSummary
    from newleaf.project.upkeep.erase import Erasure
    from newleaf.project.upkeep.prune import Pruning
    from newleaf.settings import Settings


T = TypeVar("T")
UnknownRule = Literal["calibrated", "cct"]
Clustering = Literal["linkage", "spectral"]


class GateOptions(TypedDict, total=False):
    allow: Collection[str]
    force: bool
    promote: bool
    expect_live: int | None  # with it, the change is refused unless that release is still live


class Project:
    """A folder that holds the examples, inbox and releases of one classifier. `train` or `discover` creates it.

    Each change makes a numbered release, which a gate compares with the live one before it goes live. A refusal is a
    result. A fault raises `NewleafError`, as every method but those two does if there is no project in the folder.
    Results have `to_dict()`. A Project can be pickled: the copy is the same folder.

    Args:
        path: The folder.

    Examples:
        The methods' examples each go on from this one.

        >>> import newleaf
        >>> foods = "pizza soup salad curry pasta noodles rice sushi".split()
        >>> towns = "Oslo Lima Cairo Paris Rome Delhi Quito Seoul".split()
        >>> examples = [newleaf.Example(f"I want to order {food}", "order") for food in foods]
        >>> examples += [newleaf.Example(f"will it rain in {town}", "weather") for town in towns]
        >>> examples += [newleaf.Example(f"book a flight to {town}", "flight") for town in towns]
        >>> project = newleaf.Project("bot")
        >>> project.train(examples, encoder="none").release
        1
        >>> genres = "jazz rock folk blues soul punk disco techno reggae salsa".split()
        >>> found = project.discover([f"play some {genre} music" for genre in genres])
        >>> [candidate.size for candidate in found.candidates]
        [10]
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self._database = Database(self.path)
        self._loaded: tuple[object, Model] | None = None

    def __repr__(self) -> str:
        return f"Project({str(self.path)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is the same folder, also in a process with another working directory."""
        return type(self), (self.path.absolute(),)

    def train(
        self,
        *data: Data,
        text_column: TextColumn = None,
        label_column: str | int | None = None,
        encoder: FilePath | None = None,
        tune: bool | Tuning = False,
        seed: int | None = None,
        reject_share: float | None = None,
        unknown_rule: UnknownRule | None = None,
        follow_traffic: bool | None = None,
        min_precision: float | None = None,
        min_confidence: float | None = None,
        self_train: bool | None = None,
        as_typed: bool | None = None,
        slot_types: Mapping[str, str | None] | None = None,
        locale: str | None = None,
        timezone: str | None = None,
        test: Data | None = None,
        baseline: FilePath | None = None,
        allow: Collection[str] = (),
        force: bool = False,
        promote: bool = True,
    ) -> "Outcome":
        """Make a release from these examples and no others. It creates the project if need be.

        Options that are None keep the project's setting. Others are saved in newleaf.toml when the release goes live.

        Args:
            *data: Files, folders, data frames, Hugging Face data sets, dicts of columns, lists of `Example`, `Term` or
                dicts, or what `read_examples` returns. Of data with splits, it reads train.
            text_column: The column of the text, or a list of those to join. By default, one with a usual name.
            label_column: The column of the label. By default, one with a usual name. `read_examples` has more options.
            encoder: A name on the Hugging Face hub, a folder, "none" for spelling alone, or "auto", the first setting.
            tune: True or a `Tuning` fine-tunes the encoder first. That needs the train extra, and takes minutes.
            seed: For tuning and the slot tagger.
            reject_share: The share of input like the examples that may be called unknown. At first it is 0.03.
            unknown_rule: "calibrated", or "cct" for the confidence-threshold paper's rule in place of `reject_share`.
            follow_traffic: Let labelled traffic set the threshold again, in place of `reject_share`.
            min_precision: The share of the answers given that must be right.
            min_confidence: A less confident answer is unknown.
            self_train: Also learn from the inbox's unlabelled traffic.
            as_typed: Read each text untouched, with its typos, signature and markup.
            slot_types: Gives slots a type, as in {"when": "date"}, or with None takes one away.
            locale: How typed slots are read, such as en_GB.
            timezone: The zone of typed slots, such as Europe/Berlin.
            test: A regression set, in any form that `data` takes. The gate compares on it from now on.
            baseline: An export to compare with, in place of the live release. It needs a `test`.
            allow: The classes whose damage the gate excuses, or "unknown" for the unknown answer.
            force: Excuse all damage, and drop examples that were accepted here and are not in `data`.
            promote: With False, the release is made and the live one stays live.

        Returns:
            An outcome, with the `release`, whether it is `live` or was `refused`, the `gate`'s report, the numbers of
            `examples` and `classes`, the `changes`, and `notes`.

        Raises:
            NewleafError: The data or an option is wrong, or another command is writing to the project.

        Examples:
            >>> table = {"said": ["hello there", "see you later"], "topic": ["greet", "bye"]}
            >>> outcome = newleaf.Project("chat").train(table, text_column="said", label_column="topic", encoder="none")
            >>> outcome.live, outcome.classes
            (True, 2)
        """
        from newleaf.project.encoders import setting_for
        from newleaf.project.release import commands
        from newleaf.project.release.request import settings_from
        from newleaf.project.release.slot_types import type_options

        def command() -> "Outcome":
            named = setting_for(os.fspath(encoder), self.path) if encoder else None
            options = settings_from(
                reject_share, unknown_rule, follow_traffic, min_precision, min_confidence, self_train, as_typed
            )
            columns = ReadOptions(text_column=text_column, label_column=label_column)
            reading = read_for("train", data, columns)
            options |= {"encoder": named, "seed": seed} | type_options(reading, slot_types, locale, timezone)
            tests = _tests(test, columns, reading.fields)
            return commands.train(
                self._database, _request([reading], tests, options, tune, baseline, allow, force, promote)
            )

        return _launched(command) if tune else command()

    def grow(
        self,
        *data: Data,
        text_column: TextColumn = None,
        label_column: str | int | None = None,
        tune: bool | Tuning = False,
        reject_share: float | None = None,
        unknown_rule: UnknownRule | None = None,
        follow_traffic: bool | None = None,
        min_precision: float | None = None,
        min_confidence: float | None = None,
        self_train: bool | None = None,
        as_typed: bool | None = None,
        slot_types: Mapping[str, str | None] | None = None,
        locale: str | None = None,
        timezone: str | None = None,
        test: Data | None = None,
        allow: Collection[str] = (),
        force: bool = False,
        promote: bool = True,
        expect_live: int | None = None,
        queued: Collection[str] | None = None,
    ) -> "Outcome":
        """Make a release from the live one, these examples, and whatever was accepted, labelled or restored.

        Classes that are absent from the data stay. A known text under a new label is relabelled.

        These are as for `train`: `data`, `text_column`, `label_column`, `tune`, `reject_share`, `unknown_rule`,
        `follow_traffic`, `min_precision`, `min_confidence`, `self_train`, `as_typed`, `slot_types`, `locale`,
        `timezone`, `test`, `allow`, `force` and `promote`.

        Args:
            expect_live: Raise unless this release is still live.
            queued: The ids of the examples that were waiting when a page asked for the grow. Later ones go on waiting.

        Returns:
            The outcome, as from `train`. With nothing to add, it names the live release and has no `gate`.

        Raises:
            NewleafError: As `train` does, or no release is live and nothing was accepted.

        Examples:
            >>> outcome = project.grow([{"text": "talk to a person", "label": "agent"}])
            >>> outcome.release, outcome.changes.new_classes
            (2, ['agent'])
        """
        from newleaf.project.release import commands
        from newleaf.project.release.request import settings_from
        from newleaf.project.release.slot_types import type_options

        def command() -> "Outcome":
            fields, columns = self.fields, ReadOptions(text_column=text_column, label_column=label_column)
            reading = read_for("train", data, columns, earlier=self._examples_to_grow_from, fields=fields)
            options = settings_from(
                reject_share, unknown_rule, follow_traffic, min_precision, min_confidence, self_train, as_typed
            )
            options |= type_options(reading, slot_types, locale, timezone)
            tests = _tests(test, columns, reading.fields or fields)
            request = _request([reading], tests, options, tune, None, allow, force, promote, expect_live)
            return commands.grow(self._database, request, None if queued is None else set(queued))

        return _launched(command) if tune else command()

    def _examples_to_grow_from(self) -> list[Example]:
        with self._database.transaction() as db:
            return [entry.example for entry in example_store.of_live(db) + example_store.pending(db)]

    def model(self, release: int | None = None) -> Model:
        """The `Model` of a `release`, by default of the one that is live now. It stays on that release.

        Raises:
            NewleafError: There is no such release, or it was pruned.

        Examples:
            >>> project.model().classes
            ['flight', 'order', 'weather']
        """
        with self._database.transaction() as db:
            record = releases.find(db, release)
            # Erasing rewrites a release's file.
            version = record, version_of(releases.folder(self._database, record.release) / MODEL_FILE)
            if self._loaded is None or self._loaded[0] != version:
                encoder = self._loaded[1].encoder if self._loaded else None
                model = releases.load_model(self._database, db, record.release, encoder)
                self._loaded = version, replace(model, example_source=StoredExamples(self._database))
            return self._loaded[1]

    @overload
    def predict(self, inputs: Given, release: int | None = None, **options: Unpack[PredictOptions]) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, inputs: Frame | Series, release: int | None = None, **options: Unpack[PredictOptions]) -> Any: ...
    @overload
    def predict(
        self, inputs: Iterable[Given], release: int | None = None, **options: Unpack[PredictOptions]
    ) -> list[Prediction]: ...
    def predict(self, inputs: Any, release: int | None = None, **options: Unpack[PredictOptions]) -> Any:
        """Answer `inputs` with a `release`, by default the one that is live now.

        `Model.predict` describes the inputs, the result, the errors, and the `options` explain, now and timezone.

        Examples:
            >>> [answer.label for answer in project.predict(["will it rain in Bern", "qzxv wkp"])]
            ['weather', None]
        """
        return self.model(release).predict(inputs, **options)

    def predict_proba(self, inputs: "Given | Iterable[Given] | Frame", release: int | None = None) -> Any:
        """Each class's probability for `inputs`, by a `release` or the live one. `Model.predict_proba` describes it.

        Examples:
            >>> project.predict_proba(["will it rain in Bern"]).shape
            (1, 3)
        """
        return self.model(release).predict_proba(inputs)

    def evaluate(
        self,
        *data: Data,
        text_column: TextColumn = None,
        label_column: str | int | None = None,
        release: int | None = None,
        cross_validate: bool = False,
    ) -> Report:
        """Score a release on labelled data, or with none on the examples that were held out of it.

        Args:
            *data: As for `train`. Of data with splits, it reads test, or else dev.
            text_column: As for `train`.
            label_column: As for `train`.
            release: By default, the live one.
            cross_validate: Score each fifth of the data, or of the release's examples, by heads fitted on the rest.

        Returns:
            A report with `accuracy`, `answered_accuracy`, `macro_f1`, `slot_f1`, the scores of `unknown` and of the
            `classes`, the `confusions`, the `mistakes` and `notes`.

        Raises:
            NewleafError: The data cannot be read or is of another kind than the model's, or there is no such release.

        Examples:
            >>> project.evaluate({"text": ["will it rain in Bern"], "label": ["weather"]}).accuracy
            1.0
        """
        from newleaf.project import scores
        from newleaf.settings import read_settings

        fitted = self._fitted(release)
        if not (data or cross_validate):
            return scores.held_out(self._database, fitted)
        columns = ReadOptions(text_column=text_column, label_column=label_column)
        if not cross_validate:
            return scores.evaluate(fitted, read_for("test", data, columns, fields=fitted.model.fields))
        model, examples = fitted.model, list(fitted.trained_on)
        of_release = Reading(examples, list(model.lexicon.terms))
        reading = read_for("train", data, columns, fields=model.fields) if data else of_release
        model.kind.check(example.input for example in reading.examples)
        return scores.across_folds(fitted.source, read_settings(self.path), reading, model.release)

    def write_report(self, destination: FilePath, scores: Report | None = None, *, release: int | None = None) -> None:
        """Write one HTML file of a release's scores, with its gate and the trend up to it.

        Args:
            destination: The file.
            scores: What `evaluate` returned. By default, the scores on held-out examples.
            release: Whose held-out scores to write. By default, the live one's.

        Examples:
            >>> project.write_report("report.html")
        """
        from newleaf.evaluation.page import write_page
        from newleaf.project.scores import held_out

        scores = scores or held_out(self._database, self._fitted(release))
        with self._database.transaction() as db:
            descent = [record.to_dict() for record in releases.descent(db, scores.release or None)]
        write_page(Path(destination), self.path.resolve().name, scores, descent)

    def check(self, release: int | None = None) -> "Checkup":
        """Find what is wrong with the examples of a `release`, by default the live one. `newleaf.check` has the result.

        Examples:
            >>> project.check().examples
            24
        """
        from newleaf.project.check import examine
        from newleaf.project.features import FeatureSource

        source = FeatureSource.of(self.model(release), self._database.cache)
        return examine(Reading(self.examples(release)), [], nullcontext(source))

    def classes(self, release: int | None = None) -> list["ClassSummary"]:
        """A summary of each class of a `release`, by default the live one.

        Returns:
            A list. Each has a `label`, the numbers of `examples`, `unreviewed` and `held_out`, and on those that are
            held out, `precision`, `recall`, `f1` and the share that is answered `unknown`.

        Examples:
            >>> [(summary.label, summary.examples) for summary in project.classes()]
            [('flight', 8), ('order', 8), ('weather', 8)]
        """
        from newleaf.project.scores import summarise_classes

        return Listing(summarise_classes(self._fitted(release)))

    def rename(self, old: str, new: str, **gate: Unpack[GateOptions]) -> "Outcome":
        """Make a release in which a class has another name, and the same answers.

        Args:
            old: The class.
            new: A name that no class has.
            **gate: `allow`, `force`, `promote` and `expect_live`, as for `grow`.

        Returns:
            The outcome, as from `train`.

        Raises:
            NewleafError: There is no class `old`, or `new` is taken.

        Examples:
            >>> project.rename("order", "food").changes.renamed
            {'order': 'food'}
        """
        from newleaf.project.upkeep import edit

        return edit.rename(self._database, _request(**gate), old, new)

    def merge(self, *labels: str, into: str, **gate: Unpack[GateOptions]) -> "Outcome":
        """Make a release in which several classes are one.

        Args:
            *labels: The classes.
            into: One of them, another class that joins them, or a new name.
            **gate: `allow`, `force`, `promote` and `expect_live`, as for `grow`.

        Returns:
            The outcome, as from `train`.

        Raises:
            NewleafError: A label is no class.

        Examples:
            >>> project.merge("flight", "weather", into="travel").classes
            2
        """
        from newleaf.project.upkeep import edit

        return edit.merge(self._database, _request(**gate), labels, into)

    def remove(self, *labels: str, **gate: Unpack[GateOptions]) -> "Outcome":
        """Make a release without some classes and their examples.

        Args:
            *labels: The classes.
            **gate: `allow`, `force`, `promote` and `expect_live`, as for `grow`.

        Returns:
            The outcome, as from `train`.

        Raises:
            NewleafError: A label is no class, or no class would be left.

        Examples:
            >>> project.remove("flight").changes.removed
            ['flight']
        """
        from newleaf.project.upkeep import edit

        return edit.remove(self._database, _request(**gate), labels)

    def relabel(self, example: Given, label: str | None, **gate: Unpack[GateOptions]) -> "Outcome":
        """Make a release in which one example has another label.

        Args:
            example: Its text or its path.
            label: A class, which may be new. None marks it as out of scope.
            **gate: `allow`, `force`, `promote` and `expect_live`, as for `grow`.

        Returns:
            The outcome, as from `train`.

        Raises:
            NewleafError: The live release has no such example.

        Examples:
            >>> project.relabel("I want to order rice", None).changes.relabelled
            [Relabelling(old='order', new=None, count=1)]
        """
        from newleaf.project.upkeep import edit

        return edit.relabel(self._database, _request(**gate), example, label)

    def delete(self, example: Given, *others: Given, **gate: Unpack[GateOptions]) -> "Outcome":
        """Make a release without some examples. Earlier releases keep them, which after `erase` they do not.

        Args:
            example: Its text or its path.
            *others: More of them.
            **gate: `allow`, `force`, `promote` and `expect_live`, as for `grow`.

        Returns:
            The outcome, as from `train`.

        Raises:
            NewleafError: The live release has no such example.

        Examples:
            >>> project.delete("I want to order rice").examples
            23
        """
        from newleaf.project.upkeep import edit

        return edit.delete(self._database, _request(**gate), [example, *others])

    def erase(
        self, *inputs: Given, containing: bool = False, confirm: Collection[str] = (), dry_run: bool = False
    ) -> "Erasure":
        """Take inputs out of every file of the project, for good.

        Args:
            *inputs: Texts or paths.
            containing: Also erase all that holds their words.
            confirm: The ids of those under `possible` that should go too.
            dry_run: Give the same result, and change nothing.

        Returns:
            How many `examples`, `inbox` inputs and `terms` went, and what was `erased`. What only might hold an input,
            such as a masked text, stays and is listed under `possible`. `trained_on` has the releases that learnt it.

        Examples:
            >>> project.erase("play some jazz music").inbox
            1
        """
        from newleaf.project.upkeep.erase import erase

        self._loaded = None
        named = inputs_of(inputs, options=ReadOptions(fields=self.fields))
        return erase(self._database, named, containing, _several(confirm), dry_run)

    @staticmethod
    def replaced_by_export(destination: FilePath) -> list[Path]:
        """The files that an export to this `destination` would delete.

        Raises:
            NewleafError: It holds something other than an export.

        Examples:
            >>> project.replaced_by_export("new-folder")
            []
        """
        return replaced_by_export(Path(destination))

    def export(self, destination: FilePath, release: int | None = None, *, dry_run: bool = False) -> int:
        """Write a self-contained model with its card, which `newleaf.load` reads, and return its release's number.

        Args:
            destination: A folder that is new, empty or an earlier export, which is then replaced.
            release: By default, the live one.
            dry_run: Only check.

        Raises:
            NewleafError: The destination holds something else, or there is no such release.

        Examples:
            >>> project.export("exported")
            1
        """
        from newleaf.project.release.card import model_card
        from newleaf.settings import read_settings

        model = self.model(release)
        if dry_run:
            replaced_by_export(Path(destination))
            return model.release
        with self._database.transaction() as db:
            record = releases.find(db, model.release)
            examples = example_store.trained_on(example_store.of_release(db, model.release))
        card = model_card(self.path.resolve().name, model, record, examples)
        model.export(Path(destination), card, read_settings(self.path).for_replicas)
        return model.release

    def _fitted(self, release: int | None) -> "FittedRelease":
        from newleaf.project.release.fitted import FittedRelease

        with self._database.transaction() as db:
            return FittedRelease.stored(self._database, db, releases.find(db, release).release)

    def discover(
        self,
        *traffic: "Traffic",
        accept_all: bool = False,
        redact: bool = False,
        encoder: FilePath | None = None,
        clustering: Clustering = "linkage",
        count: int | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> "Discovery":
        """Add traffic to the inbox, and propose candidates from all that it holds. It creates the project if need be.

        It deletes the recorded inputs that have expired.

        Args:
            *traffic: Files, folders, lists of inputs, data frames, columns of them, or Hugging Face data sets.
            accept_all: Accept the likely candidates under their suggested names, marked as not reviewed.
            redact: Mask emails, long numbers and secrets before anything is stored.
            encoder: For a project with no release yet, as for `train`.
            clustering: "linkage", or "spectral" for the confidence-threshold paper's method.
            count: For "spectral", how many new classes there are. By default that is estimated.
            dry_run: Only list the inputs that have `expired`.
            **options: Those of `read_examples`, such as `text_column`.

        Returns:
            The `candidates`, the clients' `corrections`, how many inputs the `inbox` holds and how many are `unknown`,
            the `repeated` ones in no candidate, and `notes`. A candidate has an `id`, a suggested `name`, a `size`,
            `members`, `keywords`, whether it `is_new`, its `nearest_label` and its `state`.

        Raises:
            NewleafError: The traffic cannot be read, or is of another kind than the project's.

        Examples:
            >>> project.discover({"id": [1], "said": ["play some opera music"]}, text_column="said").inbox
            11
        """
        from newleaf.project.inbox.discover import discover
        from newleaf.project.inbox.propose import Method

        method, named = Method(clustering, count), None if encoder is None else os.fspath(encoder)
        return discover(self._database, traffic, accept_all, redact, named, method, ReadOptions(**options), dry_run)

    def accept(
        self,
        candidate: str,
        label: str | None,
        *,
        members: Collection[str] | None = None,
        slots: "Marks | None" = None,
        shown: Collection[str] | None = None,
    ) -> "Candidate":
        """Queue a candidate's members for the next grow, and return the candidate.

        Args:
            candidate: Its id, or a new class's suggested name.
            label: The class, new or old. None is out of scope.
            members: Accept only these.
            slots: Maps a member to its list of `Slot`.
            shown: The ids of the members that a page showed. Corrections that arrived since go on waiting, and any
                other change since is refused.

        Raises:
            NewleafError: There is no such candidate or member.

        Examples:
            >>> project.accept(found.candidates[0].id, "music").state
            'accepted'
            >>> project.grow().changes.new_classes
            ['music']
        """
        from newleaf.project.inbox import review

        return review.accept(self._database, candidate, label, members, slots or {}, shown)

    def split(self, candidate: str, members: Collection[str], *, expect: int | None = None) -> "Candidate":
        """Move some members into a new candidate, and return that. Both are named anew.

        Args:
            candidate: Its id.
            members: Those to move.
            expect: The version of the candidate that a page showed. Any other is refused.

        Raises:
            NewleafError: There is no such open candidate or member, or no member would stay.

        Examples:
            >>> project.split(found.candidates[0].id, ["play some jazz music", "play some blues music"]).size
            2
        """
        from newleaf.project.inbox import regroup

        return regroup.split(self._database, self.model() if self.live else None, candidate, members, expect)

    def join(self, *candidates: str, expect: Mapping[str, int] | None = None) -> "Candidate":
        """Move the members of the other candidates into the first, and return that.

        Args:
            *candidates: Their ids.
            expect: By id, the versions that a page showed. Any other is refused.

        Raises:
            NewleafError: One of them is no open candidate.

        Examples:
            >>> first = found.candidates[0].id
            >>> project.join(first, project.split(first, ["play some jazz music"]).id).size
            10
        """
        from newleaf.project.inbox import regroup

        return regroup.join(self._database, candidates, expect or {})

    def regroup(self, former: Sequence["Grouping"], *, expect: Mapping[str, int]) -> None:
        """For the review page: undo a split or a join. The candidates in `expect` become the `former` ones again."""
        from newleaf.project.inbox import regroup

        regroup.put_back(self._database, former, expect)

    def dismiss(
        self, candidate: str, *, members: Collection[str] | None = None, shown: Collection[str] | None = None
    ) -> "Candidate":
        """Do not propose a candidate's members again, and return the candidate.

        Args:
            candidate: Its id.
            members: Dismiss only these. The others stay in the inbox.
            shown: As for `accept`.

        Raises:
            NewleafError: There is no such candidate or member.

        Examples:
            >>> project.dismiss(found.candidates[0].id).state
            'dismissed'
        """
        from newleaf.project.inbox import review

        return review.dismiss(self._database, candidate, members, shown)

    def undo(self, candidate: str, *, expect: int | None = None) -> "Candidate":
        """Reopen a `candidate` that was accepted or dismissed, and return it. `expect` is as for `split`.

        Raises:
            NewleafError: There is no such candidate, or the live release holds it.

        Examples:
            >>> project.undo(project.dismiss(found.candidates[0].id).id).state
            'open'
        """
        from newleaf.project.inbox import review

        return review.undo(self._database, candidate, expect)

    def teach(self, count: int = 25, *, labeller: "Labeller | None" = None) -> "Questions":
        """Choose the inputs of the inbox whose labels would help most. By itself, this changes nothing.

        Args:
            count: How many, at most.
            labeller: It is called with each input, and returns a class, None for out of scope, or "" to pass it over.
                Its labels are marked as the machine's, and wait for the next grow.

        Returns:
            The `inputs`, each with its `input`, the model's `guess` and `confidence`, and `why` it was chosen, and how
            many are `unlabelled` in all. Give answers to `label`, or as examples to `grow`.

        Examples:
            >>> len(project.teach(3).inputs)
            3
        """
        from newleaf.project.inbox import teach

        return teach.ask(self._database, self.model(), count, labeller)

    def label(self, given: Given, label: str | None) -> None:
        """Queue a person's `label` for a `given` input of the inbox, for the next grow. None is out of scope.

        Raises:
            NewleafError: The label is blank, or the input is of another kind than the project's.

        Examples:
            >>> project.label("play some jazz music", "music")
            >>> [example.label for example in project.examples(new=True)]
            ['music']
        """
        from newleaf.project.inbox import teach

        teach.queue(self._database, self.model(), given, label)

    def unlabel(self, given: Given) -> None:
        """Take back the label that `label` or a labeller queued for a `given` input.

        Examples:
            >>> project.label("play some jazz music", "music")
            >>> project.unlabel("play some jazz music")
            >>> project.examples(new=True)
            []
        """
        from newleaf.project.inbox import teach

        teach.take_back(self._database, self.model(), given)

    def relabel_shown(self, changes: Sequence["LabelChange"], *, traffic: bool = False) -> list["LabelChange"]:
        """For the review page: queue `changes` of labels and slots, and return the changes that undo them.

        `traffic` says that `teach` chose the inputs, so that they stand for all traffic.
        """
        from newleaf.project.inbox import labels

        return labels.apply(self._database, self.queries.live_examples, changes, traffic)

    def delete_unreviewed(self, **gate: Unpack[GateOptions]) -> "Outcome":
        """Make a release without the examples that a machine labelled, and drop those that wait for a grow.

        Args:
            **gate: `allow`, `force`, `promote` and `expect_live`, as for `grow`.

        Returns:
            The outcome, as from `train`.

        Examples:
            >>> _ = project.grow([newleaf.Example("I want to order tea", "order", reviewed=False)])
            >>> project.delete_unreviewed().examples
            24
        """
        from newleaf.project.upkeep import edit

        return edit.delete_unreviewed(self._database, _request(**gate))

    def add_examples(self, examples: Sequence[Example]) -> "Candidate":
        """Queue `examples` of one label for the next grow. Returns an accepted candidate, which `withdraw` takes back.

        Examples:
            >>> project.add_examples([newleaf.Example("talk to a person", "agent")]).state
            'accepted'
        """
        from newleaf.project.inbox import review

        return review.add_examples(self._database, examples)

    def withdraw(self, candidate: str, *, expect: int | None = None) -> "Candidate":
        """Take back a `candidate` that `add_examples` made, and return it. `expect` is as for `split`.

        Examples:
            >>> _ = project.withdraw(project.add_examples([newleaf.Example("talk to a person", "agent")]).id)
            >>> project.examples(new=True)
            []
        """
        from newleaf.project.inbox import review

        return review.withdraw(self._database, candidate, expect)

    def record(self, sightings: Sequence["Sighting"], settings: "Settings") -> None:
        """For the server: put masked `sightings` into the inbox, within the limits of its `settings`."""
        from newleaf.project.inbox.record import record

        record(self._database, sightings, settings)

    def count_answers(self, counts: Mapping[str | None, int], settings: "Settings") -> None:
        """For the server: add these `counts` to today's count of each answer, under its `settings`."""
        from newleaf.project.inbox.record import count_answers

        count_answers(self._database, counts, settings)

    def tidy_inbox(self, settings: "Settings") -> None:
        """For the server: delete the recorded inputs that by these `settings` have expired, or have no room."""
        from newleaf.project.inbox.record import tidy

        tidy(self._database, settings)

    @cached_property
    def queries(self) -> "ReviewQueries":
        """What the review page shows."""
        from newleaf.project.queries import ReviewQueries

        return ReviewQueries(self._database)

    @property
    def live(self) -> int | None:
        """The number of the live release, or None if there is none yet."""
        with self._database.transaction() as db:
            return releases.live(db)

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns that the live release's examples were joined from, such as a subject and a body."""
        return releases.load_fields(self._database, live) if (live := self.live) else ()

    @property
    def kind(self) -> InputKind:
        """What the live release takes, as in `Model.kind`. It raises a NewleafError if none is live."""
        with self._database.transaction() as db:
            return releases.load_kind(self._database, db, releases.find(db, None).release)

    def releases(self) -> list[releases.Release]:
        """A list of every release's record, the oldest first.

        Each has its `release`, its `parent`, when it was `created` and by which `command`, the numbers of `examples`
        and `classes`, its `changes`, `settings` and `gate`, and whether it was `pruned`.

        Examples:
            >>> [(record.release, record.command) for record in project.releases()]
            [(1, 'train')]
        """
        with self._database.transaction() as db:
            return Listing(releases.listed(db))

    def promote(self, release: int, *, expect_live: int | None = None) -> int:
        """Make a `release` live, whatever the gate said of it, and return its number.

        Raises:
            NewleafError: There is no such release, it was pruned, or `expect_live` is given and is no longer live.

        Examples:
            >>> outcome = project.grow([newleaf.Example("talk to a person", "agent")], promote=False)
            >>> project.promote(outcome.release)
            2
        """
        from newleaf.project.release import switch

        return switch.promote(self._database, release, expect_live)

    def rollback(self, *, expect_live: int | None = None, to: int | None = None) -> int:
        """Return to the release that was live before, and return its number.

        Raises:
            NewleafError: No release was live before. Or `expect_live` or `to` is given, and it would not go from the
                one to the other.

        Examples:
            >>> _ = project.rename("order", "food")
            >>> project.rollback()
            1
        """
        from newleaf.project.release import switch

        return switch.rollback(self._database, expect_live, to)

    def prune(self, keep: int = 5, *, dry_run: bool = False) -> "Pruning":
        """Delete the files of old releases, for good. The live one stays, and so does the one that it rolls back to.

        Args:
            keep: How many of the newest stay too.
            dry_run: Give the same result, and delete nothing.

        Returns:
            The releases `pruned` and `kept`, how many `encoders` went, the `freed_bytes`, and the `paths`.

        Examples:
            >>> project.prune(keep=1).kept
            [1]
        """
        from newleaf.project.upkeep.prune import prune

        return prune(self._database, keep, dry_run)

    def examples(self, release: int | None = None, *, new: bool = False) -> list[Example]:
        """A list of a release's examples.

        Args:
            release: By default, the live one.
            new: Give only those that were accepted or edited here, including any that wait for a grow.

        Examples:
            >>> len(project.examples())
            24
        """
        with self._database.transaction() as db:
            entries = example_store.of_release(db, releases.find_kept(db, release).release)
            if new:  # a label that waits replaces the learnt one, but a machine's does not replace a person's
                pending = example_store.pending(db)
                reviewed = {entry.example.input for entry in pending if entry.example.reviewed}
                waiting = {entry.example.input for entry in pending}
                entries = [e for e in entries if e.example.input not in (reviewed if e.example.reviewed else waiting)]
                entries = [entry for entry in entries + pending if entry.candidate or entry.edited]
            return [entry.example for entry in entries]

    def terms(self, release: int | None = None) -> list[Term]:
        """A list of the synonyms, lookup entries, regexes and slot types of a `release`, by default the live one.

        Examples:
            >>> project.terms()
            []
        """
        with self._database.transaction() as db:
            return list(releases.load_lexicon(self._database, releases.find_kept(db, release).release).terms)

    def set_aside(self) -> list[Entry]:
        """What refused, unpromoted and rolled-back releases added. Each entry has an `example` and its `candidate`.

        Examples:
            >>> _ = project.grow([newleaf.Example("talk to a person", "agent")], promote=False)
            >>> [entry.example.label for entry in project.set_aside()]
            ['agent']
        """
        from newleaf.project.upkeep.restore import set_aside

        with self._database.transaction() as db:
            return set_aside(db)

    def restore(self, *, labels: Collection[str | None] = (), candidates: Collection[str] = ()) -> list[Example]:
        """Queue the set-aside examples of these `labels` and `candidates` for the next grow, and return them.

        Raises:
            NewleafError: Nothing of that name is set aside.

        Examples:
            >>> _ = project.grow([newleaf.Example("talk to a person", "agent")], promote=False)
            >>> [example.text for example in project.restore(labels=["agent"])]
            ['talk to a person']
        """
        from newleaf.project.upkeep.restore import restore

        return restore(self._database, _several(labels), _several(candidates))


def load(path: FilePath, release: int | None = None) -> Model:
    """Open a `Model` to predict with. It stays on its release, where `Project.predict` follows the live one.

    Args:
        path: The folder of a project or of an export.
        release: By default, the project's live one.

    Raises:
        NewleafError: The folder is neither, it has no such release, or a file is damaged.

    Examples:
        >>> import newleaf
        >>> examples = {"text": ["order a pizza", "will it rain"], "label": ["order", "weather"]}
        >>> _ = newleaf.Project("bot").train(examples, encoder="none")
        >>> newleaf.load("bot").predict("will it rain").label
        'weather'
    """
    if not (Path(path) / MODEL_FILE).is_file():
        return Project(path).model(release)
    model = Model.load(Path(path))
    if release not in (None, model.release):
        raise NewleafError(f"{path} is an export of release {model.release}, and holds no other.")
    return model


def evaluate_export(model: Model, *data: Data) -> Report:
    from newleaf.project.release.fitted import FittedRelease
    from newleaf.project.scores import evaluate

    return evaluate(FittedRelease.exported(model), *data)


def _launched(command: Callable[[], T]) -> T:
    """Run a command that tunes, together with any other processes that were launched for it."""
    require_tuning()
    progress.report("Loading PyTorch")
    from newleaf.tuning.launch import together

    return together(command)


def _tests(test: Data | None, columns: ReadOptions, fields: tuple[str, ...]) -> Reading | None:
    """Read a test set, which may have the columns that were named for the examples, or the usual ones."""
    return None if test is None else read_for("test", [test], replace(columns, insist=False), fields=fields)


def _request(
    data: Sequence[Data] = (),
    tests: Reading | None = None,
    options: Mapping[str, Any] = {},
    tune: bool | Tuning = False,
    baseline: FilePath | None = None,
    allow: Collection[str] = (),
    force: bool = False,
    promote: bool = True,
    expect_live: int | None = None,
) -> "Request":
    from newleaf.project.release.request import Request

    reading = read_for("train", data)
    return Request(
        allow=_several(allow),
        force=force,
        promote=promote,
        expect_live=expect_live,
        examples=reading.examples,
        terms=reading.terms,
        fields=reading.fields,
        tests=tests.examples if tests else None,
        options=options,
        tuning=tune if isinstance(tune, Tuning) else Tuning() if tune else None,
        baseline=None if baseline is None else load(baseline),
        notes=reading.notes + (tests.notes if tests else []),
    )


def _several(names: Collection[T]) -> list[T]:
    """The names as a list. A lone string is one name, not its letters."""
    return [names] if isinstance(names, str) else list(names)  # type: ignore[list-item]
