"""A day and a time of day together, as in "tomorrow at 6"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from newleaf.values.dates import DATES
from newleaf.values.grammar import Context, Span, longest, one_of
from newleaf.values.moment import Moment
from newleaf.values.times import PART_OF_DAY, TIMES, ends_in_the_night, is_a_german_date
from newleaf.values.words import NEAR_DAYS, WEEKDAYS

_BETWEEN = re.compile(
    rf"(?:(?:(?<=\b[a-z]{{2}})|(?<=\b[a-z]{{3}}))\.)?,?(?: {PART_OF_DAY})?,? "  # a short weekday may end in a dot
    r"(?:(?:at|on|by|around|from|um|am|gegen|ab|@) )?(?:(?:the|around|about|den) )?"
)
_WITH_ITS_PART = re.compile(rf"(.+?),? {PART_OF_DAY}")
_HOUR_24 = re.compile(r"\b24(?:[:.]00|\b(?![./-]))")
_ORDINAL = re.compile(r"\d{1,2}\.")
_HAS_MORE = re.compile(r"\S \S+ \S+ |uhr|:|\bum |\d am ")  # more than a day and the words that open it
_ANOTHER_DAY = re.compile(rf",? (?:on |am )?(?!tonight){one_of(WEEKDAYS | NEAR_DAYS)}")


def read_moment(words: str, context: Context) -> Moment | None:
    """Read a day, a time, or the two in either order."""
    is_ordinal = (
        context.locale.language == "de" and _ORDINAL.fullmatch(words) and not context.before.endswith(("um ", "gegen "))
    )
    if is_ordinal or (is_a_german_date(context.before, words, context.after) and not _HAS_MORE.search(words)):
        return DATES.read(words, context)
    if moment := TIMES.read(words, context) or DATES.read(words, context):
        return moment
    for space in re.finditer(" ", words):
        left, right = words[: space.start()], words[space.end() :]
        if day := _day(left, context):
            after = "" if _ANOTHER_DAY.match(context.after) else context.after  # its evening is not this day's
            clock, around = right, replace(context, before=f"{context.before}{left} ", after=after)
        elif day := _day(right, context):
            clock, around = left, replace(context, after=f" {right}{context.after}")
        else:
            continue
        if is_a_german_date(around.before, clock, around.after):
            continue
        is_late = ends_in_the_night(words, around.after) or bool(_HOUR_24.search(clock))
        if moment := _joined(day, TIMES.read(clock, around), is_late=is_late):
            return moment
    return _day(words, context)


def moment_spans(text: str, days: Sequence[Span], times: Sequence[Span]) -> Iterator[Span]:
    """Each day and each time, and as one span where they stand together."""
    spans, is_day = longest([*days, *times], len(text)), set(days).__contains__
    yield from spans
    runs: list[list[Span]] = []  # in each, days and times take turns
    for span in spans:
        if runs and is_day(runs[-1][-1]) != is_day(span) and _BETWEEN.fullmatch(text, runs[-1][-1][1], span[0]):
            runs[-1].append(span)
        else:
            runs.append([span])
    for run in runs:
        # In a run of odd length, as in "not Monday, 10am on Tuesday", a comma says which span stands alone.
        first = int(len(run) > 2 and len(run) % 2 == 1 and "," in text[run[0][1] : run[1][0]])
        for one, other in zip(run[first::2], run[first + 1 :: 2], strict=False):
            yield one[0], other[1]


def _day(words: str, context: Context) -> Moment | None:
    """Read a day, which a part of the day may follow, as in "Friday evening"."""
    shorter = _WITH_ITS_PART.fullmatch(words)
    return DATES.read(words, context) or (DATES.read(shorter[1], context) if shorter else None)


def _joined(day: Moment, clock: Moment | None, *, is_late: bool) -> Moment | None:
    """That time on that day, or None if the two do not make one moment."""
    if not (clock and clock.time_of_day) or clock.day or day.time_of_day or day.grain != "day":
        return None
    if clock.time_of_day.hour < 6 and is_late:
        return None  # "Friday night at 1" and "Friday at midnight" may be on Friday or on Saturday
    return replace(clock, day=day.day)
