"""The heads that sit on an encoder, and their form on disk."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from newleaf.errors import NewleafError
from newleaf.model.classifier import Classifier
from newleaf.model.ngrams import Vocabulary
from newleaf.model.novelty import Familiarity
from newleaf.model.tagger import SlotHead, Tagger


@dataclass(frozen=True)
class Heads:
    classifier: Classifier
    familiarity: Familiarity
    slots: SlotHead | None

    def save(self, path: Path) -> None:
        classifier, taggers = self.classifier, self.slots.taggers if self.slots else []
        arrays: dict[str, NDArray[Any]] = {
            "hashes": classifier.vocabulary.hashes,
            "rarity": classifier.vocabulary.rarity,
            "embedding_weights": classifier.embedding_weights,
            "ngram_weights": classifier.ngram_weights,
            "bias": classifier.bias,
            "known": self.familiarity.known.astype(np.float16),  # as the encoder gave them, so nothing is lost
            "outside": self.familiarity.outside.astype(np.float16),
        }
        for number, tagger in enumerate(taggers):
            arrays.update({f"tagger{number}/{name}": array for name, array in tagger.weights.items()})
        description = {
            "labels": classifier.labels,
            "spelling": classifier.spelling,
            "similarity_weight": self.familiarity.similarity_weight,
            "taggers": [{"slot_names": t.slot_names, "labels": t.labels, "marks": t.marks} for t in taggers],
            "routes": self.slots.routes if self.slots else {},
        }
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        path.write_bytes(safetensors.numpy.save(contiguous, {"heads": json.dumps(description)}))

    @classmethod
    def load(cls, path: Path) -> "Heads":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                description = json.loads(file.metadata()["heads"])
                arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise NewleafError(f"{path} is damaged ({error}). Restore it from a copy.") from error
        vocabulary = Vocabulary(arrays["hashes"], arrays["rarity"])
        weights = arrays["embedding_weights"], arrays["ngram_weights"], arrays["bias"]
        known, outside = arrays["known"].astype(np.float32), arrays["outside"].astype(np.float32)
        taggers = [
            Tagger(**tagger, weights=_under(f"tagger{number}/", arrays))
            for number, tagger in enumerate(description["taggers"])
        ]
        return cls(
            Classifier(description["labels"], vocabulary, *weights, description["spelling"]),
            Familiarity(known, outside, description["similarity_weight"]),
            SlotHead(taggers, description["routes"]) if taggers else None,
        )


def _under(prefix: str, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
