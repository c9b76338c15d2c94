"""Lengths of time."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from newleaf.data.locales import Locale
from newleaf.values.grammar import NO_NOUN, Context, Grammar, Match, follows, never, one_of
from newleaf.values.numbers import NUMERAL, value_of
from newleaf.values.words import CALENDAR_UNITS, CLOCK_UNITS, NEAR_DAYS, STEPS, WEEKDAYS

_UNITS = CLOCK_UNITS | CALENDAR_UNITS
# Months, days and seconds are counted apart, since a month has no fixed length, and nor has a day when clocks change.
_SIZES = {
    "second": ("seconds", 1),
    "minute": ("seconds", 60),
    "hour": ("seconds", 3600),
    "day": ("days", 1),
    "week": ("days", 7),
    "fortnight": ("days", 14),
    "month": ("months", 1),
    "year": ("months", 12),
}
_IN_WORDS = {
    r"half an? |(?:an? )?half[ -]|(?:eine?[mnr]? )?halbe[mnrs]? ": "0.5",
    r"(?:an? )?quarter (?:of an? )?|(?:einer? )?viertel ?": "0.25",
    r"3 quarters of an? |(?:einer? )?dreiviertel ?": "0.75",
    r"an? |eine?[mnr]? ": "1",
}
_HALF = " and a half"
_AMOUNT = rf"(?:{NUMERAL}(?:{_HALF})?[ -]?|{'|'.join(_IN_WORDS)})"
_PIECE = re.compile(rf"(?P<amount>{_AMOUNT})(?P<unit>{one_of(_UNITS)})(?![^\W\d])(?P<half>{_HALF})?")
_HOURS_AND_MINUTES = rf"\d{{1,2}} ?(?:h|hrs?|hours?|stunden?|std) ?[0-5]\d(?={NO_NOUN})"  # as in 1h30
_CLOCK_TIME = re.compile(r"(?P<hour>[01]?\d|2[0-3]) ?h(?: ?\d\d)?")
after_at, after_a_day = follows("at|um|gegen|ab"), follows(f"{one_of(NEAR_DAYS | WEEKDAYS)},?")
_after_a_frequency = follows("once|twice|times|einmal|zweimal|mal")


@dataclass(frozen=True)
class Duration:
    months: int = 0
    days: int = 0
    seconds: int = 0
    unit: str = "second"  # the smallest that the words name

    def __str__(self) -> str:
        """In ISO 8601, as in P1Y6M or PT1H30M."""
        calendar = zip((*divmod(self.months, 12), self.days), "YMD", strict=True)
        clock = zip((self.seconds // 3600, *divmod(self.seconds % 3600, 60)), "HMS", strict=True)
        days, time = ("".join(f"{count}{letter}" for count, letter in parts if count) for parts in (calendar, clock))
        return f"P{days}T{time}" if time else f"P{days}" if days else "PT0S"


def _pattern(first_units: dict[str, str]) -> str:
    """The pattern of a length of time, such as "2 hours and 5 minutes", that starts with one of these units."""
    first, later = (rf"{_AMOUNT}{one_of(units)}(?![^\W\d])(?:{_HALF})?" for units in (first_units, _UNITS))
    short = f"{_HOURS_AND_MINUTES}|" if "hour" in first_units else ""
    return rf"(?P<length>{short}{first}(?:(?:,(?= \d)| and| und)? ?{later}){{0,3}})"


CALENDAR_LENGTH, CLOCK_LENGTH, _LENGTH = map(_pattern, (CALENDAR_UNITS, CLOCK_UNITS, _UNITS))
DURATIONS = Grammar[Duration]()


def length_of(words: str, locale: Locale) -> Duration:
    """The duration of words that match a length's pattern. Raises ValueError if they have no exact value."""
    totals, units = dict.fromkeys(["months", "days", "seconds"], Decimal(0)), Counter[str]()
    if re.fullmatch(_HOURS_AND_MINUTES, words):
        words += " min"
    for piece in _PIECE.finditer(words):
        units[unit := _UNITS[piece["unit"]]] += 1
        field, size = _SIZES[unit]
        totals[field] += (_amount(piece["amount"], locale) + (Decimal("0.5") if piece["half"] else 0)) * size
    months, days, seconds = totals["months"], totals["days"], totals["seconds"] + totals["days"] % 1 * 86400
    if months % 1 or seconds % 1 or max(units.values()) > 1:
        raise ValueError("it is part of a month or of a second, or several lengths")
    smallest = min(units, key=list(_SIZES).index)
    return Duration(int(months), int(days), int(seconds), "day" if smallest == "fortnight" else smallest)


def _amount(words: str, locale: Locale) -> Decimal:
    named = (Decimal(amount) for pattern, amount in _IN_WORDS.items() if re.fullmatch(pattern, words))
    return next(named, None) or value_of(words.rstrip(" -"), locale)


def _is_a_length(match: Match) -> bool:
    """Whether a match is a duration, as "a second card", "twice a day", "5 years old" and "morgen 20h" are not."""
    if (clock := _CLOCK_TIME.fullmatch(match[0])) and (after_at(match) or (after_a_day(match) and int(clock[1]) > 5)):
        return False
    is_age = match.string.startswith((" old", "-old", " alt"), match.end())
    return not (is_age or match[0] == "a second" or (match[0][0].isalpha() and _after_a_frequency(match)))


@DURATIONS.rule(_LENGTH, _is_a_length)
@DURATIONS.rule(rf"{one_of(STEPS)} {_LENGTH}", never)
def _duration(match: Match, context: Context) -> Duration:
    return length_of(match["length"], context.locale)
