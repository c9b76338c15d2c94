"""Fit the slot head: decide which tagger to start from, what it studies, and which classes it will serve."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from functools import partial

from newleaf.data import Example
from newleaf.data.text import normalised
from newleaf.model.features import Features
from newleaf.model.first_tagger import is_of_format_1
from newleaf.model.tagger import SlotHead, value_hash
from newleaf.training.tagger import Aids, Schedule, TaggerTrainer
from newleaf.training.tags import plain_slots, type_of

# In a class that is mostly unmarked, a tagger is trusted after this many marked examples, or this many with no slot.
_ENOUGH_MARKED, _ENOUGH_WITHOUT = 100, 2

_COLD = Schedule(8, 400, 3e-3)
_POLISH = Schedule(3, 400, 1.5e-3)
_NEW_CLASSES = Schedule(5, 100, 2e-3)
_OLD_CLASSES = Schedule(6, 150, 1e-3, hold=4.0)  # gentler, because this tagger takes over answers that were right
_MANY = 25  # new examples, which get the whole schedule
_LENGTH_FOR_ONE, _RATE_FOR_ONE = 0.25, 0.6  # the shares of its length and its rate that a single one gets
_SURE = 0.9  # a slot's probability


def fit_slot_head(
    examples: Sequence[Example],
    features: Features,
    aids: Aids,
    *,
    seed: int,
    start: SlotHead | None = None,
    added: Set[str] | None = None,
    tick: Callable[[float], None] = lambda share: None,
) -> SlotHead | None:
    """Fit the slot head, or return None if no slot is marked.

    Given `start` and the lines of the `added` examples, only the classes that gained marked examples change.
    """
    labels = {row: example.label for row, example in enumerate(examples) if example.label is not None}
    marked = [row for row in labels if examples[row].slots is not None]
    if not any(examples[row].slots for row in marked):
        return None
    trainer = partial(TaggerTrainer, examples, features, marked, aids)
    if start and start.types - {type_of(slot) for row in marked for slot in examples[row].slots or ()}:
        start = None  # or it would go on finding a slot that went with a class
    if start is None or added is None:
        earlier, schedule = (
            (start.taggers[0], _POLISH) if start and not is_of_format_1(start.taggers[0].weights) else (None, _COLD)
        )
        tagger = trainer(earlier).train(marked, [], schedule, seed, tick)
        routes = dict.fromkeys(sorted(set(labels.values())), 0)
        return SlotHead([tagger], routes, _limits(examples), _values(examples))

    changed = {labels[row] for row in marked if examples[row].line in added}
    known = [label for label in labels.values() if label in start.routes]
    main = _busiest([start.routes[label] for label in known], 0)
    routes = {label: start.routes.get(label, main) for label in sorted(set(labels.values()))}
    taggers, gained = list(start.taggers), [row for row in marked if examples[row].line in added]
    if changed and not _has_learnt(start, [examples[row] for row in gained], aids, features.take(gained)):
        base = _busiest([routes[label] for label in known if label in changed], main)
        moving = {label for label in changed if routes[label] != base}
        study = {row for row in marked if examples[row].line in added or labels[row] in moving}
        rest = [row for row in marked if row not in study]
        pools = [[row for row in rest if labels[row] in changed], [row for row in rest if labels[row] not in changed]]
        schedule = _OLD_CLASSES if changed.intersection(known) else _NEW_CLASSES
        if {type_of(slot) for row in study for slot in examples[row].learnable_slots()} - set(taggers[base].types):
            schedule = replace(schedule, rate=_COLD.rate)  # a new slot type starts from nothing
        elif changed.issubset(known):
            schedule = _in_proportion(schedule, len(study))
        if is_of_format_1(taggers[base].weights):  # which cannot be built on
            taggers.append(trainer(None).train(marked, [], _COLD, seed, tick))
        else:
            taggers.append(trainer(taggers[base]).train(sorted(study), pools, schedule, seed, tick))
        routes.update(dict.fromkeys(changed, len(taggers) - 1))
    used = sorted(set(routes.values()))
    unchanged = set(known) - changed
    limits = {label: only for label, only in _limits(examples).items() if label not in unchanged}
    limits |= {label: only for label, only in start.limits.items() if label in unchanged}
    values = {label: only for label, only in _values(examples).items() if label not in unchanged}
    values |= {label: only for label, only in start.values.items() if label in unchanged}
    return SlotHead([taggers[n] for n in used], {label: used.index(n) for label, n in routes.items()}, limits, values)


def _has_learnt(head: SlotHead, examples: Sequence[Example], aids: Aids, features: Features) -> bool:
    """Whether the head needs no training on these examples.

    They must be few and of well-marked classes, and it must already find exactly their slots, with confidence.
    """
    labels = [example.label or "" for example in examples]
    if len(examples) > _MANY or any(label not in head.routes or label in head.limits | head.values for label in labels):
        return False
    return all(
        {(slot.start, slot.end): slot.type for slot in tagging.slots} == plain_slots(example, text)
        and all(slot.probability >= _SURE for slot in tagging.slots)
        and tagging.usual is not None
        and all(slot.type.name in tagging.usual for slot in tagging.slots)
        for example, text, tagging in zip(
            examples, features.texts, head.tag(aids.with_tokens(features), labels), strict=True
        )
    )


def _in_proportion(schedule: Schedule, examples: int) -> Schedule:
    """The schedule, shortened for a few new examples. They are seen as often, but among fewer old ones.

    Dropout and the rate are lowered too. So short a run cannot average out their noise, which would change right
    answers.
    """
    if examples >= _MANY:
        return schedule
    share = (examples - 1) / (_MANY - 1)
    length, rate = (least + share * (1 - least) for least in (_LENGTH_FOR_ONE, _RATE_FOR_ONE))
    steps, replay = round(length * schedule.least_steps), round(length * schedule.replay)
    return replace(schedule, least_steps=steps, replay=replay, rate=rate * schedule.rate, dropout=share)


def bare_classes(examples: Sequence[Example]) -> list[str]:
    """The classes with an example that is nothing but a slot's value, as an answer to "What is your name?" is."""
    return sorted(
        {e.label for e in examples for s in e.slots or () if e.label and s.end - s.start >= len(e.text.strip(" .!"))}
    )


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
    """Each class's examples, without unmarked traffic if it has others, so that teaching does not cost it its slots."""
    by_label = defaultdict(list)
    for example in examples:
        if example.label is not None:
            by_label[example.label].append(example)
    others = {label: [e for e in rows if not e.traffic or e.slots is not None] for label, rows in by_label.items()}
    return sorted((label, others[label] or rows) for label, rows in by_label.items())


def _busiest(taggers: list[int], default: int) -> int:
    """The commonest of these taggers' numbers, or `default` if there are none."""
    return Counter(taggers).most_common(1)[0][0] if taggers else default
