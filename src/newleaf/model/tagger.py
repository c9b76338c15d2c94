"""The slot head: a small bidirectional LSTM and a CRF over the encoder's token states, told the class."""

import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from newleaf.model import crf
from newleaf.model.encoder.text import equal_length_batches
from newleaf.model.features import Features
from newleaf.model.lexicon import Match
from newleaf.model.slots import FoundSlot, SlotType
from newleaf.model.words import SHAPES, Span, describe_words

TABLE_GAIN = 4.0  # a row of a look-up table is seldom updated, so it takes larger steps
_BATCH_WORDS = 512


@dataclass(frozen=True)
class Tagging:
    slots: list[FoundSlot] = field(default_factory=list)
    types: Sequence[SlotType] = ()
    words: Sequence[Span] = ()
    emissions: NDArray[np.float32] | None = None

    def type_of(self, match: Match) -> SlotType | None:
        """A term finds a span. The tagger knows which of the term's slots, and which role, the words there suggest."""
        since = bisect_right(self.slots, match.start, key=lambda slot: slot.end)
        overlapping = self.slots[since : bisect_left(self.slots, match.end, key=lambda slot: slot.start)]
        if not match.slots:  # a synonym only makes whole a slot of which the tagger found pieces
            pieces = overlapping and match.start <= overlapping[0].start and overlapping[-1].end <= match.end
            whole = [(slot.start, slot.end) for slot in overlapping] == [(match.start, match.end)]
            return (
                overlapping[0].type if pieces and not whole and len({s.type.name for s in overlapping}) == 1 else None
            )
        for slot in overlapping:
            if slot.type.name in match.slots:
                return slot.type
        first = bisect_right(self.words, match.start, key=lambda span: span[1])
        end = bisect_left(self.words, match.end, key=lambda span: span[0])
        fitting = [number for number, own in enumerate(self.types) if own.name in match.slots]
        if self.emissions is None or not fitting:
            return SlotType(match.slots[0])
        scores = self.emissions[first:end, 1:].reshape(-1, len(self.types), 2).max(2).sum(0)
        return self.types[max(fitting, key=scores.__getitem__)]


@dataclass(frozen=True)
class Tagger:
    types: list[SlotType]
    labels: list[str]  # label k has row k + 1 of the label table; row 0 stands for any other
    marks: str
    weights: dict[str, NDArray[np.float32]]

    def tag(self, features: Features, rows: Sequence[int], labels: Sequence[str]) -> list[Tagging]:
        words = [describe_words(features.texts[row].text, features.encoded[row], self.marks) for row in rows]
        label_rows = {label: number for number, label in enumerate(self.labels, 1)}
        found = [Tagging() for _ in rows]
        for batch in equal_length_batches([len(item.spans) for item in words], _BATCH_WORDS):
            if not words[batch[0]].spans:
                continue
            emissions = self.emissions(
                np.array([words[i].vectors for i in batch], np.float32),
                np.array([words[i].spellings for i in batch]),
                np.array([label_rows.get(labels[i], 0) for i in batch]),
            )
            for i, own, spans in zip(batch, emissions, crf.decode(emissions, self.weights["transitions"]), strict=True):
                bounds = words[i].spans
                slots = [
                    FoundSlot(self.types[slot_type], bounds[first][0], bounds[last][1], probability)
                    for slot_type, first, last, probability in spans
                ]
                found[i] = Tagging(slots, self.types, bounds, own)
        return found

    def emissions(
        self, vectors: NDArray[np.float32], spellings: NDArray[np.int64], label_rows: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        """Scores for (texts, words, tags). This mirrors `training.network.TaggerNetwork`."""
        weights = self.weights
        states = self._linear("tokens", vectors[..., :-SHAPES]) + self._linear("shape", vectors[..., -SHAPES:])
        states += self._linear("spelling", TABLE_GAIN * weights["spellings.weight"][spellings])
        states += TABLE_GAIN * weights["labels.weight"][label_rows][:, None]
        both = [self._lstm(states, "l0"), self._lstm(states[:, ::-1], "l0_reverse")[:, ::-1]]
        return self._linear("output", np.concatenate(both, axis=2))

    def _linear(self, name: str, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        return _times(inputs, self.weights[f"{name}.weight"]) + self.weights[f"{name}.bias"]

    def _lstm(self, inputs: NDArray[np.float32], direction: str) -> NDArray[np.float32]:
        feed, recur, feed_bias, recur_bias = (
            self.weights[f"lstm.{part}_{direction}"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        fed = _times(inputs, feed) + feed_bias + recur_bias
        state = cell = np.zeros((len(inputs), recur.shape[1]), np.float32)
        states = []
        for word in range(inputs.shape[1]):
            admit, keep, update, emit = np.split(fed[:, word] + state @ recur.T, 4, axis=1)
            cell = _sigmoid(keep) * cell + _sigmoid(admit) * np.tanh(update)
            state = _sigmoid(emit) * np.tanh(cell)
            states.append(state)
        return np.stack(states, axis=1)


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
        return {own for tagger in self.taggers for own in tagger.types}

    def tag(self, features: Features, labels: Sequence[str]) -> list[Tagging]:
        rows_by_tagger = defaultdict(list)
        for row, label in enumerate(labels):
            if self.limits.get(label) != []:
                rows_by_tagger[self.routes[label]].append(row)
        found = [Tagging()] * len(labels)
        for number, rows in rows_by_tagger.items():
            taggings = self.taggers[number].tag(features, rows, [labels[row] for row in rows])
            for row, tagging in zip(rows, taggings, strict=True):
                kept = [slot for slot in tagging.slots if self._keeps(labels[row], slot, features.texts[row].text)]
                found[row] = replace(tagging, slots=kept)
        return found

    def _keeps(self, label: str, slot: FoundSlot, text: str) -> bool:
        if label in self.values and value_hash(slot.type.name, text[slot.start : slot.end]) not in self.values[label]:
            return False
        return self.allows(label, slot.type.name)


def value_hash(slot: str, words: str) -> int:
    """The heads hold no text. Punctuation is left out, since a tagger's span may lack some that was marked."""
    return zlib.crc32(f"{slot} {''.join(filter(str.isalnum, words.casefold()))}".encode())


def _times(inputs: NDArray[np.float32], weight: NDArray[np.float32]) -> NDArray[np.float32]:
    return (inputs.reshape(-1, inputs.shape[-1]) @ weight.T).reshape(*inputs.shape[:-1], -1)


def _sigmoid(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return 0.5 + 0.5 * np.tanh(0.5 * values)
