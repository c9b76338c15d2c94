"""Which examples are held out from which heads.

Each example has one of five folds. Held-out heads never see their fold, so it can set thresholds and judge the gate.
"""

import hashlib
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from newleaf.data import Example

FOLDS = 5
NO_FOLD = -1
NEVER_TUNED_ON = 0  # every release holds this fold out, so it can always judge a tuned encoder
_WANTED_IN_ALL = 2000  # these three are numbers of held-out examples
_WANTED_PER_CLASS = 15
_WANTED_OF_TRAFFIC, FEWEST_OF_TRAFFIC = 200, 10


@dataclass(frozen=True)
class FoldedExamples:
    """A release's examples, and which of them each fold's held-out heads learn from and are scored on."""

    examples: Sequence[Example]
    folds: Sequence[int]
    tuned_on: Callable[[Example], bool]  # whether the encoder has seen an example

    def training_rows(self, fold: int) -> list[int]:
        return [row for row, number in enumerate(self.folds) if number not in (fold, NO_FOLD)]

    def held_out(self, fold: int, labels: Collection[str | None], *, unreviewed: bool = False) -> list[int]:
        """The fold's rows that have these labels.

        Unreviewed ones are left out unless asked for: a label that the machine gave would only show that it agrees.
        """
        rows = ((row, self.examples[row]) for row, number in enumerate(self.folds) if number == fold)
        return [row for row, example in rows if example.label in labels and (example.reviewed or unreviewed)]

    def new_to_encoder(self, rows: Sequence[int]) -> list[int]:
        return [row for row in rows if not self.tuned_on(self.examples[row])]


def assign_folds(examples: Sequence[Example], earlier: Mapping[str, int]) -> list[int]:
    """Each example's fold, by a hash of its normalised text or its group. `earlier` has the known texts' folds.

    A text keeps its fold unless a new group ties it to texts of another. A text that several groups share would chain
    them all into one fold, so no held-out heads train on it or are scored on it.
    """
    groups, tied = defaultdict(set), defaultdict(list)
    for example in examples:
        if example.group:
            groups[example.key].add(example.group)
    for key, names in groups.items():
        if len(names) == 1:
            tied[min(names)].append(key)
    folds = dict.fromkeys(groups, NO_FOLD)
    for name, keys in tied.items():
        kept = {earlier.get(key, NO_FOLD) for key in keys} - {NO_FOLD}
        folds.update(dict.fromkeys(keys, kept.pop() if len(kept) == 1 else _hashed(name)))
    for key in {example.key for example in examples} - folds.keys():
        fold = earlier.get(key, NO_FOLD)
        folds[key] = _hashed(key) if fold == NO_FOLD else fold
    return [folds[example.key] for example in examples]


def _hashed(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % FOLDS


def folds_wanted(examples: Sequence[Example]) -> int:
    """How many folds to hold out. One is enough to judge a large project, and a small one needs more."""
    sizes = Counter(example.label for example in examples if example.label is not None).values()
    share = max(_WANTED_IN_ALL / sum(sizes), _WANTED_PER_CLASS / statistics.median(sizes))
    if traffic := sum(example.traffic for example in examples):  # these labels are few and dear
        share = max(share, _WANTED_OF_TRAFFIC / traffic if traffic >= FEWEST_OF_TRAFFIC else 0)
    return min(FOLDS, math.ceil(share * FOLDS))
