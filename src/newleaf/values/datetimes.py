"""A day and a time of day together, as in "tomorrow at 6"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from newleaf.values.dates import DATES
from newleaf.values.grammar import Context, Span, longest
from newleaf.values.moment import Moment
from newleaf.values.times import PART_OF_DAY, TIMES

_BETWEEN = re.compile(
    rf",?(?: {PART_OF_DAY})?,? (?:(?:at|on|by|around|from|um|am|gegen|ab|@) )?(?:(?:the|around|about|den) )?"
)
_WITH_ITS_PART = re.compile(rf"(.+?),? {PART_OF_DAY}")


def read_moment(words: str, context: Context) -> Moment | None:
    """Of a day, a time, or the two in either order."""
    if moment := TIMES.read(words, context) or DATES.read(words, context):
        return moment
    for space in re.finditer(" ", words):
        left, right = words[: space.start()], words[space.end() :]
        if day := _day(left, context):
            if moment := _joined(day, TIMES.read(right, replace(context, before=f"{left} ")), words):
                return moment
        elif (day := _day(right, context)) and (
            moment := _joined(day, TIMES.read(left, replace(context, after=f" {right}")), words)
        ):
            return moment
    return _day(words, context)


def moment_spans(text: str, days: Sequence[Span], times: Sequence[Span]) -> Iterator[Span]:
    """Each day and each time, and as one span where they stand together."""
    spans, is_day = longest([*days, *times], len(text)), set(days).__contains__
    yield from spans
    for one, other in pairwise(spans):
        if is_day(one) != is_day(other) and _BETWEEN.fullmatch(text, one[1], other[0]):
            yield one[0], other[1]


def _day(words: str, context: Context) -> Moment | None:
    """Also of "Friday evening"."""
    shorter = _WITH_ITS_PART.fullmatch(words)
    return DATES.read(words, context) or (DATES.read(shorter[1], context) if shorter else None)


def _joined(day: Moment, clock: Moment | None, words: str) -> Moment | None:
    if not (clock and clock.time_of_day) or clock.day or day.time_of_day or day.grain != "day":
        return None
    if clock.time_of_day.hour < 6 and ("night" in words or "nacht" in words):
        return None  # "Friday night at 1" and "Friday at midnight" may be on Friday or on Saturday
    return replace(clock, day=day.day)
