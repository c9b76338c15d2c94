"""A trial is one example answered by two releases. The gate's rules count them."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from newleaf.data import Example
from newleaf.evaluation.metrics import Answer, span_errors
from newleaf.model import Prediction

CHANCE = 0.05  # how often noise may pass for damage


@dataclass(frozen=True, slots=True)
class Trial:
    example: Example
    before: Answer
    after: Prediction


Check = Callable[[Example, Answer], bool]


def label_is_right(example: Example, answer: Answer) -> bool:
    return answer.label == example.label


def guess_is_right(example: Example, answer: Answer) -> bool:
    return answer.best_guess == example.label


def slots_are_right(example: Example, answer: Answer) -> bool:
    return example.slots is not None and not span_errors(example, answer)


def has_slots(trial: Trial) -> bool:
    """Whether the example marks a slot, or either release finds one."""
    return bool(trial.example.slots or trial.before.slots or trial.after.slots)


def by_class(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    classes = defaultdict(list)
    for trial in trials:
        classes[trial.example.label or ""].append(trial)
    return dict(sorted(classes.items()))


def lost(trials: Sequence[Trial], check: Check = label_is_right) -> list[Trial]:
    return [t for t in trials if check(t.example, t.before) and not check(t.example, t.after)]


def gained(trials: Sequence[Trial], check: Check = label_is_right) -> list[Trial]:
    return [t for t in trials if not check(t.example, t.before) and check(t.example, t.after)]


def beyond_chance(worse: int, better: int, chance: float = CHANCE) -> bool:
    """McNemar's exact test, one-sided."""
    return worse > better and at_least(worse, worse + better, 0.5) < chance


def at_least(hits: int, tries: int, chance: float) -> float:
    """The probability of `hits` or more successes in `tries`, each of which has this chance.

    SciPy's binomial distribution takes longer to import than the gate takes to judge.
    """

    def exactly(count: int) -> float:
        ways = math.lgamma(tries + 1) - math.lgamma(count + 1) - math.lgamma(tries - count + 1)
        return math.exp(ways + count * math.log(chance) + (tries - count) * math.log1p(-chance))

    return sum(map(exactly, range(hits, tries + 1)))
