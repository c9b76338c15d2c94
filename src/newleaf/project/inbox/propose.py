"""From the inbox, and the live release if there is one, to candidates."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from newleaf import progress
from newleaf.data import Example
from newleaf.data.inputs import Input, key_of, name_of
from newleaf.discovery.answers import Answers
from newleaf.discovery.groups import FEWEST_MEMBERS, Group, find_groups
from newleaf.discovery.naming import Namer
from newleaf.discovery.space import NO_CLASS, Space, learn_space, sample_examples
from newleaf.discovery.spectral import spectral_groups
from newleaf.errors import NewleafError
from newleaf.model import Model
from newleaf.model.features import Features
from newleaf.model.vectors import Vectors
from newleaf.project.features import FeatureSource
from newleaf.store.candidates import Member, StoredCandidate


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
    proposals: list[tuple[int | None, StoredCandidate]]  # each with the number of the candidate that it continues
    unknown: Counter[Input]  # each input that was answered unknown, with its frequency
    doubtful: int
    inputs: int  # distinct ones


def survey(
    source: FeatureSource,
    model: Model | None,
    examples: Sequence[Example],
    inbox: Mapping[Input, int],
    earlier: Mapping[int, StoredCandidate],
    taken_names: Collection[str],
    method: Method,
) -> Survey:
    """Texts that differ only in case or spacing count as one, and are listed together as members."""
    variants = defaultdict(list)
    for given in sorted(inbox, key=lambda given: (-inbox[given], name_of(given))):
        variants[key_of(given)].append(given)
    if not (keys := sorted(variants)):
        return Survey([], Counter(), 0, 0)
    traffic = source.features([variants[key][0] for key in keys])
    answers = Answers.of(model, traffic) if model else Answers.with_no_release(len(traffic))
    is_unknown, classes, example_keys = answers.unknown, model.classes if model else [], [e.key for e in examples]
    bare = [text.text.casefold() for text in traffic.texts]
    progress.report("Looking for groups")
    if method.clustering == "spectral":
        groups = spectral_groups(traffic.embeddings, answers, method.count)
    else:
        groups = find_groups(_space(source, traffic, examples, classes), answers)

    def worded(texts: Sequence[str]) -> Sequence[str]:
        return [] if source.encoder.spec.takes_images else texts

    def embed(phrases: list[str]) -> Vectors:
        return np.array([item.embedding for item in source.encoder.encode(phrases, with_tokens=False)], np.float32)

    decided = _Decided(earlier)
    namer = Namer(worded([*bare, *example_keys]), [*classes, *taken_names], embed)
    groups = [g for g in groups if not g.is_new or not _are_wordless(worded([bare[row] for row in g.rows]))]
    free = [
        (group, rows) for group in sorted(groups, key=lambda g: -len(g.rows)) if (rows := decided.free(group, keys))
    ]
    numbers = [decided.continued({keys[row] for row in rows}) for _, rows in free]
    # Names are kept first, so that a newcomer cannot take one.
    kept = {n: earlier[n].name for n in numbers if n and earlier[n].is_new and namer.claim(earlier[n].name)}
    proposals = []
    for (group, rows), number in zip(free, numbers, strict=True):
        texts, nearest = worded([bare[row] for row in rows]), None if group.nearest is None else classes[group.nearest]
        keywords, plain_name = namer.keywords(texts), f"near_{nearest}" if nearest else "new_class"
        name = kept.get(number or 0) if group.is_new else nearest
        name = name or namer.name(texts, keywords, traffic.embeddings[rows].mean(0), plain_name)
        members = [
            Member(given, bool(is_unknown[row]), frequency=inbox[given])
            for row in rows
            for given in variants[keys[row]]
        ]
        proposals.append(
            (number, StoredCandidate(members, name, group.is_new, nearest, keywords, round(group.score, 3)))
        )
    unknown = [variants[keys[row]] for row in np.flatnonzero(is_unknown) if keys[row] not in decided.rejected]
    return Survey(
        sorted(proposals, key=lambda pair: -pair[1].worth),
        Counter({alike[0]: sum(inbox[given] for given in alike) for alike in unknown}),
        int(answers.doubtful.sum()),
        len(keys),
    )


class _Decided:
    """What earlier candidates, and people's decisions about them, mean for today's groups."""

    def __init__(self, earlier: Mapping[int, StoredCandidate]) -> None:
        keys = {number: set(map(key_of, c.inputs)) for number, c in earlier.items()}
        still_open = {number: c for number, c in earlier.items() if c.state == "open"}
        self.dismissed = [keys[number] for number, c in earlier.items() if c.state == "dismissed"]
        self.rejected = set[str]().union(*self.dismissed)
        self.edited = set[str]().union(*(keys[number] for number, c in still_open.items() if c.origin != "discovery"))
        self.unclaimed = {number: keys[number] for number, c in still_open.items() if c.origin == "discovery"}

    def free(self, group: Group, keys: Sequence[str]) -> list[int]:
        """Its rows that can be proposed. None can, if it is mostly something that was dismissed."""
        held = {keys[row] for row in group.rows}
        if 2 * len(held & self.rejected) >= len(held) or any(2 * len(old & held) >= len(old) for old in self.dismissed):
            return []
        rows = [row for row in group.rows if keys[row] not in self.rejected and keys[row] not in self.edited]
        return rows if len(rows) >= min(FEWEST_MEMBERS) else []

    def continued(self, keys: set[str]) -> int | None:
        """The open candidate that it shares most with, if that is most of either."""
        shared = {
            n: count for n, old in self.unclaimed.items() if 2 * (count := len(old & keys)) > min(len(old), len(keys))
        }
        number = max(shared, key=lambda n: shared[n], default=None)
        self.unclaimed.pop(number or 0, None)
        return number


def _are_wordless(texts: Sequence[str]) -> bool:
    """Bare numbers, marks and emoji are alike, but as a class they would only stop being unknown."""
    return 2 * sum(not any(map(str.isalpha, text)) for text in texts) > len(texts)


def _space(source: FeatureSource, traffic: Features, examples: Sequence[Example], classes: Sequence[str]) -> Space:
    number_of = {label: number for number, label in enumerate(classes)}
    numbers = np.array([number_of.get(example.label or "", NO_CLASS) for example in examples], np.intp)
    rows = sample_examples(numbers)
    known = source.features([examples[row].input for row in rows]) if examples else None
    return learn_space(
        traffic, known, numbers[rows], source.references().unrelated, neural=source.encoder.spec.is_neural
    )
