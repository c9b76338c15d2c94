"""Fit the stage that prepares texts: choose its steps for these examples, and learn its templates and its words."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from newleaf.data import Example, Input, Slot, Term
from newleaf.data.inputs import key_of
from newleaf.data.text import MappedText, excerpt, listing, plain, single_spaced
from newleaf.preparing import AS_TYPED, Preparer
from newleaf.preparing.characters import folded
from newleaf.preparing.preparer import STEPS, TITLE, Step
from newleaf.preparing.signatures import is_greeting
from newleaf.preparing.templates import Templates
from newleaf.training.speller import extended_speller, fit_speller
from newleaf.training.templates import Classify, learn_templates

_TITLED = 0.6  # the share of examples with a title that makes a project one of tickets
_LEAST_LEFT = 1 / 3  # of a typical example without its logs. With less, the logs are what the project sorts.
_MOST_LOST = 0.02  # the share of a slot's marks that a step may damage
_SAMPLE, _QUOTED = 200, 5  # examples that are checked for logs; templates that a note quotes


def fit_preparer(
    examples: Sequence[Example],
    terms: Sequence[Term],
    traffic: Iterable[Input],
    earlier: Preparer = AS_TYPED,
    classify: Classify | None = None,
    notes: list[str] | None = None,
    added: Sequence[Example] | None = None,
) -> Preparer:
    """Choose the steps, and learn the templates and the speller.

    `earlier` is the preparer of the release that this one grows from, and `classify` gives the live release's labels.
    Given the `added` examples, `earlier` was fitted on just the others, so only the added ones are counted.
    """
    if not examples[0].text:
        return AS_TYPED
    reader = cache(_reader)  # most projects have no templates, so one reading serves twice
    preparer = Preparer(_steps_for(examples, terms), earlier.templates)
    preparer, wording = with_templates(preparer, examples, traffic, classify, reader)
    preparer = _sparing_slots(preparer, examples)
    if wording and preparer.templates.learnt and notes is not None:
        notes.append(f"The release looks past wording that unlike inputs share: {wording}.")
    read = reader(preparer)
    if added is not None and earlier.speller and preparer.reads_like(earlier):
        new_texts = [single_spaced(read(example.text)).text for example in added]
        if speller := extended_speller(earlier.speller, new_texts):
            return replace(preparer, speller=speller)
    texts = [single_spaced(read(example.text)).text for example in examples]
    words = [
        folded(text)
        for term in terms
        if term.kind in ("lookup", "synonym")
        for text in (plain(term.text).text, term.value)
    ]
    if any(term.kind == "type" for term in terms):
        from newleaf.values import VOCABULARY

        words += VOCABULARY
    return replace(preparer, speller=fit_speller(texts, words, earlier.speller))


def untrained_preparer(traffic: Sequence[Example]) -> Preparer:
    """The preparer for a project with no release. It has no speller, since there are no examples to learn from."""
    return Preparer(_steps_for(traffic, [])) if traffic[0].text else AS_TYPED


def _reader(preparer: Preparer) -> Callable[[str], MappedText]:
    """A cached function that gives the message in a text."""
    return cache(lambda text: preparer.message(text)[0])


def with_templates(
    preparer: Preparer,
    examples: Sequence[Example],
    traffic: Iterable[Input],
    classify: Classify | None,
    reader: Callable[[Preparer], Callable[[str], MappedText]] = _reader,
) -> tuple[Preparer, str]:
    """The preparer with the templates that these texts show, and a quotation of the new ones."""
    if "templates" not in preparer.steps:
        return preparer, ""
    bare, keys = replace(preparer, templates=Templates()), {example.key for example in examples}
    unlabelled = sorted({key_of(given): given for given in traffic if isinstance(given, str)}.items())
    texts = [*(example.text for example in examples), *(text for key, text in unlabelled if key not in keys)]
    read, labels = reader(bare), [example.label for example in examples]
    learnt = learn_templates(
        lambda row: read(texts[row]).text, labels, len(texts) - len(labels), preparer.templates, classify
    )
    new = listing([excerpt(" ".join(wording.words)) for wording in learnt.values() if wording], _QUOTED)
    return replace(preparer, templates=Templates(frozenset(learnt))), new


def _steps_for(examples: Sequence[Example], terms: Sequence[Term]) -> frozenset[Step]:
    """The steps that suit these examples: all but those that would remove what the project needs."""
    has_slots, unfit = any(example.slots for example in examples), set[Step]()
    titles = [title[0] for example in examples if (title := TITLE.match(example.text))]
    if has_slots or sum(not is_greeting(title) and title[-1] not in ".," for title in titles) < _TITLED * len(examples):
        unfit.add("titles")  # a tagger needs a state for every word
    sample = [example.text for example in examples[:: 1 + len(examples) // _SAMPLE]]
    whole, cut = Preparer(frozenset(["markup"])), Preparer(frozenset(["markup", "logs"]))
    left = statistics.median(len(cut.prepare(text).text) / len(whole.prepare(text).text) for text in sample)
    if has_slots or any(term.slot for term in terms):
        unfit |= {"logs", "references"}
    if left < _LEAST_LEFT:
        unfit.add("logs")
    return STEPS - unfit


def _sparing_slots(preparer: Preparer, examples: Sequence[Example]) -> Preparer:
    """The preparer without any step that damages marked slots, as cutting a signature does to a phone number."""
    marks = Counter(slot.name for example in examples for slot in example.slots or ())
    hurt = [example for example in examples if example.slots and _lost(preparer, example)]
    for step in sorted(preparer.steps) if hurt else ():
        alone = replace(preparer, steps=frozenset([step, "markup"]) & preparer.steps)
        lost = Counter(name for example in hurt for name in _lost(alone, example))
        if any(count > _MOST_LOST * marks[name] for name, count in lost.items()):
            preparer = replace(preparer, steps=preparer.steps - {step})
    return preparer if "templates" in preparer.steps else replace(preparer, templates=Templates())


def _lost(preparer: Preparer, example: Example) -> list[str]:
    """The names of the example's slots whose text the preparer removes or changes."""

    def read(text: MappedText, slot: Slot) -> str:
        return folded(text.text[slice(*text.from_given(*example.bounds(slot)))])

    prepared, typed = preparer.prepare(example.text), plain(example.text)
    if prepared.text == typed.text:
        return []
    shown = Preparer(preparer.steps & {"markup"}).prepare(example.text)
    return [s.name for s in example.slots or () if not read(prepared, s) or read(prepared, s) != read(shown, s)]
