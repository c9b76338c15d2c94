"""Fit the slot head: decide which tagger to start from, what it studies, and which classes it will serve."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from newleaf.data import Example
from newleaf.data.text import normalised
from newleaf.model.encoder.text import equal_length_batches
from newleaf.model.features import Features
from newleaf.model.slots import SlotType
from newleaf.model.tagger import SlotHead, Tagger, value_hash
from newleaf.model.words import Words, describe_words, find_marks
from newleaf.training.extra import require_torch
from newleaf.training.tags import open_first, plain_slots, tag_words, type_of

T = TypeVar("T", str, SlotType)
_FEWEST_BATCH_WORDS, _BATCH_WORDS = 64, 256
_LONGEST_PIECE = 128  # words; a longer text is studied in pieces
_LEAST_REPLAY = 100  # examples in each epoch
# In a class that is mostly unmarked, a tagger is trusted after this many marked examples, or this many with no slot.
_ENOUGH_MARKED, _ENOUGH_WITHOUT = 100, 2


@dataclass(frozen=True)
class _Schedule:
    epochs: int
    least_steps: int
    rate: float
    hold: float = 0.0


_COLD = _Schedule(8, 150, 3e-3)
_POLISH = _Schedule(3, 50, 1.5e-3)
_NEW_CLASSES = _Schedule(5, 100, 2e-3)
_OLD_CLASSES = _Schedule(6, 150, 1e-3, hold=8.0)  # gentler, because this tagger takes over answers that were right


def fit_slot_head(
    examples: Sequence[Example],
    features: Features,
    *,
    seed: int,
    start: SlotHead | None = None,
    added: Set[str] | None = None,
    tick: Callable[[float], None] = lambda share: None,
) -> SlotHead | None:
    """Given `start` and the lines of the `added` examples, only the classes that gained marked examples change."""
    labels = {row: example.label for row, example in enumerate(examples) if example.label is not None}
    marked = [row for row in labels if examples[row].slots is not None]
    if not any(examples[row].slots for row in marked):
        return None
    trainer = partial(_TaggerTrainer, examples, features, marked)
    if start and start.types - {type_of(slot) for row in marked for slot in examples[row].slots or ()}:
        start = None  # or it would go on finding a slot that went with a class
    if start is None or added is None:
        earlier, schedule = (start.taggers[0], _POLISH) if start else (None, _COLD)
        tagger = trainer(earlier).train(marked, [], schedule, seed, tick)
        routes = dict.fromkeys(sorted(set(labels.values())), 0)
        return SlotHead([tagger], routes, _limits(examples), _values(examples))

    changed = {labels[row] for row in marked if examples[row].line in added}
    known = [label for label in labels.values() if label in start.routes]
    main = _busiest([start.routes[label] for label in known], 0)
    routes = {label: start.routes.get(label, main) for label in sorted(set(labels.values()))}
    taggers = list(start.taggers)
    if changed:
        base = _busiest([routes[label] for label in known if label in changed], main)
        moving = {label for label in changed if routes[label] != base}
        study = {row for row in marked if examples[row].line in added or labels[row] in moving}
        rest = [row for row in marked if row not in study]
        pools = [[row for row in rest if labels[row] in changed], [row for row in rest if labels[row] not in changed]]
        schedule = _OLD_CLASSES if changed.intersection(known) else _NEW_CLASSES
        if {type_of(slot) for row in study for slot in examples[row].learnable_slots()} - set(taggers[base].types):
            schedule = replace(schedule, rate=_COLD.rate)  # a new slot type starts from nothing
        taggers.append(trainer(taggers[base]).train(sorted(study), pools, schedule, seed, tick))
        routes.update(dict.fromkeys(changed, len(taggers) - 1))
    used = sorted(set(routes.values()))
    unchanged = set(known) - changed
    limits = {label: only for label, only in _limits(examples).items() if label not in unchanged}
    limits |= {label: only for label, only in start.limits.items() if label in unchanged}
    values = {label: only for label, only in _values(examples).items() if label not in unchanged}
    values |= {label: only for label, only in start.values.items() if label in unchanged}
    return SlotHead([taggers[n] for n in used], {label: used.index(n) for label, n in routes.items()}, limits, values)


def _limits(examples: Sequence[Example]) -> dict[str, list[str]]:
    """The only slots for each class that has none marked, or is mostly unmarked: those that its examples show.

    A tagger has seen too little of such a class to know that the other slots are not in its texts.
    """
    return {
        label: sorted({slot.name for example in members for slot in example.slots or example.suggested_slots})
        for label, members in _by_label(examples)
        if not any(e.slots for e in members) or 2 * sum(e.slots is None for e in members) > len(members)
    }


def _values(examples: Sequence[Example]) -> dict[str, frozenset[int]]:
    """The only values for each class with a few marked examples among many plain ones: those marked anywhere.

    If nearly all of the few have a slot, a tagger learns that every text of the class has one.
    """
    values = {}
    for label, members in _by_label(examples):
        names = {slot.name for example in members for slot in example.slots or ()}
        marked = sum(example.slots is not None for example in members)
        plain = sum(example.slots is None and not example.suggested_slots for example in members)
        without = sum(example.slots == () for example in members)
        if names and marked < min(plain, _ENOUGH_MARKED) and without < _ENOUGH_WITHOUT:
            names.update(slot.name for example in members for slot in example.suggested_slots)
            values[label] = frozenset(
                value_hash(slot.name, normalised(example.text[slot.start : slot.end]))
                for example in examples
                for slot in example.slots or ()
                if slot.name in names
            )
    return values


def _by_label(examples: Sequence[Example]) -> list[tuple[str, list[Example]]]:
    """Traffic that was only given a label is left out, so that teaching a class does not cost it its slots."""
    by_label = defaultdict(list)
    for example in examples:
        if example.label is not None:
            by_label[example.label].append(example)
    others = {label: [e for e in rows if not e.traffic or e.slots is not None] for label, rows in by_label.items()}
    return sorted((label, others[label] or rows) for label, rows in by_label.items())


def _busiest(taggers: list[int], default: int) -> int:
    return Counter(taggers).most_common(1)[0][0] if taggers else default


class _TaggerTrainer:
    """The marked examples as tag sequences, in the numbering of the tagger that is being made."""

    def __init__(self, examples: Sequence[Example], features: Features, rows: list[int], start: Tagger | None) -> None:
        self.examples, self.features, self.start = examples, features, start
        self.slots = {row: plain_slots(examples[row], features.texts[row]) for row in rows}
        types = {kind for slots in self.slots.values() for kind in slots.values()}
        self.types = _extended(start.types if start else [], types)
        self.labels = _extended(start.labels if start else [], {examples[row].label or "" for row in rows})
        self.marks = find_marks((features.texts[row].text, list(slots)) for row, slots in self.slots.items())

    def train(
        self, study: list[int], pools: list[list[int]], schedule: _Schedule, seed: int, tick: Callable[[float], None]
    ) -> Tagger:
        """Each epoch has every row of `study`, and a fresh sample from each pool of rows to replay."""
        require_torch()
        from newleaf.training.network import Batch, train_network

        tagged = cache(self._tagged)
        label_rows = {label: number for number, label in enumerate(self.labels, 1)}
        studied = set(study)

        def batch(pieces: list[tuple[int, slice]]) -> Batch:
            return Batch(
                np.array([tagged(row)[0].vectors[piece] for row, piece in pieces]),
                np.array([tagged(row)[0].spellings[piece] for row, piece in pieces]),
                np.array([label_rows[self.examples[row].label or ""] for row, _ in pieces], np.int64),
                np.array([open_first(tagged(row)[1][piece]) for row, piece in pieces]),
                np.array([row not in studied for row, _ in pieces]),
            )

        random = np.random.default_rng(seed)
        pieces: list[tuple[int, slice]] = []
        words = 0
        for epoch in range(schedule.least_steps):
            if epoch >= schedule.epochs and words >= schedule.least_steps * _FEWEST_BATCH_WORDS:
                break
            samples = [random.permutation(pool)[: max(len(study) // 2, _LEAST_REPLAY)].tolist() for pool in pools]
            for row in random.permutation([*study, *(row for sample in samples for row in sample)]).tolist():
                words += (length := len(tagged(row)[1]))
                pieces += [(row, slice(i, min(i + _LONGEST_PIECE, length))) for i in range(0, length, _LONGEST_PIECE)]
        # Batching across epochs keeps batches full. Each length's batches are then spread evenly over the run.
        lengths = [piece.stop - piece.start for _, piece in pieces]
        groups = list(equal_length_batches(lengths, min(_BATCH_WORDS, words // schedule.least_steps)))
        groups.sort(key=lambda group: group[random.integers(len(group))])
        batches = [partial(batch, [pieces[i] for i in group]) for group in groups]
        sizes = 2 * self.features.embeddings.shape[1], len(self.labels), 1 + 2 * len(self.types)
        start = self.start.weights if self.start else None
        weights = train_network(sizes, start, batches, rate=schedule.rate, hold=schedule.hold, seed=seed, tick=tick)
        return Tagger(self.types, self.labels, self.marks, weights)

    def _tagged(self, row: int) -> tuple[Words, NDArray[np.int64]]:
        words = describe_words(self.features.texts[row].text, self.features.encoded[row], self.marks)
        return words, tag_words(words.spans, self.slots[row], self.types)


def _extended(known: list[T], wanted: Set[T]) -> list[T]:
    return known + sorted(wanted - set(known))
