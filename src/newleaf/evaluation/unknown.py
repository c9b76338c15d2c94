"""The gate's rules for the unknown answer: input that fits no class must go on getting it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from newleaf.evaluation.damage import Damage
from newleaf.evaluation.evidence import Evidence, Replayed, Strays
from newleaf.evaluation.trials import Trial, beyond_chance, gained, lost
from newleaf.model import Prediction
from newleaf.model.prediction import CLEARLY_UNKNOWN

_DROP, _STANDING_DROP = 0.18, 0.25  # of the share that is caught: since the live release, and since the reference
# How many times further the strays may fall when a release adds only labelled traffic, which is better evidence.
_TAUGHT_LEEWAY = 2
_FEWEST_INPUTS = 5
_MOST_REJECTED = 0.5  # the share of the classes' own examples that may be answered unknown


@dataclass(frozen=True)
class StraysCaught:
    """The share of the built-in strays that is answered unknown."""

    before: float | None
    after: float
    standing: float  # what later releases are held to


def strays_caught(strays: Strays, *, is_accepted: bool) -> StraysCaught:
    """The shares of the strays that are caught. The standing one is the best since damage was last accepted."""
    before, after = None if strays.before is None else _caught(strays.before), _caught(strays.after)
    return StraysCaught(before, after, after if is_accepted else max(after, strays.standing or before or 0))


def damage(evidence: Evidence) -> Iterator[Damage]:
    yield from _on_strays(evidence.strays, _TAUGHT_LEEWAY if evidence.is_taught else 1)
    names = {"held out": "held-out null-labelled examples", "test": "null-labelled test examples"}
    found = [item for examples in evidence.sets for item in _on_null_examples(names[examples.name], examples.trials)]
    since = f"null-labelled examples of release {evidence.standing.since.get(None)}"
    yield from found or _on_null_examples(since, evidence.standing.trials)
    if not evidence.changes_unknown:
        yield from _on_examples(evidence.sets[0].trials)
    if not evidence.is_self_trained:
        yield from _on_traffic(evidence.traffic, {example.label for example, _ in evidence.arrivals})


def _on_strays(strays: Strays, leeway: float) -> Iterator[Damage]:
    """Damage if far fewer of the built-in strays are caught than by the live release, or than the standing share."""
    if strays.before is None:
        return
    before, after = _caught(strays.before), _caught(strays.after)
    answered = [new for old, new in zip(strays.before, strays.after, strict=True) if old.label is None and new.label]
    if before - after >= leeway * _DROP:
        yield _fall(f"catches {after:.0%} of the built-in strays, where it caught {before:.0%}", answered)
    elif strays.standing and strays.standing - after >= leeway * _STANDING_DROP and answered:
        fall = f"catches {after:.0%} of the built-in strays, and has fallen from {strays.standing:.0%} in small steps"
        yield _fall(fall, answered)


def _on_null_examples(name: str, trials: Sequence[Trial]) -> Iterator[Damage]:
    """Damage if far fewer of the null-labelled examples are caught."""
    trials = [trial for trial in trials if trial.example.label is None]
    worse, better = lost(trials), gained(trials)
    if len(worse) - len(better) >= _DROP * len(trials) and beyond_chance(len(worse), len(better)):
        before = sum(trial.before.label is None for trial in trials)
        fall = f"catches {before - len(worse) + len(better)} of the {len(trials)} {name}, where it caught {before}"
        yield _fall(fall, (trial.after for trial in worse))


def _on_examples(trials: Sequence[Trial]) -> Iterator[Damage]:
    """Damage if the unknown answer comes to take half of the in-scope examples.

    Traffic may set a strict threshold, but wrong labels must not make it turn the classes' own examples away.
    """
    trials = [trial for trial in trials if trial.example.label and not trial.example.traffic]
    before, after = (
        sum(answer.label is None for answer in side) for side in ([t.before for t in trials], [t.after for t in trials])
    )
    if after >= _MOST_REJECTED * len(trials) and after - before >= max(_FEWEST_INPUTS, _STANDING_DROP * len(trials)):
        message = f"The unknown answer takes {after:,} of {len(trials):,} held-out examples, where it took {before:,}."
        yield Damage("unknown", None, None, message)


def _on_traffic(traffic: Sequence[Replayed], taught: set[str | None]) -> Iterator[Damage]:
    """Damage if much of the clearly unknown traffic gets a class.

    That leaves out what goes to a class that was given examples, and what the new release reads differently.
    """
    traffic = [replayed for replayed in traffic if not replayed.is_reread]
    unknown = [r.after for r in traffic if r.before.novelty > CLEARLY_UNKNOWN and r.after.label not in taught - {None}]
    answered = [answer for answer in unknown if answer.label]
    if len(answered) >= max(_FEWEST_INPUTS, _STANDING_DROP * len(unknown)):
        yield _fall(f"lets {len(answered):,} of {len(unknown):,} clearly unknown inputs of the inbox through", answered)


def _fall(what: str, answers: Iterable[Prediction]) -> Damage:
    taker = Counter(answer.label for answer in answers).most_common(1)[0][0]
    return Damage("unknown", None, taker, f"The unknown answer {what}. {taker!r} takes most.")


def _caught(answers: Sequence[Prediction]) -> float:
    return sum(answer.label is None for answer in answers) / len(answers)
