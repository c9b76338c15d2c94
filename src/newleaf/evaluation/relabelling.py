"""The gate's rules for old examples that have changed label, whatever the heads then make of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from newleaf.evaluation.damage import CLASS_DROP, FEWEST_LOST, Damage, mostly

_OVERALL_SHARE, _FEWEST_OVERALL = 0.1, 6  # of the held-out examples, for relabelling to be widespread


class Relabelled(NamedTuple):
    """An old example's change of label."""

    old: str | None
    new: str | None
    guess: str | None  # of the old held-out heads; None if the example was not held out

    @property
    def is_borne_out(self) -> bool:
        """Whether the old heads guessed the new label."""
        return self.guess is not None and self.guess == self.new

    @property
    def is_contradicted(self) -> bool:
        """Whether the old heads guessed the old label."""
        return self.guess is not None and self.guess == self.old


def relabelled_classes(moves: Sequence[Relabelled], sizes: Counter[str | None]) -> Iterator[Damage]:
    """The classes of which a third has changed label, unless the held-out heads mostly agree with the changes."""
    by_class = defaultdict(list)
    for move in moves:
        by_class[move.old].append(move)
    for label in sorted(filter(None, by_class)):
        moved, size = by_class[label], sizes[label]
        mended, contradicted = sum(m.is_borne_out for m in moved), sum(m.is_contradicted for m in moved)
        if mended <= contradicted and len(moved) - mended >= max(2, min(FEWEST_LOST, size), CLASS_DROP * size):
            taker = Counter(move.new for move in moved).most_common(1)[0][0]
            message = f"{len(moved):,} of the {size:,} examples of {label!r} changed label, {mostly(taker)}."
            yield Damage("relabelled", label, taker, message)


def is_widespread(moves: Sequence[Relabelled], held_out: int) -> bool:
    """Whether a tenth of the held-out examples have left a label that the other examples bear out."""
    return sum(move.is_contradicted for move in moves) >= max(_FEWEST_OVERALL, _OVERALL_SHARE * held_out)


def overall(moves: Sequence[Relabelled], total: int) -> Damage:
    (old, new), _ = Counter((move.old, move.new) for move in moves).most_common(1)[0]
    return Damage("relabelled", old, new, f"{len(moves):,} of the {total:,} old examples changed label.")
