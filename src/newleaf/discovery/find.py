"""Run discovery's stages, from the traffic to the groups that are worth proposing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from newleaf.discovery.copies import originals_of
from newleaf.discovery.fragments import fragments_of
from newleaf.discovery.graph import Graph, build_graph, place_anchors, votes_of
from newleaf.discovery.groups import Groups
from newleaf.discovery.inputs import NO_CLASS, Answers, Inputs
from newleaf.discovery.joining import classes_made_twice, join
from newleaf.discovery.judging import chances_of_being_new, likeliest_groups
from newleaf.discovery.junk import is_wordless
from newleaf.discovery.placed import PlacedAnchors
from newleaf.discovery.space import learn_space, learn_whitening
from newleaf.discovery.weights import Numbers, Settings, Weights
from newleaf.neighbours import nearest_among
from newleaf.parallel import on_all_cores
from newleaf.vectors import Rows, Vectors, rows_by_number

MAX_CLUSTERED = 8000  # the graph compares every pair
FEWEST_MEMBERS = 5, 8  # in a small inbox, and in a large one, where more strays are alike by chance
_MOST_THINNED = 3 * MAX_CLUSTERED  # inputs that are searched for copies
_ENOUGH_EXAMPLES = 30  # a class with fewer is short of examples
_UNKNOWN_SHARE = 0.25  # of a class's doubtful traffic; by design, a sixth is unknown
_MANY_COPIES = 20  # times the copies that a usual input has


@dataclass(frozen=True)
class Group:
    rows: Rows  # of the traffic
    of_class: int | None  # None for a new class
    score: float  # the chance that this is right


@dataclass(frozen=True)
class Found:
    groups: list[Group]
    made_twice: list[tuple[int, int, float]]  # a class, the one that it is part of, and the chance
    placed: PlacedAnchors | None = None


@dataclass(frozen=True)
class Mapped:
    """The traffic, ready to be grouped."""

    inputs: Inputs
    originals: Rows  # for each input, the one that it is a copy of, or itself
    in_graph: Rows
    fragments: Groups
    placed: PlacedAnchors | None

    @property
    def graph(self) -> Graph:
        return self.fragments.graph


def find_groups(inputs: Inputs, weights: Weights, placed: PlacedAnchors | None = None) -> Found:
    """Find the groups of traffic that are new classes, or that a class should gain.

    `placed` are the first anchors as an earlier look left them. Their space is then used for this look too.
    """
    if not len(rows := np.flatnonzero([not is_wordless(text.text) for text in inputs.traffic.texts])):
        return Found([], [])
    found = group(map_traffic(inputs.of_rows(rows), weights.settings, placed), weights)
    return replace(found, groups=[replace(of_rows, rows=rows[of_rows.rows]) for of_rows in found.groups])


def map_traffic(inputs: Inputs, settings: Settings, placed: PlacedAnchors | None = None) -> Mapped:
    """Run the stages that need no scorer: copies, space, graph and fragments."""
    if placed:
        originals, in_graph = _distinct(inputs, settings)
        added = inputs.of_rows(in_graph).traffic.joined(inputs.anchors)
        space = placed.space.widened(added)
    else:
        side_by_side: list[Any] = [partial(work, inputs, settings) for work in (_distinct, learn_whitening)]
        (originals, in_graph), (origin, whitening) = on_all_cores(call, side_by_side)
        added = inputs.of_rows(in_graph).traffic
        space = learn_space(inputs, added.joined(inputs.anchors), origin, whitening, settings)
        placed = place_anchors(space, inputs.anchors, settings) if len(inputs.anchors) else None
    graph = build_graph(inputs, in_graph, added, space, placed, settings)
    return Mapped(inputs, originals, in_graph, fragments_of(graph, settings), placed)


def _distinct(inputs: Inputs, settings: Settings) -> tuple[Rows, Rows]:
    """For each input, the row that it is a copy of; and the rows that enter the graph."""
    originals, thinned = np.arange(len(inputs.traffic)), sample(inputs.answers, _MOST_THINNED)
    originals[thinned] = thinned[originals_of(inputs.of_rows(thinned).traffic, settings)]
    return originals, sample(inputs.answers, MAX_CLUSTERED, np.unique(originals[thinned]))


def group(mapped: Mapped, weights: Weights) -> Found:
    """Run the stages that use the scorers: join the fragments, and judge the groups."""
    groups, classes = join(mapped.fragments, weights), mapped.inputs.classes
    newness = np.append(np.ones(len(classes)), chances_of_being_new(groups, weights))
    owners, chances = _members(mapped, groups, np.flatnonzero(newness > weights.settings.new_above), weights)
    fewest, proposed = np.clip(np.sqrt(mapped.graph.answers.doubtful.sum()) / 2, *FEWEST_MEMBERS), []
    for number, rows in enumerate(rows_by_number(owners, groups.count)):
        if number >= len(classes) and len(np.unique(mapped.originals[rows])) >= fewest:
            proposed.append(Group(rows, None, float(newness[number])))
        elif number < len(classes) and len(rows := _worth_adding(mapped, number, rows)):
            proposed.append(Group(rows, number, float(chances[rows].mean())))
    return Found(
        [*proposed, *_repeated_sentences(mapped, proposed)], classes_made_twice(groups, weights), mapped.placed
    )


def sample(answers: Answers, most: int, rows: Rows | None = None) -> Rows:
    """At most `most` rows, in order. They are drawn at random, the doubtful first: the most novel would be strays."""
    shuffled = np.random.default_rng(0).permutation(np.arange(len(answers.doubtful)) if rows is None else rows)
    return np.sort(shuffled[np.argsort(~answers.doubtful[shuffled], kind="stable")[:most]])


def _members(mapped: Mapped, groups: Groups, kept: Rows, weights: Weights) -> tuple[Rows, Numbers]:
    """Each input's group or NO_CLASS, and its chance. A copy goes where its original does."""
    inputs, graph, rows = mapped.inputs, mapped.graph, mapped.in_graph
    owners, chances, size = np.full(len(inputs.traffic), NO_CLASS), np.zeros(len(inputs.traffic)), graph.size
    inside = graph.points[:size], graph.votes[:size], graph.answers, groups.owners[:size]
    owners[rows], chances[rows] = likeliest_groups(groups, kept, *inside, weights)
    if len(others := np.setdiff1d(mapped.originals, rows)):
        for part, features in inputs.traffic.take(others.tolist()).parts():
            rows, points = others[part], graph.space.place(features)
            votes = votes_of(
                graph.points, *nearest_among(points, weights.settings.voters, graph.points), weights.settings
            )
            outside = points, votes, inputs.answers.take(rows), owners[rows]
            owners[rows], chances[rows] = likeliest_groups(groups, kept, *outside, weights)
    owners[chances <= weights.settings.member_above] = NO_CLASS
    return owners[mapped.originals], chances[mapped.originals]


def _worth_adding(mapped: Mapped, number: int, rows: Rows) -> Rows:
    """The rows of a class's traffic that would teach the live release something, if there are enough.

    That is all of it for a class that is short of examples, and otherwise the doubtful, if many are unknown. An input
    that the release takes for another class is left out: the release is right about as often as the graph.
    """
    if not (examples := mapped.inputs.classes.sizes[number]):
        return rows
    answers = mapped.inputs.answers
    rows = rows[answers.guesses[rows] == number]
    distinct, unknown = (len(np.unique(mapped.originals[of])) for of in (rows, rows[answers.unknown[rows]]))
    if examples < _ENOUGH_EXAMPLES and distinct >= max(2 * examples, min(FEWEST_MEMBERS)):
        return rows
    doubtful = rows[answers.doubtful[rows]]
    is_failing = unknown >= min(FEWEST_MEMBERS) and answers.unknown[doubtful].mean() >= _UNKNOWN_SHARE
    return doubtful if is_failing else rows[:0]


def _repeated_sentences(mapped: Mapped, proposed: list[Group]) -> Iterator[Group]:
    """A group for each unknown sentence that keeps coming with small changes, and is in no group yet."""
    originals, copies = np.unique(mapped.originals, return_counts=True)
    usual, taken = copies[copies < _MANY_COPIES], np.concatenate([originals[:0], *(group.rows for group in proposed)])
    least = _MANY_COPIES * (usual.mean() if len(usual) else 1)
    for original in np.setdiff1d(originals[copies >= least], mapped.originals[taken]):
        rows = np.flatnonzero(mapped.originals == original)
        if mapped.inputs.traffic.texts[original].text and (unknown := mapped.inputs.answers.unknown[rows].mean()) > 0.5:
            yield Group(rows, None, float(unknown))


def typical_first(embeddings: Vectors, rows: Rows) -> list[int]:
    return rows[np.argsort(-(embeddings[rows] @ embeddings[rows].mean(0)), kind="stable")].tolist()
