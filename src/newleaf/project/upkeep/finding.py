"""Find what an erase names in a project: what provably holds the words, and what only might."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection
from typing import Literal

import regex

from newleaf.data import Input, Term
from newleaf.data.image import SUFFIXES
from newleaf.data.inputs import DOCUMENT_SUFFIX, Given, checked_input, is_empty, key_of, name_of, path_of, text_of
from newleaf.data.masking import Masker
from newleaf.data.masking.traces import Phrase, Trace, masks_in
from newleaf.data.text import UNSPACED, excerpt, normalised
from newleaf.errors import NewleafError
from newleaf.store import erasing
from newleaf.store import examples as example_store

Kind = Literal["example", "inbox", "term", "class"]
Reason = Literal["named", "words", "confirmed", "part", "masked", "mask"]
_REASONS: dict[Trace, Reason] = {Trace.WORDS: "words", Trace.INSIDE: "part", Trace.MASKED: "masked", Trace.MASK: "mask"}
_NAME_WORD = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+", regex.V1)
_SHORTEST = 3  # characters; fewer would be in nearly every text
_SHORT_NAME = regex.compile(rf"[{UNSPACED}]{{2}}")  # a whole name, in Chinese


@dataclass(frozen=True)
class Found:
    """An input, a term or a class's name that an erase takes, or might."""

    id: str
    kind: Kind
    text: str  # or a path
    reason: Reason


class Query:
    """What an erase was asked to take. Its `in_` methods say how much of that a text or a name shows."""

    def __init__(self, given: Iterable[Given], containing: bool, confirmed: Collection[str], masker: Masker) -> None:
        named = [meaning for item in given for meaning in _meanings(item) if not is_empty(meaning)]
        self.containing, self.confirmed = containing, set(confirmed)
        self.keys, self.paths = set(map(key_of, named)), {item for item in named if isinstance(item, str)}
        self.phrases = [Phrase(text, masker) for text in self.paths]
        self._as_names = [Phrase(name, masker) for text in self.paths if (name := " ".join(name_words(text)))]
        too_short = any(len(phrase.text) < _SHORTEST and not _SHORT_NAME.match(phrase.text) for phrase in self.phrases)
        if not (named or confirmed) or (containing and too_short):
            raise NewleafError(f"Name what to erase. With --containing, it needs {_SHORTEST} characters or more.")

    def names(self, given: Input) -> bool:
        """Whether this input is one that was named, by its content or its path."""
        return key_of(given) in self.keys or path_of(given) in self.paths

    def in_text(self, text: str) -> Trace:
        """The trace in an input's text, which may be masked.

        Without `containing`, a masked text counts only if the whole of it may be one that was named.
        """
        if not (masks := masks_in(text := normalised(text))):
            return self.in_details(text)
        trace = max((phrase.within(text, masks) for phrase in self.phrases), default=Trace.NONE)
        if self.containing or trace >= Trace.INSIDE:
            return trace
        return Trace.MASKED if any(phrase.may_be(text) for phrase in self.phrases) else Trace.NONE

    def in_details(self, *details: str | None) -> Trace:
        """The strongest trace in paths, groups, values or terms, which are never masked."""
        texts = map(normalised, filter(None, details))
        return max((phrase.within(text) for text in texts for phrase in self.phrases), default=Trace.NONE)

    def in_name(self, name: str) -> Trace:
        words = " ".join(name_words(name))
        trace = max([self.in_details(name), *(phrase.literally_in(words) for phrase in self._as_names)])
        return trace if self.containing or trace == Trace.WORDS else Trace.NONE


@dataclass
class Findings:
    query: Query
    going: list[Found] = field(default_factory=list)
    staying: list[Found] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)  # of the inputs that go
    terms: set[Term] = field(default_factory=set)  # that go
    classes: list[str] = field(default_factory=list)  # whose names go
    lost_words: set[str] = field(default_factory=set)  # that no input holds afterwards

    def takes(self, given: Input) -> bool:
        """Whether any copy of this input goes, such as a gate's quotation of one that the project no longer holds."""
        if key_of(given) in self.keys or self.query.names(given):
            return True
        return self.query.containing and self.query.in_text(name_of(given)) == Trace.WORDS

    def is_drawn_from(self, name: str) -> bool:
        """Whether a name or a keyword may have been made of the words, or of an input that goes."""
        return bool(self.query.in_name(name)) or not self.lost_words.isdisjoint(name_words(name))

    def decide(self, kind: Kind, key: object, text: str, trace: Trace, *, named: bool, spare: bool = False) -> bool:
        """Note a thing as going or staying, and return whether it goes. One to `spare` needs a confirmation."""
        if not (named or trace or self.query.confirmed):
            return False
        identity = hashlib.sha256(ascii(key).encode()).hexdigest()[:10]
        if named or (trace == Trace.WORDS and self.query.containing and not spare):
            self.going.append(Found(identity, kind, text, "named" if named else "words"))
        elif identity in self.query.confirmed:
            self.going.append(Found(identity, kind, text, "confirmed"))
        else:
            self.staying += [Found(identity, kind, text, _REASONS[trace])] if trace else []
            return False
        return True


def find(db: Connection, query: Query, terms: Iterable[Term]) -> Findings:
    findings = Findings(query)
    _find_inputs(db, findings)
    for term in sorted(term for term in terms if term.kind != "type"):  # a type holds nobody's words
        words = [term.text, term.value, term.text.replace("\\", "") if term.kind == "regex" else None]
        named = any(map(query.names, filter(None, words)))
        if findings.decide("term", term, term.text, query.in_details(*words), named=named):
            findings.terms.add(term)
    # Programs depend on the names that people gave to live classes.
    in_use = {entry.example.label for entry in example_store.of_live(db) if entry.example.reviewed}
    for label in sorted(erasing.class_names(db)):
        trace = query.in_name(label)
        if not trace and not findings.lost_words.isdisjoint(name_words(label)):
            trace = Trace.INSIDE
        if findings.decide("class", ["class", label], label, trace, named=False, spare=label in in_use):
            findings.classes.append(label)
    if unknown_ids := query.confirmed - {found.id for found in findings.going}:
        raise NewleafError(f"Nothing in the project has the id {excerpt(min(unknown_ids))}. It may be erased already.")
    return findings


def _find_inputs(db: Connection, findings: Findings) -> None:
    """Add the examples and the inbox's inputs to the findings.

    An input goes whole, under every path and in every spelling, even if only its group or a slot's value holds the
    words.
    """
    query, copies, details = findings.query, defaultdict(list), dict[str, list[str | None]]()
    for given in erasing.stored_inputs(db):
        copies[key_of(given)].append(given)
    for example in example_store.every(db):
        slots = example.slots or example.suggested_slots
        details.setdefault(example.key, []).extend([example.group, *(d for s in slots for d in (s.value, s.group))])
    lost = {word for phrase in query.phrases for word in name_words(phrase.text)}
    kept: list[str] = []
    for key, alike in copies.items():
        trace = max(query.in_text(text_of(alike[0])), query.in_details(*map(path_of, alike), *details.get(key, ())))
        kind: Kind = "example" if key in details else "inbox"
        if findings.decide(kind, key, name_of(alike[0]), trace, named=any(map(query.names, alike))):
            findings.keys.add(key)
            lost.update(name_words(text_of(alike[0])))
        else:
            kept += {text_of(alike[0]), *map(name_of, alike)}
    findings.lost_words = {word for word in lost if len(word) >= _SHORTEST}.difference(*map(name_words, kept))


def name_words(text: str) -> list[str]:
    """The words of a text, as they would stand in a suggested name."""
    return _NAME_WORD.findall(text.casefold().replace("'", "").replace("’", ""))


def _meanings(given: Given) -> list[Input]:
    """The inputs that an argument may mean: a text or a file's path, and that file's content if it is still there."""
    if not isinstance(given, str | Path):
        return [checked_input(given)]
    is_file = str(given).lower().endswith((DOCUMENT_SUFFIX, *SUFFIXES)) and os.path.isfile(given)  # noqa: PTH113
    return [given if isinstance(given, str) else str(given), *([checked_input(Path(given))] if is_file else [])]
