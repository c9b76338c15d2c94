"""Slots that lookups, regexes and types find, and the values that synonyms give."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import regex

from newleaf.data import Term
from newleaf.data.locales import Locale
from newleaf.data.matching import spans_in_time
from newleaf.data.text import UNSPACED, normalised
from newleaf.preparing.characters import folded

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_TOKEN = regex.compile(rf"[{_LETTER}\p{{N}}]+|\X(?<! )", regex.V1)
# Matches anywhere but inside a word or a number.
_EDGE = rf"(?!(?<=[\p{{L}}\p{{M}}])(?![{UNSPACED}])(?<![{UNSPACED}])[\p{{L}}\p{{M}}]|(?<=\d)\d)"
_END = ""  # the key at which a trie holds a finished entry; no token is empty
_Trie = dict[str, Any]
LEAST_TRUST = 0.5  # a term's matches count only if its precision is above this


class Match(NamedTuple):
    start: int  # in the plain text
    end: int
    term: int  # a hash, so that the heads hold no text
    slots: Sequence[str]  # several may share a list, as a departure and a destination do; a synonym has none
    other_case: bool = False  # a regex matched only by ignoring case, which has its own precision
    is_typed: bool = False


@dataclass(frozen=True)
class Trust:
    """What the marked examples say of the terms."""

    doubted: list[tuple[int, float]] = field(default_factory=list)  # each term that they contradict, and its precision
    inner: list[str] = field(default_factory=list)  # slots that are mostly marked inside longer ones
    unmarked: list[str] = field(default_factory=list)  # slots that only terms find

    @cached_property
    def _precisions(self) -> dict[int, float]:
        return dict(self.doubted)

    def of(self, match: Match) -> float:
        """The precision of a match's term, which is 1 unless the examples contradict it."""
        return self._precisions.get(match.term, 1.0)


@dataclass(frozen=True)
class Lexicon:
    terms: Sequence[Term]
    values: Mapping[str, Mapping[str, str]]  # slot -> normalised text -> the value that examples gave it
    folds: bool = False  # whether the preparer unifies quotes and character widths, so that terms must too
    locale: str = ""  # of typed slots, such as "de" or "en_GB"
    timezone: str = ""  # that they are resolved in, unless a call gives one

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Lexicon":
        terms = [Term(*term) for term in record["terms"]]
        return cls(terms, record["values"], record["folds"], record["locale"], record["timezone"])

    def to_record(self) -> dict[str, Any]:
        terms = [[term.kind, term.text, term.slot, term.value] for term in self.terms]
        return {
            "terms": terms,
            "values": self.values,
            "folds": self.folds,
            "locale": self.locale,
            "timezone": self.timezone,
        }

    @cached_property
    def types(self) -> dict[str, str]:
        """The type of each slot that has one."""
        return {term.slot: term.text for term in self.terms if term.kind == "type"}

    @cached_property
    def alongside(self) -> set[str]:
        """The typed slots that are found alongside the others, as `model.alongside` describes."""
        return {term.slot for term in self.terms if term.kind == "type" and term.value}

    def value(self, slot: str, text: str) -> str | None:
        """The value that the examples or a synonym give this text, if any."""
        key = text.casefold()
        return self._value_by_text.get((slot, key)) or self._value_by_text.get(("", key))

    def entry(self, slot: str, text: str) -> str | None:
        """This text as the slot's lookup spells it, or None if the lookup lacks it."""
        return self._entries.get((slot, text.casefold()))

    def find(self, text: str) -> list[Match]:
        """The terms' matches in a plain text, ignoring case. None starts or ends inside a word or a number."""
        tokens = list(_TOKEN.finditer(text)) if any(self._tries) else []
        return [
            *(match for trie in self._tries for match in _longest(trie, tokens)),
            *self._regex_matches(text),
            *self.typed(text),
        ]

    def typed(self, text: str, *, alongside: bool = False) -> Iterator[Match]:
        """The matches of the types, either for the slots that are found alongside the others or for the rest."""
        slots = defaultdict(list)
        for slot in (slot for slot in self.types if (slot in self.alongside) == alongside):
            slots[self.types[slot]].append(slot)
        if slots:
            from newleaf.values import find  # only a model with a typed slot loads it

            for start, end, type in find(text, set(self.types.values()), Locale.of(self.locale)):
                if type in slots:
                    yield Match(start, end, _hash("type", type), slots[type], is_typed=True)

    def silenced(self, trust: Trust) -> list[Term]:
        """The terms that the examples contradict so often that their matches are ignored."""
        off = {term for term, precision in trust.doubted if precision <= LEAST_TRUST}
        return [term for term in self.terms if off and term.slot and _hash(term.kind, term.text) in off]

    def _regex_matches(self, text: str) -> Iterator[Match]:
        for pattern, (patterns, slots) in self._patterns.items():
            if (exact := spans_in_time(patterns[0], text, pattern)) is None:
                continue
            loose = spans_in_time(patterns[1], text, pattern) or []
            for (start, end), other_case in (dict.fromkeys(loose, True) | dict.fromkeys(exact, False)).items():
                if (words := text[start:end]).strip():
                    start, end = end - len(words.lstrip()), start + len(words.rstrip())
                    yield Match(start, end, _hash("regex", pattern) + other_case, slots, other_case)

    @cached_property
    def _value_by_text(self) -> dict[tuple[str, str], str]:
        """Each value by slot and text, where "" stands for any slot. The examples' values override the terms'."""
        of_terms = {
            (term.slot, self._key(term.text)): term.value for term in self.terms if term.value and term.kind != "type"
        }
        marked = ((slot, text, value) for slot, values in self.values.items() for text, value in values.items())
        return of_terms | {(slot, self._key(text)): value for slot, text, value in marked if value}

    @cached_property
    def _entries(self) -> dict[tuple[str, str], str]:
        return {(term.slot, self._key(term.text)): term.text for term in self.terms if term.kind == "lookup"}

    def _key(self, text: str) -> str:
        return normalised(folded(text) if self.folds else text)

    @cached_property
    def _tries(self) -> tuple[_Trie, _Trie]:
        """Two tries of tokens: one of the lookups' entries, and one of the synonyms and their values."""
        tries: tuple[_Trie, _Trie] = {}, {}
        for term in (term for term in self.terms if term.kind in ("lookup", "synonym")):
            for text in [term.text] if term.slot else [term.text, term.value]:
                node = tries[not term.slot]
                for token in _TOKEN.findall(self._key(text)):
                    node = node.setdefault(token, {})
                node.setdefault(_END, (_hash(term.kind, text), []))[1].extend([term.slot] if term.slot else [])
        return tries

    @cached_property
    def _patterns(self) -> dict[str, tuple[list[Any], list[str]]]:
        """For each regex, its two compiled forms and the slots that it finds."""
        slots = defaultdict(list)
        for term in (term for term in self.terms if term.kind == "regex"):
            slots[term.text].append(term.slot)
        as_read = partial(folded, is_regex=True) if self.folds else str
        return {pattern: (_between_edges(as_read(pattern)), names) for pattern, names in slots.items()}


def _longest(trie: _Trie, tokens: Sequence[Any]) -> Iterator[Match]:
    """The trie's longest matches among the tokens, from left to right and with no overlap."""
    first = 0
    while trie and first < len(tokens):
        node, last, entry = trie, first, None
        for place in range(first, len(tokens)):
            if not (node := node.get(tokens[place][0].casefold(), {})):
                break
            if _END in node:
                last, entry = place, node[_END]
        if entry:
            yield Match(tokens[first].start(), tokens[last].end(), *entry)
        first = last + 1


def _hash(kind: str, text: str) -> int:
    return zlib.crc32(f"{kind} {text if kind == 'regex' else normalised(text)}".encode())


def _between_edges(pattern: str) -> list[Any]:
    """Compile a regex so that it cannot start or end inside a word: once as written, and once ignoring case."""
    end_of_comment = "\n" if regex.compile(pattern).flags & regex.VERBOSE else ""
    return [regex.compile(f"{_EDGE}(?:{pattern}{end_of_comment}){_EDGE}", flags) for flags in (0, regex.IGNORECASE)]
