"""Train one tagger: turn the marked examples, and copies of them with other values, into batches of tagged words."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import compress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from newleaf.data import Example
from newleaf.data.text import MappedText
from newleaf.encoders import Encoded, Encoder
from newleaf.encoders.text import equal_length_batches
from newleaf.model.features import Features
from newleaf.model.slots import SlotType
from newleaf.model.tagger import Tagger
from newleaf.model.tagger_network import Floats
from newleaf.model.word_features import Words, describe_words
from newleaf.training import network
from newleaf.training.splitter import fit_splitter
from newleaf.training.swaps import Marked, Swapper
from newleaf.training.tags import open_first, plain_slots, tag_words

T = TypeVar("T", str, SlotType)
Piece = tuple[int, slice]  # some words of a text
_FEWEST_BATCH_WORDS, _BATCH_WORDS = 96, 256
# With this many words in an epoch, a tagger does best with larger batches, smaller steps and less dropout.
_MANY_WORDS, _BATCH_OF_MANY, _RATE_OF_MANY, _DROPOUT_OF_MANY = 30_000, 384, 0.6, 0.5
_LONGEST_PIECE = 128  # words; a longer text is studied in pieces
_STILL_HARD, _LEAST_CHANCE = 0.3, 0.1  # a text with this many expected errors is always studied; any has this chance
_MOST_COPIES, _MOST_COPIED = 16, 150_000  # of each example; and characters in all, since each copy must be encoded


@dataclass(frozen=True)
class Schedule:
    epochs: int
    least_steps: int
    rate: float
    hold: float = 0.0  # the weight of distillation from the earlier tagger, on replayed examples
    replay: int = 100  # the fewest examples from each pool, in each epoch
    dropout: float = 1.0  # as a share of the usual


class Aids:
    """What all the taggers of one release share: the encoder, each slot's lookup entries, and caches."""

    def __init__(
        self, encoder: Encoder, lookups: Mapping[str, Sequence[str]], with_tokens: Callable[[Features], Features]
    ) -> None:
        self.encoder, self.with_tokens, self.lookups = encoder, with_tokens, lookups
        self._marked, self._copies = dict[str, Marked](), dict[str, Encoded]()

    def marked(self, example: Example, text: MappedText) -> Marked:
        if example.line not in self._marked:
            self._marked[example.line] = Marked(text.text, example.label or "", plain_slots(example, text))
        return self._marked[example.line]

    def encoded(self, copies: Sequence[str]) -> list[Encoded]:
        if new := sorted({text for text in copies if text not in self._copies}):
            self._copies.update(zip(new, self.encoder.encode(new, with_tokens=True), strict=True))
        return [self._copies[text] for text in copies]


class TaggerTrainer:
    """Trains one tagger. Its `texts` hold the marked examples by their rows, and their copies by negative numbers."""

    def __init__(
        self, examples: Sequence[Example], features: Features, rows: list[int], aids: Aids, start: Tagger | None
    ) -> None:
        self.aids, self.start, self.width = aids, start, aids.encoder.token_width(features.embeddings.shape[1])
        self.texts = {row: aids.marked(examples[row], features.texts[row]) for row in rows}
        self.features, self.encoded = features, dict[int, Encoded]()
        texts = self.texts.values()
        self.types = _extended(start.types if start else [], {kind for text in texts for kind in text.slots.values()})
        self.labels = _extended(start.labels if start else [], {text.label for text in texts})
        self.label_rows = {label: number for number, label in enumerate(self.labels, 1)}
        entries = (entry for listed in aids.lookups.values() for entry in listed)
        self._tagged = dict[int, tuple[Words, NDArray[np.int64]]]()
        self.splitter = fit_splitter([(text.text, list(text.slots)) for text in texts], entries)

    def train(
        self, study: list[int], pools: list[list[int]], schedule: Schedule, seed: int, tick: Callable[[float], None]
    ) -> Tagger:
        """Train the tagger.

        Each epoch has every row of `study` or a copy of it, and a fresh sample from each pool of rows to replay.
        """
        random, marks = np.random.default_rng(seed), self._marks_by_class()
        versions, replayed = self._with_copies(study, seed), {row for pool in pools for row in pool}
        epochs, words = list[list[Piece]](), 0
        while len(epochs) < schedule.least_steps and (
            len(epochs) < schedule.epochs or words < schedule.least_steps * _FEWEST_BATCH_WORDS
        ):
            rows = [of_row[(len(epochs) + place) % len(of_row)] for place, of_row in enumerate(versions)]
            rows += [
                row
                for pool in pools
                for row in random.permutation(pool)[: max(len(study) // 2, schedule.replay)].tolist()
            ]
            if new := [row for row in rows if row not in self.encoded]:
                self.encoded.update(zip(new, self.aids.with_tokens(self.features.take(new)).encoded, strict=True))
            epochs.append([piece for row in random.permutation(rows).tolist() for piece in self._pieces(row)])
            words += sum(span.stop - span.start for _, span in epochs[-1])
        batch_words, rate, dropout = min(_BATCH_WORDS, words // schedule.least_steps), schedule.rate, schedule.dropout
        if not pools and words >= _MANY_WORDS * len(epochs):
            batch_words, rate, dropout = _BATCH_OF_MANY, rate * _RATE_OF_MANY, _DROPOUT_OF_MANY
        else:  # batching across epochs keeps batches full
            epochs = [[piece for pieces in epochs for piece in pieces]]
        sizes = network.Sizes(self.width, len(self.labels), self.types)
        learner = network.Learner(sizes, self.start.weights if self.start else None, schedule.hold, dropout, seed)
        errors = dict[tuple[int, int], float]()
        for number, pieces in enumerate(epochs):
            # Most texts are soon tagged rightly, and then teach little.
            chances = np.array([errors.get((row, span.start), np.inf) for row, span in pieces]) / _STILL_HARD
            drawn = random.random(len(pieces)) < np.maximum(chances, _LEAST_CHANCE)
            groups = _in_batches(list(compress(pieces, drawn)), batch_words, random)
            for step, group in enumerate(groups):
                done, soon = ((number + steps / len(groups)) / len(epochs) for steps in (step, step + 1))
                tick(done)
                # The rate rises over the first tenth of the run, and then falls to nothing.
                wrong = learner.step(self._batch(group, replayed), rate * min(soon / 0.1, (1 - done) / 0.9))
                errors.update(zip(((row, span.start) for row, span in group), wrong.tolist(), strict=True))
        # Rounded to half precision, in which they are saved.
        weights = {name: array.astype(np.float16).astype(np.float32) for name, array in learner.weights.items()}
        return Tagger(self.types, self.labels, self.splitter, weights | marks)

    def _pieces(self, row: int) -> Iterator[Piece]:
        length = len(self.tagged(row)[1])
        return ((row, slice(i, min(i + _LONGEST_PIECE, length))) for i in range(0, length, _LONGEST_PIECE))

    def _batch(self, pieces: Sequence[Piece], replayed: Set[int]) -> network.Batch:
        return network.Batch(
            np.array([self.tagged(row)[0].vectors[span] for row, span in pieces]),
            np.array([self.tagged(row)[0].traits[span] for row, span in pieces]),
            np.array([self.label_rows[self.texts[row].label] for row, _ in pieces]),
            open_first(np.array([self.tagged(row)[1][span] for row, span in pieces])),
            np.array([row in replayed for row, _ in pieces]),
        )

    def _with_copies(self, rows: Sequence[int], seed: int) -> list[list[int]]:
        """For each row, a list of itself and its new copies. The more text there is, the fewer copies are made."""
        swapper, versions = Swapper(self.texts.values(), self.aids.lookups, seed), [[row] for row in rows]
        size = sum(len(self.texts[row].text) for row in rows if self.texts[row].slots)
        for of_row in (of_row for of_row in versions if self.texts[of_row[0]].slots):
            for number in range(min(_MOST_COPIES, _MOST_COPIED // size)):
                of_row.append(-len(self.texts))
                self.texts[of_row[-1]] = swapper.swapped(self.texts[of_row[0]], number)
        copies = {row: text.text for row, text in self.texts.items() if row < 0}
        self.encoded.update(zip(copies, self.aids.encoded(list(copies.values())), strict=True))
        return versions

    def _marks_by_class(self) -> dict[str, Floats]:
        """For each row of the tables of labels: how many examples are marked, and whether any has each type's slot."""
        sizes = Counter(text.label for text in self.texts.values())
        marked = {(text.label, kind.name) for text in self.texts.values() for kind in text.slots.values()}
        labels = ["", *self.labels]
        return {
            "examples": np.array([sizes[label] for label in labels], np.float32),
            "marked": np.array([[(label, kind.name) in marked for kind in self.types] for label in labels], np.float32),
        }

    def tagged(self, row: int) -> tuple[Words, NDArray[np.int64]]:
        if row not in self._tagged:
            words = describe_words(self.texts[row].text, self.encoded[row], self.splitter)
            self._tagged[row] = words, tag_words(words.spans, self.texts[row].slots, self.types)
        return self._tagged[row]


def _in_batches(pieces: Sequence[Piece], words: int, random: np.random.Generator) -> list[list[Piece]]:
    """Batches of pieces of equal length, in an order that spreads each length evenly over the run."""
    groups = list(equal_length_batches([span.stop - span.start for _, span in pieces], words))
    groups.sort(key=lambda group: group[random.integers(len(group))])
    return [[pieces[place] for place in group] for group in groups]


def _extended(known: list[T], wanted: Set[T]) -> list[T]:
    return known + sorted(wanted - set(known))
