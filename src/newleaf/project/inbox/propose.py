"""From the inbox, and the live release if there is one, to candidates."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newleaf import progress
from newleaf.data.inputs import Input, key_of, name_of, text_of
from newleaf.discovery.find import FEWEST_MEMBERS, Found, Group, find_groups, typical_first
from newleaf.discovery.inputs import NO_CLASS, Inputs
from newleaf.discovery.junk import are_foreign, is_small_talk, may_be_foreign
from newleaf.discovery.naming import Namer
from newleaf.discovery.spectral import spectral_groups
from newleaf.discovery.weights import fitted_weights
from newleaf.errors import NewleafError
from newleaf.model import Model
from newleaf.project import encoders
from newleaf.project.features import FeatureSource
from newleaf.project.inbox import last_look
from newleaf.project.inbox.decided import Decided
from newleaf.project.inbox.gather import Anchors, Target, gather
from newleaf.store.candidates import FOR_A_PERSON, Member, StoredCandidate
from newleaf.store.examples import Entry
from newleaf.vectors import Vectors

Proposal = tuple[int | None, StoredCandidate]  # with the number of the candidate that it continues
_NEW_SHARE = 0.2  # if a larger share of the inbox is new, all of it is looked through again
_SMALL_INBOX = 500  # an inbox of fewer inputs is always looked through whole, as it costs no more than the examples
_MUCH_FOREIGN = 0.25  # the share of a group that must seem foreign before its language is checked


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
    entries: Sequence[Entry]  # those that the live release was trained on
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
    looked_at: dict[Input, bool]  # empty if it looked only at what is new


def survey(source: FeatureSource, holdings: Holdings, method: Method) -> Survey:
    """Look for groups in the inbox, or only among its new inputs if the last full look still stands.

    Texts that differ only in case or spacing count as one, and are listed together as members.
    """
    variants = defaultdict(list)
    for given in sorted(holdings.inbox, key=lambda given: (-holdings.inbox[given], name_of(given))):
        variants[key_of(given)].append(given)
    decided = Decided(holdings.candidates, {entry.example.key for entry in [*holdings.entries, *holdings.pending]})
    looked_at = {key_of(given): was_unknown for given, was_unknown in holdings.looked_at.items()}
    keys = sorted(variants.keys() - looked_at.keys())
    is_full = len(variants) < _SMALL_INBOX or len(keys) > _NEW_SHARE * len(variants) or method.clustering == "spectral"
    keys, staying = (sorted(variants), {}) if is_full else (keys, decided.open_proposals)
    staying = {number: _with_variants(candidate, variants) for number, candidate in staying.items()}
    proposals: list[Proposal] = [*staying.items()]
    is_unknown, doubtful = {key: looked_at.get(key, False) for key in variants}, 0
    if keys:
        topics = decided.held_back | decided.taken_back | staying
        members = {
            number: candidate.inputs for number, candidate in topics.items() if candidate.is_new and candidate.inputs
        }
        each = fitted_weights().settings.anchors
        anchors = Anchors.of(holdings.model, holdings.entries, holdings.pending, members, each)
        placed = None if is_full else last_look.load(source, anchors)
        inputs = gather(source, holdings.model, [variants[key][0] for key in keys], anchors, len(placed or ()))
        progress.report("Looking for groups")
        if method.clustering == "spectral":
            found = Found(spectral_groups(inputs.traffic.embeddings, inputs.answers, method.count), [])
        else:
            found = find_groups(inputs, fitted_weights(), placed)
        if found.placed and not placed and len(variants) >= _SMALL_INBOX * (1 - _NEW_SHARE):
            last_look.save(source, anchors, found.placed)
        is_unknown |= zip(keys, inputs.answers.unknown.tolist(), strict=True)
        proposer = _Proposer(source, holdings, inputs, anchors, [variants[key] for key in keys])
        proposals, doubtful = proposer.proposals(found, decided, staying), int(inputs.answers.doubtful.sum())
    unknown = [variants[key] for key in sorted(variants) if is_unknown[key] and key not in decided.rejected]
    return Survey(
        sorted(proposals, key=lambda pair: -pair[1].worth),
        Counter({alike[0]: sum(holdings.inbox[given] for given in alike) for alike in unknown}),
        doubtful,
        len(variants),
        {given: is_unknown[key] for key, alike in variants.items() for given in alike} if is_full else {},
    )


def _with_variants(candidate: StoredCandidate, variants: Mapping[str, Sequence[Input]]) -> StoredCandidate:
    """The candidate with the other spellings of its members that have come since it was proposed."""
    present = set(candidate.inputs)
    new = {
        given: Member(given, member.unknown)
        for member in candidate.members
        for given in variants.get(key_of(member.input), ())
        if given not in present
    }
    return replace(candidate, members=[*candidate.members, *new.values()]) if new else candidate


class _Proposer:
    """Makes candidates of groups. Rows are those of the traffic that was looked at."""

    def __init__(
        self,
        source: FeatureSource,
        holdings: Holdings,
        inputs: Inputs,
        anchors: Anchors,
        variants: Sequence[Sequence[Input]],
    ) -> None:
        self.source, self.holdings, self.inputs = source, holdings, inputs
        self.anchors, self.variants = anchors, variants
        self.targets, self.keys = anchors.targets, [key_of(alike[0]) for alike in variants]
        self.texts = [text.text.casefold() for text in inputs.traffic.texts]
        by_hand = (c.name for c in holdings.candidates.values() if c.state == "open" and c.origin != "discovery")
        classes = holdings.model.classes if holdings.model else ()
        taken = [*classes, *(t.label for t in self.targets if t.label), *by_hand]
        self.namer = Namer(lambda: [*filter(None, self.texts), *self.example_texts], taken, self._embed)

    @cached_property
    def example_texts(self) -> list[str]:
        placed = self.anchors.inputs[: len(self.anchors.inputs) - len(self.inputs.anchors)]
        texts = [*(self.source.preparer.prepare(text_of(given)) for given in placed), *self.inputs.anchors.texts]
        return [text.text.casefold() for text in texts if text.text]

    def proposals(self, found: Found, decided: Decided, staying: Mapping[int, StoredCandidate]) -> list[Proposal]:
        """Make a proposal of each group. The `staying` candidates are kept, and gain the inputs that join them."""
        kept, fresh = dict(staying), list[tuple[Group, list[int]]]()
        joinable = {Target(candidate=n) if c.is_new else Target(c.name): n for n, c in kept.items() if not c.merges}
        spoken_for = decided.spoken_for.union(key_of(given) for c in kept.values() for given in c.inputs)
        for group in sorted(found.groups, key=lambda group: -len(group.rows)):
            typical = typical_first(self.inputs.traffic.embeddings, group.rows)
            rows = [row for row in typical if self.keys[row] not in spoken_for]
            target = Target() if group.of_class is None else self.targets[group.of_class]
            if number := joinable.get(target):
                kept[number] = replace(kept[number], members=[*kept[number].members, *self._members(rows)])
            elif len(rows) >= min(FEWEST_MEMBERS):
                if target.candidate in decided.taken_back:
                    fresh.append((Group(group.rows, None, FOR_A_PERSON), rows))
                elif target.label or (group.of_class is None and not self._is_only_a_language(rows)):
                    fresh.append((group, rows))
        numbers = [None if staying else decided.continued({self.keys[row] for row in rows}) for _, rows in fresh]
        # Names are kept first, so that a newcomer cannot take one.
        earlier = {number: self.holdings.candidates[number] for number in [*kept, *filter(None, numbers)]}
        names = {number: c.name for number, c in earlier.items() if c.is_new and self.namer.claim(c.name)}
        made = [(n, self._candidate(*pair, names.get(n or 0))) for pair, n in zip(fresh, numbers, strict=True)]
        return [*kept.items(), *made, *(() if staying else self._merges(found, decided))]

    def _is_only_a_language(self, rows: Sequence[int]) -> bool:
        """Whether these inputs are alike only in being foreign to an encoder that reads English."""
        texts, source = self._texts(rows), self.source
        return (
            source.encoder.spec.name == encoders.ENGLISH
            and may_be_foreign(texts, source.preparer.speller, _MUCH_FOREIGN)
            and are_foreign(texts, self.example_texts)
        )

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
        frequencies = np.array([sum(self.holdings.inbox[given] for given in self.variants[row]) for row in rows])
        is_mended = is_missed & ~np.array([is_small_talk(self.texts[row]) for row in rows])
        mends = round(float(frequencies @ is_mended / max(1, frequencies.sum())), 3)
        is_new, score = group.of_class is None, round(group.score, 3)
        return StoredCandidate(self._members(rows), name, is_new, nearest, keywords, score, mends=mends)

    def _merges(self, found: Found, decided: Decided) -> Iterator[Proposal]:
        """Propose a merge for each class that the machine made twice, which gives its examples the other's label."""
        for number, into, chance in found.made_twice:
            label, name = self.targets[number].label, self.targets[into].label or ""
            entries = [*self.holdings.entries, *self.holdings.pending]
            examples = {entry.example.input: entry.example for entry in entries if entry.example.label == label}
            if decided.spoken_for.isdisjoint(keys := {example.key for example in examples.values()}):
                score = FOR_A_PERSON if label in decided.merges_tried else round(chance, 3)
                members = [Member(given, slots=example.slots) for given, example in examples.items()]
                merge = StoredCandidate(members, name, False, name, score=score, merges=label)
                yield decided.continued(keys), merge

    def _members(self, rows: Sequence[int]) -> list[Member]:
        unknown, inbox = self.inputs.answers.unknown, self.holdings.inbox
        return [
            Member(given, bool(unknown[row]), frequency=inbox[given]) for row in rows for given in self.variants[row]
        ]

    def _texts(self, rows: Collection[int]) -> list[str]:
        """The texts of these rows. An image has none."""
        return [self.texts[row] for row in rows if self.texts[row]]

    def _embed(self, phrases: list[str]) -> Vectors:
        encoded = self.source.encoder.encode(phrases, with_tokens=False)
        return np.array([item.embedding for item in encoded], np.float32)
