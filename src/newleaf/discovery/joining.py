"""Join the groups that are one class: first to each other, and then to the project's classes."""

import numpy as np

from newleaf.discovery.groups import Groups, likeliest, one_hot
from newleaf.discovery.inputs import NO_CLASS
from newleaf.discovery.weights import Numbers, Question, Weights, log_of, mix_for, trust_in
from newleaf.vectors import Rows, highest

_MOST_ROUNDS = 30
_PARTNERS = 3  # the most akin groups, and classes, that each group is compared with
_USUALLY_ALIKE = 0.45  # how alike two neighbouring groups' guesses or profiles usually are


def join(groups: Groups, weights: Weights) -> Groups:
    """Join groups in rounds, until none moves: first to each other, and then to classes too.

    Classes come last because a fragment of a new class can pass for a neighbouring class, where the whole cannot.
    """
    for with_classes in False, True:
        for _ in range(_MOST_ROUNDS):
            targets = _targets(groups, weights, with_classes)
            is_settled = (targets == np.arange(groups.count)).all()
            groups = Groups(groups.graph, np.append(targets, NO_CLASS)[groups.owners]).after_a_vote()
            if is_settled:
                break
    return groups


def known_chances(groups: Groups, weights: Weights) -> tuple[Rows, Rows, Numbers]:
    """Found groups, the known classes most akin to each, and the chance that the group is traffic of that class."""
    found, classes = _most_akin(groups, groups.found, np.arange(groups.graph.classes.known))
    chances = weights.known_class.chances(_against_class(groups, found, classes)) if len(found) else np.zeros(0)
    return found, classes, chances


def classes_made_twice(groups: Groups, weights: Weights) -> list[tuple[int, int, float]]:
    """Each machine-made class that is mingled with another, with that other and a score. The smaller gives way.

    Being alike is not enough, since two true classes often are.
    """
    classes = groups.graph.classes
    made, others = _most_akin(groups, np.flatnonzero(classes.machine_made), np.flatnonzero(classes.sizes))
    rank = np.argsort(np.lexsort((classes.sizes, ~classes.machine_made)))
    made, others = made[rank[made] < rank[others]], others[rank[made] < rank[others]]
    # About 1 for two random parts of one class, and 0 for classes that never vote for each other.
    votes = groups.votes[made, others] + groups.votes[others, made]
    into, mingled = likeliest(len(classes), made, others, votes)
    leaving = np.flatnonzero(mingled > weights.settings.merge_above).tolist()
    scores = np.minimum(0.5 + mingled, 1)
    return [(number, int(into[number]), float(scores[number])) for number in leaving if into[number] not in leaving]


def _targets(groups: Groups, weights: Weights, with_classes: bool) -> Rows:
    """For each group, the one that it joins, or itself. Two found groups join if each is the other's likeliest."""
    numbers, classes = np.arange(groups.count), groups.graph.classes
    found, partners = _most_akin(groups, groups.found, numbers[classes.known :] if with_classes else groups.found)
    chances = weights.same_class.chances(_between(groups, found, partners))
    back = partners >= len(classes)
    pairs = [(found, partners, chances), (partners[back], found[back], chances[back])]
    if with_classes:
        pairs.append(known_chances(groups, weights))
    best, chances = likeliest(groups.count, *map(np.concatenate, zip(*pairs, strict=True)))
    is_mutual = (best[best] == numbers) & (best < numbers)
    bars = weights.settings.join_above, weights.settings.join_above_with_no_examples
    is_likely = chances > np.interp(mix_for(classes)[0], [0, 1], bars)
    return np.where(is_likely & ((best < len(classes)) | is_mutual), best, numbers)


def _most_akin(groups: Groups, firsts: Rows, among: Rows) -> tuple[Rows, Rows]:
    """Pair each of the `firsts` with the few groups `among` the others that are most akin to it."""
    if not len(firsts) or not len(among):
        return firsts[:0], among[:0]
    partners = among[highest(groups.kinship[np.ix_(firsts, among)], _PARTNERS)]
    firsts, seconds = np.repeat(firsts, partners.shape[1]), partners.ravel()
    return firsts[firsts != seconds], seconds[firsts != seconds]


def _between(groups: Groups, firsts: Rows, seconds: Rows) -> Question:
    """The signals of whether each pair of groups is one class."""
    graph, sizes = groups.graph, groups.sizes
    is_smaller = (sizes[firsts] < sizes[seconds]) | ((sizes[firsts] == sizes[seconds]) & (firsts < seconds))
    small, large = np.where(is_smaller, firsts, seconds), np.where(is_smaller, seconds, firsts)
    cohesion, rivals = groups.cohesion(small, large), groups.kinship[small]
    rivals[np.arange(len(small)), large] = 0
    # Only traffic has answers, and a class that waits for a grow may have none.
    have_answers = (groups.traffic_sizes[small] > 0) & (groups.traffic_sizes[large] > 0)
    alike_profiles = np.vecdot(groups.profiles[small], groups.profiles[large])
    shared_guesses = np.minimum(groups.guessed[small], groups.guessed[large]).sum(1)
    signals = {
        "cohesion": cohesion,
        "log_cohesion": log_of(cohesion),
        "closeness": np.vecdot(groups.centres[small], groups.centres[large]) / graph.tightness,
        "smoothed_distance": np.log(1.01 - np.vecdot(groups.places[small], groups.places[large])),
        "alike_profiles": (alike_profiles - _USUALLY_ALIKE) * trust_in(graph.resemblance.shape[1]),
        "links_across": np.sqrt(np.maximum(groups.links[small, large], groups.links[large, small])),
        "best_rival": rivals.max(1, initial=0).clip(0, 1),
        "guessed_alike": have_answers * (shared_guesses - _USUALLY_ALIKE) * trust_in(graph.classes.known),
        "answered_apart": have_answers * np.abs(groups.surely_answered[small] - groups.surely_answered[large]).sum(1),
    }
    return Question(signals, groups, (small, large))


def _against_class(groups: Groups, found: Rows, classes: Rows) -> Question:
    """The signals of whether each found group is traffic of the known class that it is paired with."""
    graph, known = groups.graph, groups.graph.classes.known
    traffic, anchors = groups.traffic_sizes[:known] + 1, (groups.sizes - groups.traffic_sizes)[:known]
    of_class = one_hot(graph.anchor_classes, len(graph.classes)).T
    votes_of_examples = (of_class @ graph.votes[graph.size :] @ groups.members).toarray()
    signals = {
        "log_cohesion": log_of(groups.cohesion(found, classes)),
        "distance": log_of(1 - groups.kinship[found, classes]),
        "links_to_class": log_of(groups.links[found, classes]),
        "class_holds_together": groups.votes[classes, classes],
        "guessed": groups.guessed[found, classes],
        # If it were this share of the class's traffic, how surprising it would be that no example lies in it.
        "missing_examples": np.log1p(anchors[classes] * np.log1p(groups.sizes[found] / traffic[classes])),
        "examples_inside": np.log1p(votes_of_examples[classes, found].clip(0)),
        "others_inside": np.log1p(votes_of_examples.clip(0).sum(0)[found] - votes_of_examples[classes, found].clip(0)),
        # A class with less traffic than the others may have it all here.
        "deserted": np.log(np.median(traffic / anchors) / (traffic / anchors)[classes]).clip(0),
    }
    return Question(signals, groups, (found, classes))
