"""All that the gate judges a release by."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from newleaf.data import Input
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.damage import Damage
from newleaf.evaluation.relabelling import Relabelled
from newleaf.evaluation.traffic import TrafficScore
from newleaf.evaluation.trials import Trial
from newleaf.model import Prediction
from newleaf.vectors import Vectors


@dataclass(frozen=True)
class ExampleSet:
    """Answers to one set of examples, by heads that did not train on them. Some may have the null label."""

    name: Literal["held out", "test"]
    trials: Sequence[Trial]  # of old classes
    judging: Sequence[Trial]  # the same, under the thresholds that the examples alone set
    answers: Sequence[Pair]  # the new release's, for every class
    served: Sequence[Trial]  # at least those that were lost, as the served models answer them


@dataclass(frozen=True)
class Standing:
    """Trials whose earlier answer is from the release in which its class was last accepted."""

    trials: Sequence[Trial]
    unceded: Sequence[Trial]  # without those that went to a class as it was added, which is the price of growing
    since: Mapping[str | None, int]  # that release, by class


@dataclass(frozen=True)
class Strays:
    """The served models' answers to the built-in inputs that fit no class."""

    before: Sequence[Prediction] | None
    after: Sequence[Prediction]
    standing: float | None  # the share of them that a release is held to catch


class Replayed(NamedTuple):
    """One input of the inbox, answered by both served models."""

    input: Input
    before: Prediction
    after: Prediction
    is_reread: bool  # whether the new release reads other words of it, as when it has learnt a template


@dataclass(frozen=True)
class Evidence:
    old_classes: Set[str]
    classes: Sequence[str]
    sets: Sequence[ExampleSet]  # the held-out examples, and then the regression set
    strays: Strays
    standing: Standing = field(default_factory=lambda: Standing([], [], {}))
    vanished: Sequence[Damage] = ()
    relabelled: Sequence[Relabelled] = ()
    sizes: Counter[str | None] = field(default_factory=Counter)  # of the old classes
    dropped: Set[str | None] = frozenset()  # the classes that have lost examples
    taught: Set[str | None] = frozenset()  # the classes that have labelled traffic
    arrivals: Sequence[Pair] = ()  # the added examples, as the old release answers them
    embeddings: Mapping[str, Vectors] = field(default_factory=dict)  # of the new release's examples, by class
    traffic: Sequence[Replayed] = ()
    on_traffic: TrafficScore | None = None  # the new release's score on labelled traffic
    is_self_trained: bool = False  # then every class is meant to take some unknown traffic
    changes_unknown: bool = False  # whether a setting gives unknown another meaning

    @property
    def is_taught(self) -> bool:
        """Whether all that the release adds is traffic that people labelled, and there is enough to measure by."""
        return bool(self.on_traffic and self.arrivals) and all(e.traffic and e.reviewed for e, _ in self.arrivals)
