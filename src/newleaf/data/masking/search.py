"""What the built-in rules share. Each rule takes linear time: it is possessive, or bounded, or starts at an edge."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

import regex

Span = tuple[int, int]
# The edges of a Latin word. Unlike \b, they hold beside Chinese, and within db_password.
START, END = r"(?<![\p{Latin}\d])", r"(?![\p{Latin}\d])"


def rule(pattern: str) -> regex.Pattern:
    """A pattern that ignores case."""
    return regex.compile(f"(?i-f:{pattern})", regex.V1)


def matches(pattern: regex.Pattern, text: str) -> Iterator[regex.Match]:
    """Iterate over the matches while keeping Python's lock, which is slow to get back beside a busy thread."""
    return pattern.finditer(text, concurrent=False)


class Cues:
    """The places where a text names a kind of secret, such as "PIN"."""

    def __init__(self, pattern: regex.Pattern, text: str) -> None:
        self.text, self.ends = text, [match.end() for match in matches(pattern, text)]

    def __bool__(self) -> bool:
        return bool(self.ends)

    def near(self, position: int, *, before: int, after: int) -> bool:
        """Whether one lies up to `before` words before this position, or up to `after` words after it."""
        following, word = bisect_left(self.ends, position + 1), self._word_at(position)
        if following and word - self._word_at(self.ends[following - 1]) <= before:
            return True
        return following < len(self.ends) and self._word_at(self.ends[following]) - word <= after

    def _word_at(self, position: int) -> int:
        return bisect_left(self._spaces, position)

    @cached_property
    def _spaces(self) -> list[int]:
        return [match.start() for match in re.finditer(" ", self.text)]
