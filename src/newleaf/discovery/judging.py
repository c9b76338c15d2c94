"""Say which groups are new classes, and which inputs belong to each of those and to each class."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from newleaf.discovery.groups import Groups, likeliest
from newleaf.discovery.inputs import Answers
from newleaf.discovery.joining import known_chances
from newleaf.discovery.weights import Numbers, Question, Weights, log_of
from newleaf.vectors import Rows, Vectors

_LARGE = 20  # inputs; beyond that, size says no more of whether a group is real
_LEAST_VOTE = 0.03  # for a group to be considered for an input


def chances_of_being_new(groups: Groups, weights: Weights) -> Numbers:
    """For each found group: the chance that it is one class, and no known one."""
    found, known = groups.found, groups.graph.classes.known
    links, to_known = groups.links[found, found], groups.links[found, :known].sum(1)
    signals = {
        "links_within": links,
        "links_within_traffic": links / (1.01 - to_known),
        "cohesion": log_of(groups.cohesion(found)),
        "size": np.log(groups.sizes[found].clip(max=_LARGE)),
    }
    coherent = weights.coherent.chances(Question(signals, groups, (found,)))
    paired, _, chances = known_chances(groups, weights)
    return coherent * (1 - np.bincount(paired, chances, groups.count)[found]).clip(0)


def likeliest_groups(
    groups: Groups, kept: Rows, points: Vectors, votes: csr_array, answers: Answers, owners: Rows, weights: Weights
) -> tuple[Rows, Numbers]:
    """For each of some inputs, the likeliest of the `kept` groups and its chance. `owners` are their groups so far."""
    tally = (votes @ groups.members).tocoo()
    counted = (tally.data > _LEAST_VOTE) & np.isin(tally.col, kept)
    rows, numbers = tally.row[counted], tally.col[counted]
    sizes, is_inside = groups.sizes[numbers], owners[rows] == numbers
    to_others = (sizes * np.vecdot(points[rows], groups.centres[numbers]) - is_inside) / (sizes - is_inside).clip(1)
    signals = {
        "votes": tally.data[counted],
        "closeness": to_others / np.sqrt(groups.tightness[numbers]),
        "relative_closeness": to_others / groups.tightness[numbers],
        "group_size": np.log(sizes),
    }
    chances, is_known = np.zeros(len(rows)), numbers < groups.graph.classes.known
    of_found = Question(signals, groups, (rows, numbers)).take(~is_known)
    chances[~is_known] = weights.member.chances(of_found)
    if is_known.any():
        of_known = Question(signals, groups, (rows, numbers)).take(is_known)
        chances[is_known] = weights.known_member.chances(_with_answers(of_known, answers))
    return likeliest(len(points), rows, numbers, chances)


def _with_answers(question: Question, answers: Answers) -> Question:
    """Add the live release's answers to a question about members of known classes."""
    rows, classes = question.about
    signals = {
        "confidence_in_another": (answers.guesses[rows] != classes) * answers.confidence[rows],
        "unknown": answers.unknown[rows].astype(np.float32),
    }
    return replace(question, signals={**question.signals, **signals})
