"""What a model answers."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newleaf.data.notebook import displayed

CLEARLY_UNKNOWN = 0.75  # novelty; nearer the threshold, any refit moves some answers


@dataclass(slots=True)
class Guess:
    label: str
    confidence: float


@dataclass(slots=True, eq=False, repr=False)
class Ranking(Sequence[Guess]):
    """A list of guesses that are made on demand. Making ten for every answer would take longer than the class head."""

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
        """The slot as plain data. It has `role` and `group` only if they are set, and `resolved` only if typed."""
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


@displayed(
    "input label confidence novelty",
    "ranking: label confidence",
    "slots: name text value resolved confidence",
    "explanation.nearest: input label similarity",
    "explanation.words: text weight",
)
@dataclass(frozen=True)
class Prediction:
    """A model's answer to one input.

    Attributes:
        input: The text, or the name of the document or image.
        label: The class, or None for unknown. The other attributes still describe the best guess.
        confidence: An estimate of how often such a guess is right.
        novelty: From 0 to 1. It is above 0.5 exactly when the answer is unknown.
        release: The number of the release that answered.
        ranking: Up to ten guesses, the best first, each with a `label` and a `confidence`. A blank input has none.
        slots: Each has a `name`, `start`, `end`, `text`, `value` and `confidence`, and if it is typed, `resolved`.
        explanation: With `explain=True`, it has the text as `read`, `why`, the `nearest` examples and the `words`
            that counted most.

    Examples:
        >>> import newleaf
        >>> project = newleaf.Project("bot")
        >>> examples = {"text": ["order a pizza", "will it rain"], "label": ["order", "weather"]}
        >>> _ = project.train(examples, encoder="none")
        >>> answer = project.predict("will it rain")
        >>> answer.label, [guess.label for guess in answer.ranking], answer.slots
        ('weather', ['weather', 'order'], [])
    """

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
        """The likeliest class, even if the answer is unknown. None for a blank input."""
        return self.ranking[0].label if self.ranking else None

    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data, as `newleaf predict --json` prints it."""
        record = vars(self) | {
            "ranking": [{"label": guess.label, "confidence": guess.confidence} for guess in self.ranking],
            "slots": [slot.to_dict() for slot in self.slots],
        }
        del record["explanation"]
        return record | {"explanation": asdict(self.explanation)} if self.explanation else record
