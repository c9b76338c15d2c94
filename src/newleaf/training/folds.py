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
IN_NO_TWIN = -1
NEVER_TUNED_ON = 0  # every release has this fold's twin, so it can always judge a tuned encoder
_WANTED_IN_ALL = 2000
_WANTED_PER_CLASS = 15


def assign_folds(examples: Sequence[Example], earlier: Mapping[str, int]) -> list[int]:
    """Fold by a hash of the normalised text, or of its group. `earlier` maps each known text to its fold.

    A text keeps its fold unless a new group ties it to texts of another. A text that several groups share would
    chain them all into one fold, so no twin trains on it or is judged by it.
    """
    groups, tied = defaultdict(set), defaultdict(list)
    for example in examples:
        if example.group:
            groups[example.key].add(example.group)
    for key, own in groups.items():
        if len(own) == 1:
            tied[min(own)].append(key)
    folds = dict.fromkeys(groups, IN_NO_TWIN)
    for name, keys in tied.items():
        kept = {earlier.get(key, IN_NO_TWIN) for key in keys} - {IN_NO_TWIN}
        folds.update(dict.fromkeys(keys, kept.pop() if len(kept) == 1 else _hashed(name)))
    for key in {example.key for example in examples} - folds.keys():
        fold = earlier.get(key, IN_NO_TWIN)
        folds[key] = _hashed(key) if fold == IN_NO_TWIN else fold
    return [folds[example.key] for example in examples]


def _hashed(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % FOLDS


def twins_wanted(examples: Sequence[Example]) -> int:
    """One fold is enough to judge a large project. A small one needs more."""
    sizes = Counter(example.label for example in examples if example.label is not None).values()
    share = max(_WANTED_IN_ALL / sum(sizes), _WANTED_PER_CLASS / statistics.median(sizes))
    return min(FOLDS, math.ceil(share * FOLDS))
