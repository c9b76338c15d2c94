"""The numbers that discovery decides by. benchmarks/fit_discovery.py chooses them, and writes weights.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from newleaf.model.vectors import Rows

if TYPE_CHECKING:
    from newleaf.discovery.groups import Groups

Numbers = NDArray[np.floating]
_PRIOR_CLASSES = 10
_SMALL = 0.03


@dataclass(frozen=True)
class Settings:
    copy_containment: float  # the share of a text's n-grams that a copy of it has
    anchors: int  # examples of each class in the graph
    whitening: float  # how far the ways in which one class's examples differ are played down
    denoising: float  # how far the directions that few inputs use are played down
    stronger_denoising: float
    stronger_if_gaining: float  # in the share of an anchor's neighbours that are of its class
    spelling: float  # its weight beside meaning
    voters: int  # the nearest neighbours that vote on an input's group
    ridge: float  # the larger, the more evenly they share the vote
    linked: int  # the nearest neighbours that an input is drawn towards
    smoothing_steps: int
    fragment_size: int  # on average
    usual_cohesion: float  # how alike a class's inputs are, where few classes show that
    join_above: float  # a chance
    new_above: float  # a chance
    member_above: float  # a chance
    merge_above: float  # the votes between two classes, from which one that the machine made is part of the other


@dataclass(frozen=True)
class Question:
    """Signals about some cases. The other fields say which those are, so that a fit can look up the right answers."""

    signals: Mapping[str, Numbers]
    groups: "Groups"
    about: tuple[Rows, ...]  # for each case: a group, two groups, or a point and a group

    def take(self, cases: NDArray[np.bool_]) -> "Question":
        signals = {name: values[cases] for name, values in self.signals.items()}
        return Question(signals, self.groups, tuple(column[cases] for column in self.about))


@dataclass(frozen=True)
class Scorer:
    """A logistic regression."""

    weights: Mapping[str, float]  # by signal
    bias: float

    def chances(self, question: Question) -> Numbers:
        terms = (weight * question.signals[name] for name, weight in self.weights.items())
        return expit(sum(terms, np.full(len(question.about[0]), self.bias)))


@dataclass(frozen=True)
class Weights:
    settings: Settings
    same_class: Scorer  # whether two groups are one class
    known_class: Scorer  # whether a group is traffic of a known class
    coherent: Scorer  # whether a group is one class, and no heap of strays
    member: Scorer  # whether an input belongs to a group
    known_member: Scorer  # whether it belongs to a known class

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Weights":
        scorers = {name: Scorer(**scorer) for name, scorer in record.items() if name != "settings"}
        return cls(Settings(**record["settings"]), **scorers)


@cache
def fitted_weights() -> Weights:
    return Weights.from_record(json.loads((resources.files(__package__) / "weights.json").read_bytes()))


def trust_in(classes: int) -> float:
    """How far what is measured on this many classes counts, against a default."""
    return classes / (classes + _PRIOR_CLASSES)


def log_of(values: Numbers) -> Numbers:
    """A logarithm for signals, which levels off near zero."""
    return np.log(np.maximum(values, 0) + _SMALL)
