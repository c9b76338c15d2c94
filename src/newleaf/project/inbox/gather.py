"""Gather what discovery needs from a project: features, the live release's answers, and the classes to join."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from newleaf.data import Input
from newleaf.discovery.inputs import NO_CLASS, Answers, Classes, Inputs, choose_anchors
from newleaf.model import Model
from newleaf.project.features import FeatureSource
from newleaf.store.examples import TAUGHT, Entry, machine_made, with_pending
from newleaf.vectors import Rows


class Target(NamedTuple):
    """What one of discovery's classes stands for."""

    label: str | None = None
    out_of_scope: str | None = None  # the id of a candidate that was accepted as that
    candidate: int | None = None  # the number of a candidate whose members are not examples


@dataclass(frozen=True)
class Anchors:
    """The classes that traffic can join, and some inputs of each."""

    targets: list[Target]
    classes: Classes
    inputs: list[Input]
    numbers: Rows  # each input's class, as an index into `targets`, or NO_CLASS

    @classmethod
    def of(
        cls,
        model: Model | None,
        entries: Sequence[Entry],
        pending: Sequence[Entry],
        candidates: Mapping[int, Sequence[Input]],
        each: int,
    ) -> "Anchors":
        """Choose up to `each` inputs of every class, from the live release's `entries` and the `pending` ones.

        The `candidates` take part as classes too. They come last, in their order, so that one more candidate leaves the
        other anchors as they were.
        """
        today = with_pending(entries, pending)
        members, of_machine, learnt = _by_target(today), machine_made(today), set(model.classes if model else ())
        nulls, known = members.pop(Target(), []), sorted((t for t in members if t.label in learnt), key=str)
        targets = [*known, *sorted(members.keys() - known, key=str), *(Target(candidate=n) for n in candidates)]
        members |= {Target(candidate=number): inputs for number, inputs in candidates.items()}
        sizes, mergeable = Counter(e.example.label for e in entries if e.example.label), of_machine & learnt
        classes = Classes(
            len(known),
            np.array([sizes[target.label or ""] for target in targets], np.intp),
            np.array([target.label in mergeable for target in targets], bool),
        )
        by_class = [nulls, *(members[target] for target in targets)]
        examples = [given for inputs in by_class for given in inputs]
        numbers = np.repeat(np.arange(NO_CLASS, len(targets)), list(map(len, by_class)))
        chosen = choose_anchors(numbers, each, len(candidates))
        return cls(targets, classes, [examples[row] for row in chosen], numbers[chosen])


def gather(
    source: FeatureSource, model: Model | None, traffic: Sequence[Input], anchors: Anchors, placed: int = 0
) -> Inputs:
    """Discovery's inputs for this traffic. The first `placed` anchors come from the cache, and need no features."""
    features, unplaced = source.features(traffic), anchors.inputs[placed:]
    if model:
        number_of = {target.label: number for number, target in enumerate(anchors.targets)}
        answers = Answers.of(model, features, np.array([number_of.get(label, NO_CLASS) for label in model.classes]))
    else:
        answers = Answers.with_no_release(len(features))
    of_anchors = source.features(unplaced) if unplaced else features.take([])
    unrelated, knows_meaning = source.references().unrelated.embeddings, source.encoder.knows_meaning
    return Inputs(features, answers, anchors.classes, of_anchors, anchors.numbers, unrelated, knows_meaning)


def _by_target(entries: Sequence[Entry]) -> dict[Target, Sequence[Input]]:
    """Each target's inputs. Labelled traffic comes first, since it is worded as the inbox is, and the rest is shuffled.

    Traffic that was taught as fitting no class is left out: it may well belong to a class that is still to be found.
    """
    members = defaultdict[tuple[str | None, str | None], list[Input]](list)
    for entry in sorted(entries, key=lambda e: (not e.example.traffic) << 32 | zlib.crc32(e.example.key.encode())):
        if entry.example.label:
            members[entry.example.label, None].append(entry.example.input)
        elif not entry.example.traffic and entry.candidate != TAUGHT:
            members[None, entry.candidate].append(entry.example.input)
    return {Target(*target): inputs for target, inputs in members.items()}
