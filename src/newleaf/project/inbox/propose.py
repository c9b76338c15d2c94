"""From the inbox, and the live release if there is one, to candidates."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from newleaf import progress
from newleaf.data.inputs import Input, key_of, name_of
from newleaf.discovery.find import FEWEST_MEMBERS, Found, Group, find_groups, typical_first
from newleaf.discovery.inputs import NO_CLASS, Inputs
from newleaf.discovery.junk import are_foreign, is_small_talk
from newleaf.discovery.naming import Namer
from newleaf.discovery.spectral import spectral_groups
from newleaf.discovery.weights import fitted_weights
from newleaf.errors import NewleafError
from newleaf.model import Model
from newleaf.model.vectors import Vectors
from newleaf.project import encoders
from newleaf.project.features import FeatureSource
from newleaf.project.inbox.decided import Decided
from newleaf.project.inbox.gather import Target, gather
from newleaf.store.candidates import Member, StoredCandidate
from newleaf.store.examples import Entry

Proposal = tuple[int | None, StoredCandidate]  # with the number of the candidate that it continues
_NEW_SHARE = 0.2  # of the inbox. With more that is new, all of it is looked through again
_SMALL_INBOX = 500  # inputs, which cost no more than the examples do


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
class Holdings:
    """What a project holds when discover looks."""

    model: Model | None
    entries: Sequence[Entry]  # that the live release was trained on
    pending: Sequence[Entry]
    inbox: Mapping[Input, int]  # what is no example yet, with how often it came
    candidates: Mapping[int, StoredCandidate]
    looked_at: Mapping[Input, bool]  # whether each was unknown at the last full look, if that still stands


@dataclass(frozen=True)
class Survey:
    proposals: list[Proposal]
    unknown: Counter[Input]  # each input that was answered unknown, with its frequency
    doubtful: int
    inputs: int  # distinct ones
    looked_at: dict[Input, bool] | None  # None if it looked only at what is new


def survey(source: FeatureSource, held: Holdings, method: Method) -> Survey:
    """Texts that differ only in case or spacing count as one, and are listed together as members."""
    variants = defaultdict(list)
    for given in sorted(held.inbox, key=lambda given: (-held.inbox[given], name_of(given))):
        variants[key_of(given)].append(given)
    decided, looked_at = Decided(held.candidates), {key_of(given): was for given, was in held.looked_at.items()}
    keys = sorted(variants.keys() - looked_at.keys())
    is_full = len(variants) < _SMALL_INBOX or len(keys) > _NEW_SHARE * len(variants) or method.clustering == "spectral"
    keys, standing = (sorted(variants), {}) if is_full else (keys, decided.open_proposals)
    standing = {number: _with_variants(candidate, variants) for number, candidate in standing.items()}
    proposals: list[Proposal] = [*standing.items()]
    is_unknown, doubtful = {key: looked_at.get(key, False) for key in variants}, 0
    if keys:
        still_open = {number: c.inputs for number, c in standing.items() if c.is_new}
        traffic, anchors = [variants[key][0] for key in keys], fitted_weights().settings.anchors
        inputs, targets = gather(source, held.model, traffic, held.entries, held.pending, still_open, anchors)
        progress.report("Looking for groups")
        if method.clustering == "spectral":
            found = Found(spectral_groups(inputs.traffic.embeddings, inputs.answers, method.count), [])
        else:
            found = find_groups(inputs, fitted_weights())
        is_unknown |= zip(keys, inputs.answers.unknown.tolist(), strict=True)
        writer = _Writer(source, held, inputs, targets, [variants[key] for key in keys])
        proposals, doubtful = writer.proposals(found, decided, standing), int(inputs.answers.doubtful.sum())
    unknown = [variants[key] for key in sorted(variants) if is_unknown[key] and key not in decided.rejected]
    return Survey(
        sorted(proposals, key=lambda pair: -pair[1].worth),
        Counter({alike[0]: sum(held.inbox[given] for given in alike) for alike in unknown}),
        doubtful,
        len(variants),
        {given: is_unknown[key] for key, alike in variants.items() for given in alike} if is_full else None,
    )


def _with_variants(candidate: StoredCandidate, variants: Mapping[str, Sequence[Input]]) -> StoredCandidate:
    """With any that have come since it was proposed."""
    held = set(candidate.inputs)
    new = {
        given: Member(given, member.unknown)
        for member in candidate.members
        for given in variants.get(key_of(member.input), ())
        if given not in held
    }
    return replace(candidate, members=[*candidate.members, *new.values()]) if new else candidate


class _Writer:
    """Makes candidates of groups. Rows are those of the traffic that was looked at."""

    def __init__(
        self,
        source: FeatureSource,
        held: Holdings,
        inputs: Inputs,
        targets: Sequence[Target],
        variants: Sequence[Sequence[Input]],
    ) -> None:
        self.source, self.held, self.inputs, self.targets, self.variants = source, held, inputs, targets, variants
        self.keys = [key_of(alike[0]) for alike in variants]
        self.texts = [text.text.casefold() for text in inputs.traffic.texts]
        self.example_texts = [text.text.casefold() for text in inputs.anchors.texts if text.text]
        by_hand = (c.name for c in held.candidates.values() if c.state == "open" and c.origin != "discovery")
        taken = [*(held.model.classes if held.model else ()), *(t.label for t in targets if t.label), *by_hand]
        self.namer = Namer([*filter(None, self.texts), *self.example_texts], taken, self._embed)

    def proposals(self, found: Found, decided: Decided, standing: Mapping[int, StoredCandidate]) -> list[Proposal]:
        """The `standing` candidates stay, and gain what joins them."""
        kept, fresh = dict(standing), list[tuple[Group, list[int]]]()
        gains = {Target(open_candidate=n) if c.is_new else Target(c.name): n for n, c in kept.items() if not c.merges}
        in_standing = {key_of(given) for candidate in kept.values() for given in candidate.inputs}
        for group in sorted(filter(self._is_wanted, found.groups), key=lambda group: -len(group.rows)):
            rows = decided.free(typical_first(self.inputs.traffic.embeddings, group.rows), self.keys)
            rows = [row for row in rows if self.keys[row] not in in_standing]
            if group.of_class is not None and (number := gains.get(self.targets[group.of_class])):
                kept[number] = replace(kept[number], members=[*kept[number].members, *self._members(rows)])
            elif len(rows) >= min(FEWEST_MEMBERS):
                fresh.append((group, rows))
        numbers = [None if standing else decided.continued({self.keys[row] for row in rows}) for _, rows in fresh]
        # Names are kept first, so that a newcomer cannot take one.
        earlier = {number: self.held.candidates[number] for number in [*kept, *filter(None, numbers)]}
        names = {number: c.name for number, c in earlier.items() if c.is_new and self.namer.claim(c.name)}
        made = [(n, self._candidate(*pair, names.get(n or 0))) for pair, n in zip(fresh, numbers, strict=True)]
        return [*kept.items(), *made, *(() if standing else self._merges(found, decided))]

    def _is_wanted(self, group: Group) -> bool:
        if group.of_class is not None:
            return not self.targets[group.of_class].out_of_scope
        texts, reads_only_english = self._texts(group.rows.tolist()), self.source.encoder.spec.name == encoders.ENGLISH
        return not (reads_only_english and are_foreign(texts, self.example_texts))

    def _candidate(self, group: Group, rows: list[int], name: str | None) -> StoredCandidate:
        answers, texts = self.inputs.answers.take(np.array(rows)), self._texts(rows)
        keywords, is_missed = self.namer.keywords(texts), answers.unknown | (answers.guesses != group.of_class)
        if group.of_class is None:
            guess = Counter(answers.guesses.tolist()).most_common(1)[0][0]
            nearest = None if guess == NO_CLASS else self.targets[guess].label
            centre = self.inputs.traffic.embeddings[rows].mean(0)
            name = name or self.namer.name(texts, keywords, centre, f"near_{nearest}" if nearest else "new_class")
        else:
            name = nearest = self.targets[group.of_class].label or ""
        frequencies = np.array([sum(self.held.inbox[given] for given in self.variants[row]) for row in rows])
        is_mended = is_missed & ~np.array([is_small_talk(self.texts[row]) for row in rows])
        mends = round(float(frequencies @ is_mended / max(1, frequencies.sum())), 3)
        is_new, score = group.of_class is None, round(group.score, 3)
        return StoredCandidate(self._members(rows), name, is_new, nearest, keywords, score, mends=mends)

    def _merges(self, found: Found, decided: Decided) -> Iterator[Proposal]:
        """Accepting one gives all the examples of a class that the machine made twice the other's label."""
        for number, into, chance in found.made_twice:
            label, name = self.targets[number].label, self.targets[into].label or ""
            entries = [*self.held.entries, *self.held.pending]
            examples = {entry.example.input: entry.example for entry in entries if entry.example.label == label}
            if decided.free(range(len(examples)), keys := [example.key for example in examples.values()]):
                members = [Member(given, slots=example.slots) for given, example in examples.items()]
                merge = StoredCandidate(members, name, False, name, score=round(chance, 3), merges=label)
                yield decided.continued(set(keys)), merge

    def _members(self, rows: Sequence[int]) -> list[Member]:
        unknown, inbox = self.inputs.answers.unknown, self.held.inbox
        return [
            Member(given, bool(unknown[row]), frequency=inbox[given]) for row in rows for given in self.variants[row]
        ]

    def _texts(self, rows: Collection[int]) -> list[str]:
        """An image has none."""
        return [self.texts[row] for row in rows if self.texts[row]]

    def _embed(self, phrases: list[str]) -> Vectors:
        encoded = self.source.encoder.encode(phrases, with_tokens=False)
        return np.array([item.embedding for item in encoded], np.float32)
