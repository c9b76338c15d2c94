"""What the examples teach about terms: which to trust, and the values of slots."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from newleaf.data import Example, Term
from newleaf.data.text import MappedText, normalised, plain
from newleaf.model.lexicon import Lexicon, Trust
from newleaf.preparing.characters import folded
from newleaf.preparing.spelling import Speller


def fit_trust(lexicon: Lexicon, examples: Sequence[Example], texts: Sequence[MappedText]) -> Trust:
    """Judge the terms by the marked examples. A list of cities may hold "Nice", which they show is seldom one."""
    if not lexicon.terms:
        return Trust()
    served = {term.slot for term in lexicon.terms if term.slot}
    marked = [(e, text) for e, text in zip(examples, texts, strict=True) if e.slots is not None and e.label is not None]
    marks = Counter(slot.name for example, _ in marked for slot in example.slots or ())
    outermost = Counter(slot.name for example, _ in marked for slot in example.learnable_slots())
    right, wrong = Counter[int](), Counter[int]()
    for example, text in marked:
        spans = [(slot.name, *text.from_given(*example.bounds(slot))) for slot in example.slots or ()]
        for match in lexicon.find(text.text):
            overlapping = [span for span in spans if span[1] < match.end and match.start < span[2]]
            same_span = any(span[1:] == match[:2] for span in overlapping)
            if any(name in match.slots for name, _, _ in overlapping) or (same_span and not match.slots):
                right[match.term] += 1
            elif (same_span and not match.is_typed) or match.other_case or any(marks[name] for name in match.slots):
                wrong[match.term] += 1  # a missing mark counts only if some example marks the slot
            elif overlapping and not match.slots:
                wrong[match.term] += 1
    return Trust(
        [(term, (right[term] + 1) / (right[term] + count + 1)) for term, count in sorted(wrong.items())],
        sorted(name for name in served if 2 * outermost[name] < marks[name]),
        sorted(served - marks.keys()),
    )


def lookup_entries(terms: Iterable[Term], speller: Speller | None) -> dict[str, list[str]]:
    """Each slot's lookup entries, as they would be read in a text.

    Names that are everyday words are left out, or the tagger would learn to tag those words too.
    """
    entries = defaultdict(list)
    for term in sorted(term for term in terms if term.kind == "lookup"):
        if not (speller and term.text[0].isupper() and speller.is_everyday(term.text)):
            entries[term.slot].append(folded(plain(term.text).text))
    return dict(entries)


def slot_values(examples: Iterable[Example]) -> dict[str, dict[str, str]]:
    """For each slot and normalised text, the value that the examples give it most often."""
    votes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for example in examples:
        for slot in example.slots or ():
            if slot.value is not None:
                votes[slot.name, normalised(example.text[slot.start : slot.end])][slot.value] += 1
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for (name, text), counts in votes.items():
        values[name][text] = counts.most_common(1)[0][0]
    return dict(values)
