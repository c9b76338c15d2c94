"""A grammar is a list of patterns, each with a function that gives its value. The same rules read a span and find one.

Patterns see a text in lower case with its numbers in digits. Every repeat in them has a bound, so a search takes time
in proportion to the text's length.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from newleaf.data.locales import Locale

T = TypeVar("T")
Span = tuple[int, int]
Match = re.Match[str]
Test = Callable[[Match], bool]

# A match neither starts nor ends inside a word, or inside something like 1.2.3 or 12:30.
START, END = r"(?<![^\W_])(?<!\d[.,:/])", r"(?![^\W_])(?![.,:/]\d)"
AROUND = 40  # characters on each side of a span that can bear on it

# Words that may open a marked span, and leave its value as it is.
_LEAD_IN = re.compile(
    r"(?:on|at|in|the|by|for|from|to|until|till|since|during|around|about|approximately|exactly"
    r"|am|um|im|de[rnm]|die|das|ab|bis|zum|vom|von|für|seit|gegen|etwa|circa|ca\.?|ungefähr) "
)
# Words that cannot be what a number counts, as "people" is in "at 4 people".
NO_NOUN = (
    r"$| ?[^\w\s%$£€°-]| (?:at|on|in|to|and|or|but|for|from|until|till|with|if|is|was|i|we|so|then|please|thanks|sharp"
    r"|today|tomorrow|tonight|yesterday|this|next|last|instead|the|how|when|will|would|works|ok|okay|"
    r"um|am|bis|und|oder|für|mit|bitte|heute|morgen|an|auf"
    r"|zu|zum|zur|im|ins|vom|beim|der|die|das|den|ein|eine|einen|ich|wir|geht|passt)\b"
)
_NO_NOUN = re.compile(NO_NOUN)


@dataclass(frozen=True)
class Context:
    """What a span's value may depend on, beside its words."""

    now: datetime
    locale: Locale
    before: str = ""  # the text next to the span
    after: str = ""


Reader = Callable[[Match, Context], T | None]


def always(_: Match) -> bool:
    return True


def never(_: Match) -> bool:
    return False


def follows(words: str) -> Test:
    """A test of whether a match comes straight after one of these words."""
    pattern = re.compile(rf"\b(?:{words}) $")
    return lambda match: bool(pattern.search(match.string, max(0, match.start() - AROUND), match.start()))


def counts_nothing(match: Match) -> bool:
    """Whether no noun follows a match. One does in "on the 3rd floor"."""
    return bool(_NO_NOUN.match(match.string, match.end()))


def one_of(words: Iterable[str]) -> str:
    """A pattern for any of these words, the longest first."""
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))})"


class Grammar(Generic[T]):
    def __init__(self, end: str = END) -> None:
        self._end = end
        self._rules: list[tuple[re.Pattern[str], Reader[T], Test]] = []

    def rule(self, pattern: str, is_meant: Test = always) -> Callable[[Reader[T]], Reader[T]]:
        """A decorator that adds a pattern with the function that reads it.

        `is_meant` says whether a match in running text is of this type: a "4" is a time only after "at". With `never`,
        the rule only reads spans that were found in another way.
        """

        def add(reader: Reader[T]) -> Reader[T]:
            self._rules.append((re.compile(f"{START}(?:{pattern}){self._end}"), reader, is_meant))
            return reader

        return add

    def read(self, words: str, context: Context) -> T | None:
        """The value of all of these words, by the first rule that fits them."""
        for form in _forms(words):
            for pattern, reader, _ in self._rules:
                if match := pattern.fullmatch(form):
                    try:
                        return reader(match, context)
                    except (ValueError, OverflowError):  # such as 31 February
                        return None
        return None

    def spans(self, text: str) -> list[Span]:
        """Where the rules find a value in running text."""
        matches = (match.span() for pattern, _, test in self._rules for match in pattern.finditer(text) if test(match))
        return longest(matches, len(text))


def longest(spans: Iterable[Span], length: int) -> list[Span]:
    """The spans in order, without those that overlap a longer one. `length` is that of their text."""
    taken, kept = bytearray(length), []
    for start, end in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        if 1 not in taken[start:end]:
            taken[start:end] = b"\1" * (end - start)
            kept.append((start, end))
    return sorted(kept)


def _forms(words: str) -> Iterator[str]:
    """The words as they are, and then without the punctuation and the little words at their ends."""
    while True:
        yield words
        if (bare := words.strip(" .,;:!?")) != words:
            yield bare
        if not (lead := _LEAD_IN.match(words)):
            return
        words = words[lead.end() :]
