"""Slots that lookups and regexes find, and the values that synonyms give."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import regex

from newleaf.data import Term
from newleaf.data.text import excerpt, normalised
from newleaf.errors import NewleafError
from newleaf.model.words import UNSPACED

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_TOKEN = regex.compile(rf"[{_LETTER}\p{{N}}]+|\X(?<! )", regex.V1)
_EDGE = rf"(?!(?<=[\p{{L}}\p{{M}}])(?![{UNSPACED}])(?<![{UNSPACED}])[\p{{L}}\p{{M}}]|(?<=\d)\d)"
_REGEX_SECONDS = 2
_END = ""  # in the trie, where no token is empty
LEAST_TRUST = 0.5


class Match(NamedTuple):
    start: int  # in the plain text
    end: int
    term: int  # a hash, so that the heads hold no text
    slots: Sequence[str]  # several slots may share a list, as a departure and a destination do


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
        return self._precisions.get(match.term, 1.0)


@dataclass(frozen=True)
class Lexicon:
    terms: Sequence[Term]
    values: Mapping[str, Mapping[str, str]]  # slot -> normalised text -> the value that examples gave it

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Lexicon":
        return cls([Term(*term) for term in record["terms"]], record["values"])

    def to_record(self) -> dict[str, Any]:
        return {"terms": [[t.kind, t.text, t.slot, t.value] for t in self.terms], "values": self.values}

    def value(self, slot: str, text: str) -> str | None:
        key = text.casefold()
        return self.values.get(slot, {}).get(key) or self._given.get((slot, key)) or self._given.get(("", key))

    def find(self, text: str) -> list[Match]:
        """In a plain text, ignoring case. A match never starts or ends inside a word or a number."""
        return [*self._looked_up(text), *self._matched(text)]

    def _looked_up(self, text: str) -> Iterator[Match]:
        tokens = list(_TOKEN.finditer(text)) if self._trie else []
        first = 0
        while first < len(tokens):
            node, last, entry = self._trie, first, None
            for place in range(first, len(tokens)):
                if not (node := node.get(tokens[place][0].casefold(), {})):
                    break
                if _END in node:
                    last, entry = place, node[_END]
            if entry:
                yield Match(tokens[first].start(), tokens[last].end(), *entry)
            first = last + 1

    def _matched(self, text: str) -> Iterator[Match]:
        for given, (pattern, slots) in self._patterns.items():
            try:
                spans = [match.span() for match in pattern.finditer(text, timeout=_REGEX_SECONDS)]
            except TimeoutError:
                raise NewleafError(
                    f"The regex {excerpt(given)} took too long on {excerpt(text)}. Simplify it."
                ) from None
            for start, end in spans:
                if (found := text[start:end]).strip():
                    start, end = end - len(found.lstrip()), start + len(found.rstrip())
                    yield Match(start, end, zlib.crc32(f"regex {given}".encode()), slots)

    @cached_property
    def _given(self) -> dict[tuple[str, str], str]:
        return {(term.slot, normalised(term.text)): term.value for term in self.terms if term.value}

    @cached_property
    def _trie(self) -> dict[str, Any]:
        root: dict[str, Any] = {}
        for term in (term for term in self.terms if term.kind == "lookup"):
            node, tokens = root, _TOKEN.findall(normalised(term.text))
            for token in tokens:
                node = node.setdefault(token, {})
            node.setdefault(_END, (zlib.crc32(" ".join(tokens).encode()), []))[1].append(term.slot)
        return root

    @cached_property
    def _patterns(self) -> dict[str, tuple[Any, list[str]]]:
        slots = defaultdict(list)
        for term in (term for term in self.terms if term.kind == "regex"):
            slots[term.text].append(term.slot)
        return {given: (_between_edges(given), own) for given, own in slots.items()}


def _between_edges(pattern: str) -> Any:
    end_of_comment = "\n" if regex.compile(pattern).flags & regex.VERBOSE else ""
    return regex.compile(f"{_EDGE}(?:{pattern}{end_of_comment}){_EDGE}", regex.IGNORECASE)
