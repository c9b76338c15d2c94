"""The numbers that discovery decides by. benchmarks/fit_discovery.py chooses them, and writes weights.json."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from newleaf.discovery.inputs import Classes
from newleaf.vectors import Rows

if TYPE_CHECKING:
    from newleaf.discovery.groups import Groups

Numbers = NDArray[np.floating]
_PRIOR_CLASSES = 10  # with this many classes, a measurement and its default count equally
_SMALL = 0.03
_NO_EXAMPLES, _FEW_EXAMPLES, _MANY_EXAMPLES = 10, 300, 6000  # the sizes of project that a scorer has weights for


@dataclass(frozen=True)
class Settings:
    same_input: float  # the cosine of two spellings, or two pictures, that are plainly one input
    copy_containment: float  # the share of a text's n-grams that a copy of it has
    copies_abound: float  # the share of such copies in the traffic, from which they are not taken for paraphrases
    siblings_abound: float  # by how much the share of originals with a copy must rise if both texts may have additions
    anchors: int  # examples of each class in the graph
    whitening: float  # how far the ways in which one class's examples differ are played down
    denoising: float  # how far the directions that few inputs use are played down
    stronger_denoising: float
    stronger_if_gaining: float  # the gain in anchors' neighbours of their own class at which the stronger is used
    spelling: float  # its weight beside meaning
    voters: int  # the nearest neighbours that vote on an input's group
    ridge: float  # the larger, the more evenly they share the vote
    linked: int  # the nearest neighbours that an input is drawn towards
    smoothing_steps: int
    fragment_size: int  # on average
    usual_cohesion: float  # how alike a class's inputs are, where few classes show that
    join_above: float  # the chance of being one class, above which two groups join
    join_above_with_no_examples: float  # higher, since nothing then shows how close two classes can be
    new_above: float  # the chance of being a new class, above which a group is proposed
    member_above: float  # the chance of belonging, above which an input is a member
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
    """A logistic regression. Each weight has a value for a project with no examples, one with few and one with many."""

    weights: Mapping[str, Sequence[float]]  # by signal
    bias: Sequence[float]

    def chances(self, question: Question) -> Numbers:
        mix = mix_for(question.groups.graph.classes)
        terms = (float(mix @ weights) * question.signals[name] for name, weights in self.weights.items())
        return expit(sum(terms, np.full(len(question.about[0]), mix @ self.bias)))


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


def mix_for(classes: Classes) -> Numbers:
    """How far this project is one with no examples, with few and with many. The three shares add up to 1."""
    sizes = np.log([_NO_EXAMPLES, _FEW_EXAMPLES, _MANY_EXAMPLES])
    return np.array([np.interp(np.log1p(classes.sizes.sum()), sizes, corner) for corner in np.eye(3)])


def trust_in(classes: int) -> float:
    """How far what is measured on this many classes counts, against a default."""
    return classes / (classes + _PRIOR_CLASSES)


def log_of(values: Numbers) -> Numbers:
    """A logarithm for signals, which levels off near zero."""
    return np.log(np.maximum(values, 0) + _SMALL)
