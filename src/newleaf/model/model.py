"""A Model is an encoder and heads. Serving, thresholds, the gate and reports all go through `answer`."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import overload

import numpy as np

from newleaf.data.example import checked_text
from newleaf.data.text import PlainText, is_blank, plain
from newleaf.errors import NewleafError
from newleaf.files import draft_folder
from newleaf.model.calibration import UNKNOWN_ABOVE, Calibration
from newleaf.model.classifier import softmax
from newleaf.model.encoder import SERVING_FILES, Encoder
from newleaf.model.features import Features
from newleaf.model.heads import Heads
from newleaf.model.prediction import Guess, PredictedSlot, Prediction
from newleaf.model.tagger import FoundSlot

FORMAT_VERSION = 1
MODEL_FILE, _HEADS_FILE, _ENCODER_FOLDER = "model.json", "heads.safetensors", "encoder"
_RANKED = 10
_CHUNK_CHARACTERS = 60_000


@dataclass(frozen=True, repr=False)
class Model:
    encoder: Encoder
    heads: Heads
    calibration: Calibration
    release: int
    slot_values: dict[str, dict[str, str]]  # slot name -> normalised text -> the value that examples gave it

    def __repr__(self) -> str:
        return f"<Model: release {self.release}, {len(self.classes)} classes, {self.encoder.spec.name}>"

    @property
    def classes(self) -> list[str]:
        return self.heads.classifier.classes

    @overload
    def predict(self, inputs: str) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, inputs: Iterable[str]) -> list[Prediction]: ...
    def predict(self, inputs: str | Iterable[str]) -> Prediction | list[Prediction]:
        """One prediction for a text, or a list of them for several."""
        return next(self.stream([inputs])) if isinstance(inputs, str) else list(self.stream(inputs))

    def stream(self, inputs: Iterable[str]) -> Iterator[Prediction]:
        """Predictions in input order, in bounded memory."""
        for chunk in chunks(map(checked_text, inputs)):
            given = [text for text in chunk if not is_blank(text)]
            answers = iter(self.answer(given, self.features(given)) if given else [])
            for text in chunk:
                yield Prediction(text, None, 0.0, 1.0, self.release, [], []) if is_blank(text) else next(answers)

    def features(self, inputs: Sequence[str]) -> Features:
        texts = [plain(text) for text in inputs]
        encoded = self.encoder.encode([text.text for text in texts], with_tokens=self.heads.slots is not None)
        return Features.of(texts, encoded)

    def answer(self, inputs: Sequence[str], features: Features) -> list[Prediction]:
        classes = self.classes
        logits = self.heads.classifier.logits(features)
        novelties = self.calibration.novelty(self.heads.familiarity.score(features.embeddings, logits)).tolist()
        confidences = softmax(logits.astype(np.float64) / self.calibration.temperature)
        orders = np.argsort(-logits[:, : len(classes)], axis=1, kind="stable")[:, :_RANKED].tolist()
        best = [classes[order[0]] for order in orders]
        found = self.heads.slots.tag(features, best) if self.heads.slots else [[] for _ in inputs]
        predictions = []
        for row, given in enumerate(inputs):
            ranking = [Guess(classes[column], float(confidences[row, column])) for column in orders[row]]
            label = None if novelties[row] > UNKNOWN_ABOVE else best[row]
            slots = [self._slot(slot, given, features.texts[row]) for slot in found[row]]
            predictions.append(
                Prediction(given, label, ranking[0].confidence, novelties[row], self.release, ranking, slots)
            )
        return predictions

    def save(self, folder: Path) -> None:
        """Write all but the encoder, which a project's releases share."""
        self.heads.save(folder / _HEADS_FILE)
        description = {
            "format": FORMAT_VERSION,
            "release": self.release,
            "calibration": asdict(self.calibration),
            "slot_values": self.slot_values,
        }
        (folder / MODEL_FILE).write_text(json.dumps(description, indent=1, ensure_ascii=False), encoding="utf-8")

    def export(self, destination: Path) -> None:
        """Write a self-contained model. It may replace an earlier export, and nothing else."""
        if destination.exists():
            names = {path.name for path in destination.iterdir()} if destination.is_dir() else {destination.name}
            if names and names != {MODEL_FILE, _HEADS_FILE, _ENCODER_FOLDER}:
                raise NewleafError(f"{destination} exists and is not an exported model. Name a new or empty folder.")
        with draft_folder(destination.resolve()) as draft:
            self.save(draft)
            (draft / _ENCODER_FOLDER).mkdir()
            for name in SERVING_FILES:
                shutil.copyfile(self.encoder.folder / name, draft / _ENCODER_FOLDER / name)

    @classmethod
    def load(cls, folder: Path, encoder: Encoder | None = None) -> "Model":
        try:
            description = json.loads((folder / MODEL_FILE).read_bytes())
            check_format(description["format"], FORMAT_VERSION, f"The model in {folder}")
            details = Calibration(**description["calibration"]), description["release"], description["slot_values"]
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise NewleafError(f"{folder / MODEL_FILE} is damaged ({error}). Restore it from a copy.") from error
        return cls(encoder or Encoder(folder / _ENCODER_FOLDER), Heads.load(folder / _HEADS_FILE), *details)

    def _slot(self, slot: FoundSlot, given: str, text: PlainText) -> PredictedSlot:
        start, end = text.to_given(slot.start, slot.end)
        value = self.slot_values.get(slot.name, {}).get(text.text[slot.start : slot.end].casefold(), given[start:end])
        confidence = self.calibration.slot_confidence(slot.probability)
        return PredictedSlot(slot.name, start, end, given[start:end], value, confidence)


def check_format(found: object, known: int, what: str) -> None:
    if found != known:
        raise NewleafError(f"{what} has format version {found}, and this newleaf reads version {known}. Upgrade it.")


def chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    """Runs of texts that are small enough to hold all their features at once."""
    chunk: list[str] = []
    size = 0
    for text in texts:
        chunk.append(text)
        size += len(text) + 10
        if size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
