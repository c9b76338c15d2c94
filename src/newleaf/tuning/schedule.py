"""Local-to-global learning: what each stage sees of the classes, how fast it learns, and when it ends."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from newleaf.data import Example
from newleaf.errors import NewleafError
from newleaf.tuning.options import Tuning

_WARM_UP = 0.1  # of a stage
_CONSTANT_MULTIPLIER = 0.1


@dataclass(frozen=True)
class Stage:
    classes: frozenset[str]  # those reached so far
    slot_names: frozenset[str]  # that their examples use
    other_class: str | None  # the placeholder for later classes; None if they are absent
    other_slot: str | None  # and for later slots; None if slots are left as they are
    share: float  # of the examples, in the classes reached

    def view(self, examples: Iterable[Example]) -> list[Example]:
        """The examples as this stage learns from them, or is scored on them."""
        return [self._masked(example) for example in examples if self.other_class or self._reached(example)]

    def _reached(self, example: Example) -> bool:
        return example.label is None or example.label in self.classes

    def _masked(self, example: Example) -> Example:
        if self._reached(example):
            return example
        slots = example.slots
        if slots and self.other_slot:
            slots = tuple(s if s.name in self.slot_names else replace(s, name=self.other_slot) for s in slots)
        return replace(example, label=self.other_class, slots=slots)


@dataclass(frozen=True)
class Epoch:
    steps: int
    seconds: float  # of CPU time
    error: float | None  # on the examples that decide when to stop, if there are any
    loss: float | None


def plan_stages(examples: Sequence[Example], tuning: Tuning, seed: int) -> list[Stage]:
    sizes = Counter(example.label for example in examples if example.label is not None)
    other_class = None if tuning.mask == "absent" else _unused("OtherIntent", sizes)
    other_slot = _unused("OtherSlot", _slot_names(examples)) if tuning.mask == "slots" else None
    stages = []
    classes: frozenset[str] = frozenset()
    for group in group_classes(sizes, tuning, seed):
        classes = classes.union(group)
        reached = [example for example in examples if example.label in classes]
        stages.append(Stage(classes, _slot_names(reached), other_class, other_slot, len(reached) / sizes.total()))
    return stages


def group_classes(sizes: Counter[str], tuning: Tuning, seed: int) -> list[list[str]]:
    """Disjoint groups of nearly equal count. The gradual order has the same groups, with the least data first."""
    if tuning.stages > len(sizes):
        raise NewleafError(f"{tuning.stages} stages need as many classes, and there are {len(sizes)} to tune on.")
    shuffled = random.Random(seed).sample(sorted(sizes), len(sizes))
    groups = [shuffled[number :: tuning.stages] for number in range(tuning.stages)]
    return sorted(groups, key=lambda group: sum(map(sizes.__getitem__, group))) if tuning.order == "gradual" else groups


def rate_multiplier(tuning: Tuning, stage: int, done: float) -> float:
    """The factor on the learning rate when a stage has `done` this share of its epochs. Stages count from 0."""
    if stage and tuning.rate == "constant":
        return _CONSTANT_MULTIPLIER
    return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


def is_best(history: Sequence[Epoch]) -> bool:
    """Whether the last epoch set a new low in error or in loss. On few examples, error alone ties or wavers."""
    *before, last = ((epoch.error, epoch.loss) for epoch in history)
    return any(now is None or all(now < (then[kind] or 0) for then in before) for kind, now in enumerate(last))


def has_ended(history: Sequence[Epoch], epochs: int, patience: int) -> bool:
    best = max((count for count in range(1, len(history) + 1) if is_best(history[:count])), default=0)
    return len(history) >= min(epochs, best + patience)


def _slot_names(examples: Iterable[Example]) -> frozenset[str]:
    return frozenset(slot.name for example in examples for slot in example.slots or ())


def _unused(name: str, taken: Collection[str]) -> str:
    """The name, with underscores added until it is not taken."""
    while name in taken:
        name += "_"
    return name
