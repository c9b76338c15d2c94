"""From the inbox and the live release to candidates."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from newleaf import progress
from newleaf.data import Example
from newleaf.data.inputs import Input, key_of, name_of
from newleaf.discovery.groups import Answers, find_groups
from newleaf.discovery.naming import Namer
from newleaf.discovery.space import learn_space
from newleaf.discovery.spectral import spectral_groups
from newleaf.errors import NewleafError
from newleaf.model import Model
from newleaf.model.features import Features
from newleaf.project.workbench import Workbench
from newleaf.store.candidates import Member, Stored

_ANSWERED_AT_ONCE = 2000
_FEWEST_LEFT = 5


@dataclass(frozen=True)
class Method:
    clustering: str
    count: int | None  # of new classes

    def __post_init__(self) -> None:
        if self.clustering not in ("linkage", "spectral"):
            raise NewleafError(f"The option clustering is {self.clustering!r}, and must be linkage or spectral.")
        if self.count is not None and (self.clustering != "spectral" or type(self.count) is not int or self.count < 1):
            raise NewleafError("The option count needs spectral clustering, and must be a whole number from 1 up.")


@dataclass(frozen=True)
class Survey:
    proposals: list[Stored]
    unknown: Counter[Input]  # each input that was answered unknown, with its frequency
    doubtful: int
    inputs: int  # distinct ones


def survey(
    bench: Workbench,
    model: Model,
    examples: Sequence[Example],
    inbox: Mapping[Input, int],
    dismissed: Sequence[Collection[Input]],
    spoken_for: Collection[str],
    taken_names: Collection[str],
    method: Method,
) -> Survey:
    """Texts that differ only in case or spacing count as one, and are listed together as members.

    `spoken_for` has the keys of inputs that a person has put in a candidate.
    """
    variants = defaultdict(list)
    for given in sorted(inbox, key=lambda given: (-inbox[given], name_of(given))):
        variants[key_of(given)].append(given)
    keys = sorted(variants)
    if not keys:
        return Survey([], Counter(), 0, 0)

    def worded(keys: Sequence[str]) -> Sequence[str]:
        return [] if model.takes_images else keys

    traffic = bench.features([variants[key][0] for key in keys])
    answers = _answer(model, traffic)
    progress.report("Looking for groups")
    number_of = {label: number for number, label in enumerate(model.classes)}
    known = [example for example in examples if example.label in number_of]
    if method.clustering == "spectral":
        groups = spectral_groups(traffic.embeddings, answers, method.count)
    else:
        classes = np.array([number_of[example.label or ""] for example in known])
        unrelated = bench.probes().unrelated
        groups = find_groups(
            learn_space(bench.features([e.input for e in known]), classes, traffic, unrelated), answers
        )
    namer = Namer(worded([*keys, *(example.key for example in known)]), [*model.classes, *taken_names])
    rejected = [set(map(key_of, members)) for members in dismissed]
    all_rejected = set().union(*rejected)
    proposals = []
    for group in sorted(groups, key=lambda g: -len(g.rows)):
        own = [keys[row] for row in group.rows]
        rows = [row for row in group.rows if keys[row] not in all_rejected]
        kept = [keys[row] for row in rows]
        if 2 * len(kept) <= len(own) or any(2 * len(old.intersection(own)) >= len(old) for old in rejected):
            continue
        free = [row for row in rows if keys[row] not in spoken_for]
        if len(free) < len(rows) and len(free) < _FEWEST_LEFT:
            continue
        kept = [keys[row] for row in free]
        keywords, nearest = namer.keywords(worded(kept)), model.classes[group.nearest]
        name = namer.name(worded(kept), keywords) if group.is_new else nearest
        members = [Member(given, bool(answers.unknown[row])) for row in free for given in variants[keys[row]]]
        proposals.append(Stored(members, name, group.is_new, nearest, keywords))
    unknown = [variants[keys[row]] for row in np.flatnonzero(answers.unknown) if keys[row] not in all_rejected]
    return Survey(
        sorted(proposals, key=lambda proposal: (not proposal.is_new, -sum(inbox[given] for given in proposal.inputs))),
        Counter({alike[0]: sum(inbox[given] for given in alike) for alike in unknown}),
        int(answers.doubtful.sum()),
        len(keys),
    )


def _answer(model: Model, traffic: Features) -> Answers:
    model = replace(model, heads=replace(model.heads, slots=None))
    number_of = {label: number for number, label in enumerate(model.classes)}
    guesses, novelty, unknown = [], [], []
    for start in range(0, len(traffic), _ANSWERED_AT_ONCE):
        part = traffic.take(range(start, min(start + _ANSWERED_AT_ONCE, len(traffic))))
        for answer in model.answer([text.text for text in part.texts], part):
            guesses.append(number_of[answer.ranking[0].label])
            novelty.append(answer.novelty)
            unknown.append(answer.label is None)
    doubtful = np.array(novelty) > model.calibration.doubtful_above
    return Answers(np.array(guesses), np.array(novelty), doubtful | unknown, np.array(unknown))
