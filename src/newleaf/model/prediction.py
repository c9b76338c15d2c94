"""What a model answers."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

CLEARLY_UNKNOWN = 0.75  # novelty; nearer the threshold, any refit moves some answers


@dataclass(slots=True)
class Guess:
    label: str
    confidence: float


@dataclass(slots=True, eq=False, repr=False)
class Ranking(Sequence[Guess]):
    """It reads as a list, and makes a guess when asked for it. Ten for every answer would take longer than the head."""

    labels: NDArray[np.object_]
    confidences: NDArray[np.floating]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        place = range(len(self))[index]
        return Guess(self.labels[place], float(self.confidences[place]))

    def __iter__(self) -> Iterator[Guess]:
        return map(Guess, self.labels.tolist(), self.confidences.tolist())

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


@dataclass(frozen=True)
class PredictedSlot:
    name: str
    start: int
    end: int
    text: str
    value: str
    confidence: float
    role: str | None = None
    group: str | None = None
    type: str | None = None  # such as date, if the project gave the slot one. The JSON leaves it out
    resolved: Any = field(default=None, hash=False)  # what a typed slot's words mean, or None if they cannot be read

    def to_dict(self) -> dict[str, Any]:
        """A slot has a role and a group only where it has one, as in the examples, and `resolved` only with a type."""
        record = {key: value for key, value in vars(self).items() if value is not None and key != "type"}
        return record | {"resolved": self.resolved} if self.type else record


@dataclass(frozen=True)
class Neighbour:
    input: str | None  # None from an export, which holds no examples
    label: str | None
    similarity: float  # the cosine of the two embeddings


@dataclass(frozen=True)
class WeighedWords:
    text: str  # as read
    start: int  # in the text as given
    end: int
    weight: float  # in logits


@dataclass(frozen=True)
class Explanation:
    read: str  # the text as the model read it
    why: str
    nearest: list[Neighbour]
    words: list[WeighedWords]  # those that counted most for the best guess


@dataclass(frozen=True)
class Prediction:
    """`label` is None for unknown; `confidence`, `ranking` and `slots` still describe the best guess."""

    input: str
    label: str | None
    confidence: float
    novelty: float  # between 0 and 1; above 0.5 is unknown
    release: int
    ranking: Sequence[Guess]
    slots: list[PredictedSlot]
    explanation: Explanation | None = None  # only on request

    @property
    def best_guess(self) -> str | None:
        return self.ranking[0].label if self.ranking else None

    def to_dict(self) -> dict[str, Any]:
        record = vars(self) | {
            "ranking": [{"label": guess.label, "confidence": guess.confidence} for guess in self.ranking],
            "slots": [slot.to_dict() for slot in self.slots],
        }
        del record["explanation"]
        return record | {"explanation": asdict(self.explanation)} if self.explanation else record
