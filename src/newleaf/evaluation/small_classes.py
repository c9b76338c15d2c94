"""The gate's rule for classes with too few held-out examples to count: whose examples lie nearest to theirs."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from newleaf.evaluation.curves import Pair
from newleaf.evaluation.damage import FEWEST_LOST, Damage
from newleaf.vectors import Vectors

_CLAIMED = 0.3  # the share of a class's new examples that the old release takes for the small class
_COMPARED = 1000  # examples of a class, at most


def outweighed_classes(
    small: Collection[str], arrivals: Sequence[Pair], embeddings: Mapping[str, Vectors]
) -> Iterator[Damage]:
    """The small classes that another class's new examples take over. `arrivals` have the old release's answers."""
    added = Counter(example.label for example, _ in arrivals)
    claims = Counter((answer.best_guess or "", example.label or "") for example, answer in arrivals)
    for (label, taker), count in sorted(claims.items()):
        if label in small and taker not in ("", label) and count >= max(FEWEST_LOST, _CLAIMED * added[taker]):
            examples = embeddings[label][:_COMPARED]
            if 2 * (nearer := _nearer_to_rival(examples, embeddings[taker])) >= len(examples):
                message = (
                    f"{taker!r} takes over {label!r}: {count:,} of its {added[taker]:,} new examples were "
                    f"taken for {label!r}, and it lies nearest to {nearer:,} of that class's {len(examples):,}."
                )
                yield Damage("duplicate", label, taker, message)


def _nearer_to_rival(examples: Vectors, rival: Vectors) -> int:
    """How many examples are nearer to one of the rival's than to any of their own class."""

    def nearest_other(vectors: Vectors) -> Vectors:
        return (vectors @ vectors.T - 2 * np.eye(len(vectors), dtype=np.float32)).max(1)

    # A lone example is measured against how near the rival's examples are to each other.
    threshold = nearest_other(examples) if len(examples) > 1 else np.quantile(nearest_other(rival[:_COMPARED]), 0.25)
    return int(((examples @ rival.T).max(1) > threshold).sum())
