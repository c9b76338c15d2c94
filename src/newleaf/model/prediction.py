"""What a model answers."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(slots=True)  # a frozen one takes three times as long to make, and each answer has ten
class Guess:
    label: str
    confidence: float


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


@dataclass(frozen=True)
class Prediction:
    """`label` is None for unknown; `confidence`, `ranking` and `slots` still describe the best guess."""

    input: str
    label: str | None
    confidence: float
    novelty: float  # between 0 and 1; above 0.5 is unknown
    release: int
    ranking: list[Guess]
    slots: list[PredictedSlot]

    @property
    def best_guess(self) -> str | None:
        return self.ranking[0].label if self.ranking else None

    def to_dict(self) -> dict[str, Any]:
        """A slot has a role and a group only where it has one, as in the examples."""
        return asdict(self) | {"slots": [{k: v for k, v in vars(s).items() if v is not None} for s in self.slots]}
