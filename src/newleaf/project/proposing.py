"""From the inbox and the live release to candidates."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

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
from newleaf.store.cache import cached_features
from newleaf.training.probes import Probes, probe_inputs

_ANSWERED_AT_ONCE = 2000


@dataclass(frozen=True)
class Candidate:
    id: str
    name: str
    size: int
    frequency: int  # how many times its members were seen in all
    unknown: int  # how many members the live release calls unknown
    members: list[str]
    keywords: list[str]
    nearest_label: str
    is_new: bool
    contact_sheet: str | None = None  # the path of a picture of its members, if they are images

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


Proposal = tuple[Candidate, list[Input]]  # with its members themselves, where the candidate has their names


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
    proposals: list[Proposal]  # still without ids
    unknown: Counter[Input]  # each input that was answered unknown, with its frequency
    doubtful: int
    inputs: int  # distinct ones


def survey(
    model: Model,
    examples: Sequence[Example],
    inbox: Mapping[Input, int],
    dismissed: Sequence[Collection[Input]],
    taken_names: Collection[str],
    method: Method,
    cache: Path,
) -> Survey:
    """Texts that differ only in case or spacing count as one, and are listed together as members."""
    variants = defaultdict(list)
    for given in sorted(inbox, key=lambda given: (-inbox[given], name_of(given))):
        variants[key_of(given)].append(given)
    keys = sorted(variants)
    if not keys:
        return Survey([], Counter(), 0, 0)

    def features(inputs: Sequence[Input]) -> Features:
        return cached_features(cache, model.encoder, inputs, with_tokens=False)

    def worded(keys: Sequence[str]) -> Sequence[str]:
        return [] if model.takes_images else keys

    traffic = features([variants[key][0] for key in keys])
    answers = _answer(model, traffic)
    progress.report("Looking for groups")
    number_of = {label: number for number, label in enumerate(model.classes)}
    known = [example for example in examples if example.label in number_of]
    if method.clustering == "spectral":
        groups = spectral_groups(traffic.embeddings, answers, method.count)
    else:
        classes = np.array([number_of[example.label or ""] for example in known])
        unrelated = Probes(features(probe_inputs(model.encoder))).unrelated
        groups = find_groups(learn_space(features([e.input for e in known]), classes, traffic, unrelated), answers)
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
        members = [given for key in kept for given in variants[key]]
        keywords, nearest = namer.keywords(worded(kept)), model.classes[group.nearest]
        name = namer.name(worded(kept), keywords) if group.is_new else nearest
        frequency = sum(inbox[given] for given in members)
        missed = sum(len(variants[keys[row]]) for row in rows if answers.unknown[row])
        names = list(map(name_of, members))
        proposals.append(
            (Candidate("", name, len(members), frequency, missed, names, keywords, nearest, group.is_new), members)
        )
    unknown = [variants[keys[row]] for row in np.flatnonzero(answers.unknown) if keys[row] not in all_rejected]
    return Survey(
        sorted(proposals, key=lambda proposal: (not proposal[0].is_new, -proposal[0].frequency)),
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
