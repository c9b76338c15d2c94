"""The gate: put the evidence on a new release to every rule, and give a verdict."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from newleaf.evaluation import damage, relabelling, replay, small_classes, unknown
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.damage import Damage
from newleaf.evaluation.evidence import Evidence, ExampleSet
from newleaf.evaluation.gate_report import GateReport, Verdict, comparison
from newleaf.evaluation.trials import CHANCE, Trial, guess_is_right

FEWEST_TO_JUDGE = 5  # examples of a class; with fewer it is reported as untested
UNKNOWN = "unknown"  # what --allow calls the unknown answer
_SMALL_CLASS = 16  # examples. A larger class holds its ground against a large neighbour, however near that lies
_STANDING_CHANCE = 0.01  # stricter, since every release puts the same reference to the test again
_TEST_SET = "Test set: "
_MOST_TO_ALLOW = 5  # names that a refusal may advise


def judge(evidence: Evidence, allow: Collection[str], force: bool) -> GateReport:
    counted, excused = _findings(evidence, allow)
    has_baseline = counted or excused or any(_in_scope(examples.trials) for examples in evidence.sets)
    verdict: Verdict = ("forced" if force else "refused") if counted else "passed" if has_baseline else "no baseline"
    tested = {label for examples in evidence.sets for label in _tested(examples, evidence.old_classes)}
    return GateReport(
        verdict=verdict,
        damage=counted,
        excused=excused,
        untested=sorted(set(evidence.classes) - tested - {item.label for item in counted + excused}),
        comparisons=[comparison(examples, evidence.old_classes) for examples in evidence.sets if examples.answers],
        strays=unknown.strays_caught(
            evidence.strays, is_accepted=bool(counted) or UNKNOWN in allow or evidence.is_taught
        ),
        traffic=replay.summary(evidence.traffic),
        on_traffic=evidence.on_traffic,
        remedy=_remedy(evidence, allow, counted) if verdict == "refused" else None,
    )


def _findings(evidence: Evidence, allow: Collection[str]) -> tuple[list[Damage], list[Damage]]:
    """The damage that counts, and that which is allowed."""
    found = [*evidence.vanished, *_first_of_each(_class_damage(evidence, allow)), *unknown.damage(evidence)]
    counted = [item for item in found if _name(item) not in allow]
    # With no held-out example, as with names alone, the old release's confidence means nothing.
    unvouched = _unvouched(evidence) if any(examples.trials for examples in evidence.sets) else []
    counted += [*_overall_damage(evidence, allow), *replay.captures(evidence.traffic, unvouched, allow)]
    return _relabelling(evidence, allow, counted) + counted, [item for item in found if _name(item) in allow]


def _class_damage(evidence: Evidence, allow: Collection[str]) -> Iterator[Damage]:
    """What all the rules for single classes find, on each set of examples and against the standing reference."""
    gone = {item.label for item in evidence.vanished if item.kind == "vanished"}
    yield from (
        item for item in relabelling.relabelled_classes(evidence.relabelled, evidence.sizes) if item.label not in gone
    )
    suspicion = _suspicion(evidence)
    for examples in evidence.sets:
        trials = _judging(evidence, examples.judging, allow)
        newcomers = [(e, answer) for e, answer in examples.answers if e.label and e.label not in evidence.old_classes]
        found = [*damage.class_damage(trials, suspicion), *damage.duplicate_classes(trials, newcomers)]
        yield from _prefixed(found, _prefix(examples))
    judged = Counter(trial.example.label for trial in evidence.sets[0].trials)
    small = {
        label
        for label in evidence.old_classes - gone
        if evidence.sizes[label] < _SMALL_CLASS or judged[label] < FEWEST_TO_JUDGE
    }
    yield from small_classes.outweighed_classes(small, _unvouched(evidence), evidence.embeddings)
    for item in damage.class_damage(_judging(evidence, evidence.standing.trials, allow), suspicion):
        yield from _prefixed([item], f"Since release {evidence.standing.since[item.label]}: ")


def _suspicion(evidence: Evidence) -> damage.Suspicion:
    old_labels = {*evidence.old_classes, None}
    claims = {(answer.label, e.label) for e, answer in evidence.arrivals if not e.traffic and e.label in old_labels}
    return damage.Suspicion(
        touched={*evidence.dropped, *(a.best_guess for e, a in evidence.arrivals if a.best_guess != e.label)},
        contested={(old, new) for old, new in claims | {move[:2] for move in evidence.relabelled} if old != new},
        taught=evidence.taught,
    )


def _unvouched(evidence: Evidence) -> list[Pair]:
    """The arrivals, less the labelled traffic of old classes, which is meant to take what others wrongly had."""
    return [(e, answer) for e, answer in evidence.arrivals if not (e.traffic and e.label in evidence.old_classes)]


def _overall_damage(evidence: Evidence, allow: Collection[str]) -> list[Damage]:
    """A fall in overall scores since the live release, or else since the standing reference.

    The allowed classes' examples are left out.
    """

    def damage_in(trials: Sequence[Trial], chance: float = CHANCE) -> Iterator[Damage]:
        judging = [trial for trial in _judging(evidence, trials, allow) if trial.example.label not in allow]
        return damage.overall_damage(judging, chance)

    recent = [item for examples in evidence.sets for item in _prefixed(damage_in(examples.judging), _prefix(examples))]
    since = min(evidence.standing.since.values(), default=0)
    return recent or _prefixed(damage_in(evidence.standing.unceded, _STANDING_CHANCE), f"Since release {since}: ")


def _judging(evidence: Evidence, trials: Sequence[Trial], allow: Collection[str]) -> list[Trial]:
    """The in-scope trials that count.

    A person who asks for another threshold, and allows unknown, accepts that it rejects some right guesses.
    """
    if not (evidence.changes_unknown and UNKNOWN in allow):
        return _in_scope(trials)
    return [t for t in _in_scope(trials) if t.after.label is not None or not guess_is_right(t.example, t.after)]


def _remedy(evidence: Evidence, allow: Collection[str], counted: Sequence[Damage]) -> list[str] | None:
    """The names that --allow needs for the release to pass, or None if a few are not enough.

    Allowing one class may leave another as the worst hurt, so the names are tried until the release passes.
    """
    names = list(allow)
    if evidence.changes_unknown and UNKNOWN not in names:
        names.append(UNKNOWN)
        counted, _ = _findings(evidence, names)
    while counted:
        more = [name for name in dict.fromkeys(map(_name, counted)) if name not in names]
        if not more or len(names := names + more) > len(allow) + _MOST_TO_ALLOW:
            return None
        counted, _ = _findings(evidence, names)
    return names


def _relabelling(evidence: Evidence, allow: Collection[str], others: Sequence[Damage]) -> list[Damage]:
    """A finding on how many labels changed, if that is damage in itself or may explain the `others`."""
    moves = [move for move in evidence.relabelled if (move.old or UNKNOWN) not in allow]
    is_already_said = len({move.old for move in moves}) == 1 and any(
        item.kind in ("relabelled", "vanished") for item in others
    )
    explains = others and len(moves) >= damage.FEWEST_LOST
    if not is_already_said and (explains or relabelling.is_widespread(moves, len(evidence.sets[0].trials))):
        return [relabelling.overall(moves, evidence.sizes.total())]
    return []


def _first_of_each(found: Iterable[Damage]) -> list[Damage]:
    """Drop repeated findings on a class, since several rules may see the same loss.

    A finding on its slots, and one from the test set, are kept apart.
    """
    first: dict[object, Damage] = {}
    for item in found:
        first.setdefault((item.label, item.kind == "class slots", item.message.startswith(_TEST_SET)), item)
    return list(first.values())


def _tested(examples: ExampleSet, old_classes: Collection[str]) -> set[str | None]:
    """The classes that have enough examples in this set to be judged."""
    sizes = Counter(trial.example.label for trial in examples.trials)
    sizes.update(example.label for example, _ in examples.answers if example.label not in old_classes)
    return {label for label, size in sizes.items() if size >= FEWEST_TO_JUDGE}


def _in_scope(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.example.label is not None]


def _name(item: Damage) -> str:
    """The name by which --allow excuses this damage."""
    return item.label or UNKNOWN


def _prefix(examples: ExampleSet) -> str:
    return _TEST_SET if examples.name == "test" else ""


def _prefixed(found: Iterable[Damage], prefix: str) -> list[Damage]:
    return [replace(item, message=prefix + item.message) for item in found]
