"""How to tune."""

from dataclasses import dataclass
from typing import Literal, get_args

from newleaf.errors import NewleafError

Mask = Literal["intents", "slots", "absent"]
Order = Literal["random", "gradual"]
Rate = Literal["restarted", "constant"]
HeadsRule = Literal["kept", "fresh"]


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """The options of `--tune`. docs/tuning.md describes each."""

    stages: int = 1
    mask: Mask = "intents"
    order: Order = "random"
    rate: Rate = "restarted"
    heads: HeadsRule = "kept"
    epochs: int | None = None  # at most, in each stage; by default, by the amount of data
    patience: int = 2
    batch_size: int = 32
    learning_rate: float | None = None  # by default, by the encoder's width
    blend: float = 0.6  # how far the result lies from the encoder that it started from, towards the trained one

    def __post_init__(self) -> None:
        for name, kind in [("mask", Mask), ("order", Order), ("rate", Rate), ("heads", HeadsRule)]:
            self._require(name, getattr(self, name) in get_args(kind), f"one of {', '.join(get_args(kind))}")
        for name in ["stages", "patience", "batch_size"] + ["epochs"] * (self.epochs is not None):
            self._require(name, type(value := getattr(self, name)) is int and value > 0, "a whole number from 1 up")
        for name in ["blend"] + ["learning_rate"] * (self.learning_rate is not None):
            value = getattr(self, name)
            self._require(name, isinstance(value, int | float) and 0 < value <= 1, "above 0, and at most 1")

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise NewleafError(f"The option {name} is {getattr(self, name)!r}, and must be {wanted}.")
