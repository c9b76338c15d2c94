"""The slot head: a small network and a CRF over the encoder's token states, told the class."""

import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from newleaf.encoders.text import equal_length_batches
from newleaf.model import crf, first_tagger
from newleaf.model.features import Features
from newleaf.model.lexicon import Match
from newleaf.model.slots import FoundSlot, SlotType
from newleaf.model.tagger_network import Floats, Weights, forward
from newleaf.model.word_features import Words, describe_words
from newleaf.model.words import Span, Splitter

_UNMARKED = 3.0  # the most logits that count against a slot which a class's examples never have
_HALF_SURE = 5  # with this many marked examples of the class, half of that counts
_LEAST_PROBABILITY = 0.3  # for a span to be a slot
_IMPOSSIBLE = -50.0  # the score of a tag that is ruled out
_BATCH_WORDS = 512


@dataclass(frozen=True)
class Tagging:
    """What a tagger found in one text, with the scores by which the terms' matches are judged."""

    slots: list[FoundSlot] = field(default_factory=list)
    types: Sequence[SlotType] = ()
    words: Sequence[Span] = ()
    emissions: Floats | None = None
    transitions: Floats | None = None
    usual: Collection[str] | None = None  # the slots that the class has, if enough of its examples are marked to tell

    def lacks(self, match: Match) -> bool:
        """Whether the text's class is known to have none of the match's slots."""
        return self.usual is not None and not any(name in self.usual for name in match.slots)

    def overlapping(self, match: Match) -> list[FoundSlot]:
        since = bisect_right(self.slots, match.start, key=lambda slot: slot.end)
        return self.slots[since : bisect_left(self.slots, match.end, key=lambda slot: slot.start)]

    def belief_in(self, match: Match) -> float | None:
        """The chance that a match's words are in one of its slots. None if the tagger knows none of those."""
        fitting = self._types_of(match)
        if not fitting or self._marginals is None or not len(chances := self._marginals[self._words_of(match), 1:]):
            return None
        return float(chances.reshape(len(chances), -1, 2)[:, fitting].sum((1, 2)).mean())

    @cached_property
    def _marginals(self) -> NDArray[np.float64] | None:
        if self.emissions is None or self.transitions is None:
            return None
        return crf.expectations(self.emissions[None], self.transitions)[0][0]

    def _types_of(self, match: Match) -> list[int]:
        """The numbers of the slot types that a match could be."""
        return [number for number, kind in enumerate(self.types) if kind.name in match.slots]

    def _words_of(self, match: Match) -> slice:
        first = bisect_right(self.words, match.start, key=lambda span: span[1])
        return slice(first, bisect_left(self.words, match.end, key=lambda span: span[0]))

    def type_of(self, match: Match) -> SlotType | None:
        """The slot type for a term's match: of the term's slots and their roles, the one that the tagger favours."""
        overlapping = self.overlapping(match)
        if not match.slots:  # a synonym only makes whole a slot of which the tagger found pieces
            pieces = overlapping and match.start <= overlapping[0].start and overlapping[-1].end <= match.end
            whole = [(slot.start, slot.end) for slot in overlapping] == [(match.start, match.end)]
            return (
                overlapping[0].type if pieces and not whole and len({s.type.name for s in overlapping}) == 1 else None
            )
        for slot in overlapping:
            if slot.type.name in match.slots:
                return slot.type
        fitting = self._types_of(match)
        if self.emissions is None or not fitting:
            return SlotType(match.slots[0])
        scores = self.emissions[self._words_of(match), 1:].reshape(-1, len(self.types), 2).max(2).sum(0)
        return self.types[max(fitting, key=scores.__getitem__)]


@dataclass(frozen=True)
class Tagger:
    types: list[SlotType]
    labels: list[str]  # label k has row k + 1 of the tables of labels; row 0 stands for any other
    splitter: Splitter
    weights: Weights
    kept: dict[tuple[str, str], Tagging] | None = field(default=None, compare=False)  # a cache, by text and label

    def tag(self, features: Features, rows: Sequence[int], labels: Sequence[str]) -> list[Tagging]:
        if self.kept is None:
            return self._tag(features, rows, labels)
        keys = [(features.texts[row].text, label) for row, label in zip(rows, labels, strict=True)]
        new = {key: row for key, row in zip(keys, rows, strict=True) if key not in self.kept}
        self.kept.update(zip(new, self._tag(features, list(new.values()), [label for _, label in new]), strict=True))
        return [self.kept[key] for key in keys]

    def _tag(self, features: Features, rows: Sequence[int], labels: Sequence[str]) -> list[Tagging]:
        is_of_format_1 = first_tagger.is_of_format_1(self.weights)
        describe, emissions_of = (
            (first_tagger.describe_words, first_tagger.emissions) if is_of_format_1 else (describe_words, _emissions)
        )
        words = [describe(features.texts[row].text, features.encoded[row], self.splitter) for row in rows]
        label_rows = {label: number for number, label in enumerate(self.labels, 1)}
        taggings, transitions = [Tagging() for _ in rows], self.weights["transitions"]
        for batch in equal_length_batches([len(item.spans) for item in words], _BATCH_WORDS):
            if not words[batch[0]].spans:
                continue
            emissions = emissions_of(
                self.weights, [words[i] for i in batch], np.array([label_rows.get(labels[i], 0) for i in batch])
            )
            for i, scores, spans in zip(batch, emissions, crf.decode(emissions, transitions), strict=True):
                bounds = words[i].spans
                slots = [
                    FoundSlot(self.types[slot_type], bounds[first][0], bounds[last][1], probability)
                    for slot_type, first, last, probability in spans
                    if is_of_format_1 or probability >= _LEAST_PROBABILITY
                ]
                taggings[i] = Tagging(slots, self.types, bounds, scores, transitions, self._usual.get(labels[i]))
        return taggings

    @cached_property
    def _usual(self) -> dict[str, set[str]]:
        """The slots that each class has, for the classes with enough marked examples to tell."""
        if "examples" not in self.weights:
            return {}
        rows = zip(self.labels, self.weights["examples"][1:], self.weights["marked"][1:], strict=True)
        return {
            label: {kind.name for kind, is_marked in zip(self.types, marked, strict=True) if is_marked}
            for label, examples, marked in rows
            if examples >= _HALF_SURE
        }


def _emissions(weights: Weights, texts: Sequence[Words], label_rows: NDArray[np.intp]) -> Floats:
    """The network's scores for each tag, lowered for slots that the class lacks. A list's next item continues none."""
    vectors, traits = np.array([t.vectors for t in texts], np.float32), np.array([t.traits for t in texts])
    emissions = forward(weights, vectors, weights["table"][traits], label_rows).emissions
    examples = weights["examples"][label_rows, None]
    against = _UNMARKED * examples / (examples + _HALF_SURE) * (1 - weights["marked"][label_rows])
    emissions[:, :, 1:] -= np.repeat(against, 2, axis=1)[:, None]
    for scores, words in zip(emissions, texts, strict=True):
        scores[words.items, 2::2] = _IMPOSSIBLE
    return emissions


@dataclass(frozen=True)
class SlotHead:
    """Each class is routed to one tagger. Growing adds a tagger, so untouched classes parse exactly as before."""

    taggers: list[Tagger]  # oldest first
    routes: dict[str, int]
    limits: dict[str, list[str]]  # the only slots that these classes can have
    values: dict[str, frozenset[int]]  # the only values that a tagger may find for these, by `value_hash`

    def allows(self, label: str, slot: str) -> bool:
        return label not in self.limits or slot in self.limits[label]

    @property
    def types(self) -> set[SlotType]:
        return {kind for tagger in self.taggers for kind in tagger.types}

    def tag(self, features: Features, labels: Sequence[str]) -> list[Tagging]:
        """Tag each text with the tagger of its label, and keep the slots that this class can have."""
        rows_by_tagger = defaultdict(list)
        for row, label in enumerate(labels):
            if self.limits.get(label) != []:
                rows_by_tagger[self.routes[label]].append(row)
        results = [Tagging()] * len(labels)
        for number, rows in rows_by_tagger.items():
            taggings = self.taggers[number].tag(features, rows, [labels[row] for row in rows])
            for row, tagging in zip(rows, taggings, strict=True):
                kept = [slot for slot in tagging.slots if self._keeps(labels[row], slot, features.texts[row].text)]
                results[row] = replace(tagging, slots=kept)
        return results

    def _keeps(self, label: str, slot: FoundSlot, text: str) -> bool:
        if label in self.values and value_hash(slot.type.name, text[slot.start : slot.end]) not in self.values[label]:
            return False
        return self.allows(label, slot.type.name)


def value_hash(slot: str, words: str) -> int:
    """A hash of a slot's value, since the heads hold no text. It ignores punctuation, which a tagged span may lack."""
    return zlib.crc32(f"{slot} {''.join(filter(str.isalnum, words.casefold()))}".encode())
