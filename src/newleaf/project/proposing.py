"""From the inbox and the live release to candidates."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from newleaf import progress
from newleaf.data import Example
from newleaf.data.text import normalised
from newleaf.discovery.groups import Answers, find_groups
from newleaf.discovery.naming import Namer
from newleaf.discovery.space import learn_space
from newleaf.model import Model
from newleaf.model.features import Features
from newleaf.store.cache import cached_features
from newleaf.training.probes import UNRELATED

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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Survey:
    candidates: list[Candidate]  # still without ids
    unknown: Counter[str]  # each input that was answered unknown, with its frequency
    doubtful: int
    inputs: int  # distinct ones


def survey(
    model: Model,
    examples: Sequence[Example],
    inbox: Mapping[str, int],
    dismissed: Sequence[Collection[str]],
    taken_names: Collection[str],
    cache: Path,
) -> Survey:
    """Inputs that differ only in case or spacing count as one, and are listed together as members."""
    variants = defaultdict(list)
    for text in sorted(inbox, key=lambda text: (-inbox[text], text)):
        variants[normalised(text)].append(text)
    keys = sorted(variants)
    if not keys:
        return Survey([], Counter(), 0, 0)

    def features(texts: Sequence[str]) -> Features:
        return cached_features(cache, model.encoder, texts, with_tokens=False)

    traffic = features([variants[key][0] for key in keys])
    answers = _answer(model, traffic)
    progress.report("Looking for groups")
    number_of = {label: number for number, label in enumerate(model.classes)}
    known = [example for example in examples if example.label in number_of]
    classes = np.array([number_of[example.label or ""] for example in known])
    space = learn_space(features([example.text for example in known]), classes, traffic, features(UNRELATED))
    namer = Namer([*keys, *(example.key for example in known)], [*model.classes, *taken_names])
    rejected = [set(map(normalised, members)) for members in dismissed]
    all_rejected = set().union(*rejected)
    candidates = []
    for group in sorted(find_groups(space, answers), key=lambda g: -len(g.rows)):
        texts = [keys[row] for row in group.rows]
        rows = [row for row in group.rows if keys[row] not in all_rejected]
        kept = [keys[row] for row in rows]
        if 2 * len(kept) <= len(texts) or any(2 * len(old.intersection(texts)) >= len(old) for old in rejected):
            continue
        members = [text for key in kept for text in variants[key]]
        keywords, nearest = namer.keywords(kept), model.classes[group.nearest]
        name = namer.name(kept, keywords) if group.is_new else nearest
        frequency = sum(inbox[text] for text in members)
        missed = sum(len(variants[keys[row]]) for row in rows if answers.unknown[row])
        candidates.append(
            Candidate("", name, len(members), frequency, missed, members, keywords, nearest, group.is_new)
        )
    unknown = [variants[keys[row]] for row in np.flatnonzero(answers.unknown) if keys[row] not in all_rejected]
    return Survey(
        sorted(candidates, key=lambda candidate: (not candidate.is_new, -candidate.frequency)),
        Counter({texts[0]: sum(inbox[text] for text in texts) for texts in unknown}),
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
