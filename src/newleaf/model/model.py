"""A Model is an encoder and heads. Serving, thresholds, the gate and reports all go through `answer`."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from newleaf.checksums import read_sealed, write_sealed
from newleaf.data.clock import Clock, Now
from newleaf.data.formats.dicts import input_of, row_as_dict
from newleaf.data.formats.hugging_face import in_parts
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.inputs import Given, Input, chunks, is_empty, is_one, is_record, name_of, text_of
from newleaf.data.kinds import DOCUMENTS, IMAGES, InputKind
from newleaf.data.notebook import Listing
from newleaf.data.read import FilePath, Frame, inputs_of
from newleaf.encoders import Encoder, open_encoder
from newleaf.encoders.spec import SERVING_FILES
from newleaf.errors import DamageError, NewleafError
from newleaf.files import SETTINGS_FILE, draft_folder, write_whole
from newleaf.formats import Format
from newleaf.model.alongside import with_slots_alongside
from newleaf.model.calibration import UNKNOWN_ABOVE, Calibration, Scores
from newleaf.model.explaining import ExampleSource, explained
from newleaf.model.features import Features
from newleaf.model.folders import Draft, Folder
from newleaf.model.heads import Heads
from newleaf.model.lexicon import Lexicon
from newleaf.model.packing import Files, files_in, packed_encoder, temporary_folder, unpacked_encoder, write_files
from newleaf.model.prediction import PredictedSlot, Prediction, Ranking
from newleaf.model.resolving import resolved
from newleaf.model.scoring import score
from newleaf.model.slot_finding import slots_of
from newleaf.model.tables import Series, frame_like, library_of, predictions_like
from newleaf.model.tagger import Tagging
from newleaf.parallel import on_all_cores, one_blas_thread
from newleaf.preparing import AS_TYPED, Preparer
from newleaf.vectors import highest

MODEL_FILE, HEADS_FILE, _ENCODER_FOLDER = "model.json", "heads.safetensors", "encoder"
_CARD_FILE, WORDS_FILE = "README.md", "words.safetensors"
_RANKED = 10  # guesses in a prediction
_FEW_LOGITS = 1000  # too few for BLAS to start its threads


def _to_format_2(description: dict[str, Any]) -> None:
    """Format 1 has no threshold from traffic, no fields and no typed slots, and reads each text as typed."""
    description["calibration"] |= {"traffic": None, "least_confidence": 0.0, "wording_needed": []}
    description["fields"] = []
    description["preparer"], description["lexicon"]["folds"] = AS_TYPED.to_record()[0], False
    description["lexicon"] |= {"locale": "", "timezone": ""}


FORMAT = Format[dict[str, Any]]([_to_format_2])  # of a model's description


class PredictOptions(TypedDict, total=False):
    explain: bool
    now: Now
    timezone: str | None


@dataclass(frozen=True, repr=False)
class Model:
    """One release of a classifier, ready to answer. `newleaf.load` and `Project.model` give one.

    It never changes, and threads may share it. It can be pickled or copied while the folder that it came from exists.
    The copy needs no folder, and like an export it holds no examples.

    Attributes:
        release: The release's number.
        fields: The names of the columns that are joined into one input, or () if there was only one.

    Examples:
        The methods' examples go on from this one.

        >>> import pickle
        >>> import newleaf
        >>> texts = ["order a pizza", "I want to order soup", "will it rain today", "is it going to rain"]
        >>> _ = newleaf.Project("bot").train({"text": texts, "label": ["order"] * 2 + ["weather"] * 2}, encoder="none")
        >>> model = newleaf.load("bot")
        >>> pickle.loads(pickle.dumps(model))
        <Model: release 1, 2 classes, none>
    """

    preparer: Preparer
    encoder: Encoder
    heads: Heads
    calibration: Calibration
    release: int
    lexicon: Lexicon
    takes_documents: bool  # whether it learnt from any, so that the command line reads a .txt file as one
    fields: tuple[str, ...] = ()  # the columns that its examples were joined from, so that new inputs are read alike
    example_source: ExampleSource | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"<Model: release {self.release}, {len(self.classes)} classes, {self.encoder.spec.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the plain files of an export, so it outlives the project and opens in a later newleaf."""
        with temporary_folder() as folder:
            self.save(folder)
            return _unpickled, (files_in(folder), packed_encoder(self.encoder))

    @property
    def classes(self) -> list[str]:
        """The labels that it can answer, sorted. Unknown is not among them."""
        return self.heads.classifier.classes

    @property
    def kind(self) -> InputKind:
        """What it takes: its `name` is text, documents or images."""
        return DOCUMENTS if self.takes_documents else self.encoder.kind

    @property
    def takes_images(self) -> bool:
        """Whether it classifies images, and so takes a string for a path."""
        return self.kind is IMAGES

    @cached_property
    def finds_slots(self) -> bool:
        """Whether its answers can have slots."""
        return self.heads.slots is not None or any(term.slot for term in self.lexicon.terms)

    @overload
    def predict(self, inputs: Given, **options: Unpack[PredictOptions]) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, inputs: Frame | Series, **options: Unpack[PredictOptions]) -> Any: ...
    @overload
    def predict(self, inputs: Iterable[Given], **options: Unpack[PredictOptions]) -> list[Prediction]: ...
    def predict(self, inputs: Any, **options: Unpack[PredictOptions]) -> Any:
        """Answer one input, or each of several in order.

        Args:
            inputs: One input is a text, an image, a dict of its fields, or a row of a pandas frame.
                A path object is a document or an image.
                Several are a list, another iterable, a data frame, a column of one, or a Hugging Face data set.
                A frame's columns are chosen as a file's are. A blank text or a missing value is answered unknown.
            **options: The three that follow.
            explain: Add an explanation: the text as read, the nearest examples and the words that counted most.
            now: The time that typed slots are resolved from, as a datetime or in ISO 8601. By default, the clock's.
            timezone: A name such as Europe/Berlin. By default it is the offset of `now`, or else the project's zone.

        Returns:
            A `Prediction` for one input, and a list of them for a list, a NumPy array or another iterable.
            A frame or column of pandas, Polars, Arrow or datasets gets a frame of the same library, with pandas' index.
            Its columns are input, label (missing for unknown), confidence, novelty, best_guess and release, with
            slots if the model finds any, and explanation on request.

        Raises:
            NewleafError: An input is of the wrong kind or too long, or no column can be taken for the input.

        Examples:
            >>> model.predict("order a pizza please").label
            'order'
            >>> [answer.label for answer in model.predict(["will it rain", ""])]
            ['weather', None]
            >>> import pandas
            >>> model.predict(pandas.DataFrame({"text": ["will it rain"]}, index=[7])).label.to_dict()
            {7: 'weather'}
        """
        inputs = self._row_as_dict(inputs)
        answers = self.stream(inputs, **options)
        if is_one(inputs) or is_record(inputs):
            return next(answers)
        if library_of(inputs):
            explain = options.get("explain", False)
            return predictions_like(inputs, list(answers), slots=self.finds_slots, explained=explain)
        return Listing(answers)

    def predict_proba(self, inputs: "Given | Iterable[Given] | Frame") -> Any:
        """Each class's probability, in the order of `classes`.

        The highest in a row is that answer's `confidence`. A row sums to 1, unless the model has learnt from
        out-of-scope examples or labelled traffic: what is then missing is the chance that no class fits.
        An input that is answered unknown still has its row, which describes the guesses. A blank one has zeros.

        Args:
            inputs: Whatever `predict` takes.

        Returns:
            A NumPy array with a row for each input, or one such row for one input. A data frame or a column of one
            gets a frame of the same library, with a column for each class.

        Raises:
            NewleafError: As `predict` does.

        Examples:
            >>> model.predict_proba(["will it rain", "order soup"]).argmax(1).tolist()
            [1, 0]
            >>> float(model.predict_proba("will it rain").max()) == model.predict("will it rain").confidence
            True
        """
        inputs = self._row_as_dict(inputs)
        model, parts = self.without_slots(), [np.zeros((0, len(self.classes)))]
        for chunk in model._chunks(inputs):
            parts.append(shares := np.zeros((len(chunk), len(self.classes))))
            if rows := [row for row, given in enumerate(chunk) if not is_empty(given)]:
                features = model.features([chunk[row] for row in rows])
                shares[rows] = np.vstack([model.scores(part).confidences for _, part in features.parts()])
        table = np.vstack(parts)
        if is_one(inputs) or is_record(inputs):
            return table[0]
        return frame_like(inputs, dict(zip(self.classes, table.T, strict=True))) if library_of(inputs) else table

    def stream(
        self, inputs: Iterable[Given] | Frame, *, explain: bool = False, now: Now = None, timezone: str | None = None
    ) -> Iterator[Prediction]:
        """Yield a `Prediction` for each of the `inputs`, in order and in bounded memory.

        It takes what `predict` takes, with the same `explain`, `now` and `timezone`, and raises the same errors.
        A generator or a streamed data set is read as the answers are asked for.

        Examples:
            >>> next(model.stream(f"order {count} pizzas" for count in range(10**9))).best_guess
            'order'
        """
        clock = Clock.of(now, timezone)
        for chunk in self._chunks(inputs):
            filled = [given for given in chunk if not is_empty(given)]
            answers = iter(self.answer(filled, self.features(filled)) if filled else [])
            for given in chunk:
                answer = (
                    Prediction(name_of(given), None, 0.0, 1.0, self.release, [], [])
                    if is_empty(given)
                    else resolved(self, with_slots_alongside(self, next(answers)), clock)
                )
                yield explained(self, given, answer) if explain else answer

    def _row_as_dict(self, inputs: Any) -> Any:
        return inputs if isinstance(inputs, str) else row_as_dict(inputs, ReadOptions(fields=self.fields))

    def _chunks(self, inputs: Any) -> Iterator[list[Input]]:
        """The inputs, as many at a time as can be answered in bounded memory."""
        options = ReadOptions(fields=self.fields)
        each = chain.from_iterable(inputs_of(part, options=options) for part in in_parts(inputs))
        # Without token states, a chunk can be large enough to give several cores a part each.
        return chunks(map(self.kind.accept, each), 4 if self.kind.has_words and not self.heads.slots else 1)

    def input_of(self, given: Given) -> Input:
        """The text or image that this model takes one `given` input for. It raises a NewleafError as `predict` does."""
        return self.kind.accept(input_of(given, ReadOptions(fields=self.fields)))

    def features(self, inputs: Sequence[Input]) -> Features:
        """What the heads read of these `inputs`, none of which is blank. This is a step of `predict`."""
        return Features.of(inputs, self.encoder, self.preparer, self.heads.slots is not None)

    def answer(self, inputs: Sequence[Input], features: Features) -> list[Prediction]:
        """The predictions for `inputs` from their `features`, before typed slots are resolved. A step of `predict`."""
        if len(inputs) * len(self.classes) <= _FEW_LOGITS:
            return self._answer(inputs, features)
        with one_blas_thread():
            parts = [(inputs[rows.start : rows.stop], part) for rows, part in features.parts()]
            return list(chain.from_iterable(on_all_cores(lambda part: self._answer(*part), parts)))

    def without_slots(self) -> "Model":
        """A model that gives the same labels and no slots, and so is faster."""
        return replace(self, heads=replace(self.heads, slots=None), lexicon=Lexicon([], {}))

    def scores(self, features: Features) -> Scores:
        """The logits, confidences and novelties that these `features` come to. This is a step of `predict`."""
        return score(self.heads, self.calibration, features)

    def _answer(self, inputs: Sequence[Input], features: Features) -> list[Prediction]:
        scores = self.scores(features)
        order, novelties = highest(scores.logits, _RANKED), scores.novelties.tolist()
        labels, confidences = self._labels[order], scores.confidences[np.arange(len(order))[:, None], order]
        best, slots = labels[:, 0].tolist(), list[list[PredictedSlot]]([] for _ in inputs)
        if self.finds_slots:
            taggings = self.heads.slots.tag(features, best) if self.heads.slots else [Tagging()] * len(inputs)
            slots = list(map(partial(slots_of, self), taggings, map(text_of, inputs), features.texts))
        rows = zip(
            inputs, best, confidences[:, 0].tolist(), novelties, map(Ranking, labels, confidences), slots, strict=True
        )
        return [
            Prediction(name_of(given), None if novelty > UNKNOWN_ABOVE else label, top, novelty, self.release, *rest)
            for given, label, top, novelty, *rest in rows
        ]

    @cached_property
    def _labels(self) -> NDArray[np.object_]:
        return np.array(self.classes, object)

    def save(self, folder: Path) -> None:
        """Write all but the encoder, which a project's releases share, into a `folder` that exists.

        For a folder that `newleaf.load` can read, use `export`.
        """
        save_model(self, Draft(Folder(folder)))

    def export(self, destination: FilePath, card: str = "", settings: str = "") -> None:
        """Write a self-contained model, which `newleaf.load` reads. `Project.export` also writes its card.

        Args:
            destination: A folder that is new, empty or an earlier export, which is then replaced.
            card: The text of its README.md, if any.
            settings: The text of its newleaf.toml, if any.

        Raises:
            NewleafError: The destination holds something else.

        Examples:
            >>> model.export("exported")
            >>> newleaf.load("exported").classes
            ['order', 'weather']
        """
        replaced_by_export(destination := Path(destination))
        with draft_folder(destination.resolve()) as draft:
            self.save(draft)
            for name, content in [(_CARD_FILE, card), (SETTINGS_FILE, settings)]:
                if content:
                    write_whole(draft / name, content)
            write_files(draft / _ENCODER_FOLDER, packed_encoder(self.encoder))

    @classmethod
    def load(cls, folder: Path, encoder: Encoder | None = None) -> "Model":
        """The model that `export` wrote in a `folder`, or that `save` wrote if its `encoder` is given.

        `newleaf.load` also takes a project. A missing or changed file raises a NewleafError.
        """
        description = read_description(folder)
        encoder = encoder or open_encoder(folder / _ENCODER_FOLDER)
        if encoder.spec.revision != description["encoder"]:
            raise DamageError(encoder.folder, "it is another model's encoder")
        heads = Heads.load(Folder.described(folder, description), HEADS_FILE)
        calibration = Calibration.from_record(description["calibration"])
        lexicon = Lexicon.from_record(description["lexicon"])
        preparer, release = load_preparer(folder, description), description["release"]
        takes_documents, fields = description["takes_documents"], tuple(description["fields"])
        return cls(preparer, encoder, heads, calibration, release, lexicon, takes_documents, fields)


def save_model(model: Model, draft: Draft, earlier: Heads | None = None) -> None:
    """Write a model into a draft, with a description that also lists the files that were already there.

    `earlier` are the heads that the model's grew from, on which they may be stored as patches.
    """
    model.heads.save(draft, HEADS_FILE, earlier)
    preparer, words = model.preparer.to_record()
    if words:
        draft.write(WORDS_FILE, words)
    description = {
        "format": FORMAT.version,
        "release": model.release,
        "calibration": asdict(model.calibration),
        "preparer": preparer,
        "lexicon": model.lexicon.to_record(),
        "takes_documents": model.takes_documents,
        "fields": model.fields,
        "encoder": model.encoder.spec.revision,
    }
    write_sealed(draft.folder.path / MODEL_FILE, description | draft.folder.to_record())


def _unpickled(files: Files, encoder_files: Files) -> Model:
    """Load a pickled model. Users' pickles name this function, so it must keep its name and place."""
    with temporary_folder(files) as folder:
        return Model.load(folder, unpacked_encoder(encoder_files))


def load_preparer(folder: Path, description: Mapping[str, Any]) -> Preparer:
    words = Folder.described(folder, description).read(WORDS_FILE)[0] if WORDS_FILE in description["files"] else {}
    return Preparer.from_record(description["preparer"], words)


def replaced_by_export(destination: Path) -> list[Path]:
    """The files of the earlier export in this place. Anything else there is an error."""
    if not destination.exists():
        return []
    names = {path.name for path in destination.iterdir()} if destination.is_dir() else {destination.name}
    of_encoder = {path.name for path in destination.glob(f"{_ENCODER_FOLDER}/*")}
    is_export = names - {_CARD_FILE, SETTINGS_FILE, WORDS_FILE} == {MODEL_FILE, HEADS_FILE, _ENCODER_FOLDER}
    if names and not (is_export and of_encoder <= SERVING_FILES):
        raise NewleafError(f"{destination} exists and is not an exported model. Name a new or empty folder.")
    return sorted(path for path in destination.rglob("*") if path.is_file())


def read_description(folder: Path) -> dict[str, Any]:
    """A model's description in the current format. An older one is migrated in memory, and never written back."""
    what = f"The model in {folder}"
    try:
        description = read_sealed(folder / MODEL_FILE)
    except DamageError as error:
        with suppress(OSError, KeyError, TypeError, ValueError):  # a newer format may be sealed in another way
            if (version := json.loads((folder / MODEL_FILE).read_bytes())["format"]) > FORMAT.version:
                newer = f"it has format version {version}, and this newleaf reads up to version {FORMAT.version}"
                raise DamageError(error.path, f"{error.cause}, or {newer}", "Upgrade newleaf, or restore it.") from None
        raise
    FORMAT.migrate(description, description["format"], what)
    return description | {"format": FORMAT.version}
