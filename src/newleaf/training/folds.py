"""Which examples are held out from which twin.

Each example has one of five folds. Twin k never sees fold k, so that fold can set thresholds and judge the gate.
"""

import hashlib
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from newleaf.data import Example

FOLDS = 5
NEVER_HELD_OUT = -1
_WANTED_IN_ALL = 2000
_WANTED_PER_CLASS = 15


def assign_folds(examples: Sequence[Example], earlier: Mapping[str, int]) -> list[int]:
    """Fold by a hash of the normalised text or group. `earlier` maps each known text to its fold, which it keeps.

    Examples tied by a text or a group share a fold. Where a new tie joins two folds, every twin has seen a part of
    the whole, so none of it is held out again.
    """
    folds = [0] * len(examples)
    for rows in _tied_rows(examples):
        tied = [examples[row] for row in rows]
        kept = {earlier[example.key] for example in tied if example.key in earlier}
        if kept:
            fold = kept.pop() if len(kept) == 1 else NEVER_HELD_OUT
        else:
            name = min((example.group for example in tied if example.group), default=tied[0].key)
            fold = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % FOLDS
        for row in rows:
            folds[row] = fold
    return folds


def twins_wanted(examples: Sequence[Example]) -> int:
    """One fold is enough to judge a large project. A small one needs more."""
    sizes = Counter(example.label for example in examples if example.label is not None).values()
    share = max(_WANTED_IN_ALL / sum(sizes), _WANTED_PER_CLASS / statistics.median(sizes))
    return min(FOLDS, math.ceil(share * FOLDS))


def _tied_rows(examples: Sequence[Example]) -> list[list[int]]:
    leaders = list(range(len(examples)))

    def leader(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    first_with: dict[tuple[str, str], int] = {}
    for row, example in enumerate(examples):
        for tie in [("text", example.key), *([("group", example.group)] if example.group else [])]:
            leaders[leader(row)] = leader(first_with.setdefault(tie, row))
    tied = defaultdict(list)
    for row in range(len(examples)):
        tied[leader(row)].append(row)
    return list(tied.values())
