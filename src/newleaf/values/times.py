"""Times of day, in English and German."""

import re
from datetime import time

from newleaf.values.durations import CLOCK_LENGTH, after_a_day, after_at
from newleaf.values.grammar import AROUND, Context, Grammar, Match, counts_nothing, follows, never, one_of
from newleaf.values.moment import Moment, add_shifts
from newleaf.values.words import DAY_PARTS, GERMAN_WEEKDAYS, MONTHS, NEAR_DAYS, STEPS, WEEKDAYS

_PART, _IN_THE = one_of(DAY_PARTS), "(?:in the |at |am |in der )?"
PART_OF_DAY = rf"(?:{_IN_THE}{_PART}|(?:am )?morgen)"
# In German, the "am" of "um 8 am Montag" opens a date.
_GERMAN_DAY = rf"\d{{1,2}}\.|{one_of(GERMAN_WEEKDAYS)}|(?:über)?nächsten|kommenden|wochenende|morgen|{_PART}\b"
_MERIDIEM = rf"(?P<meridiem>[ap]\. ?m\b\.?|pm|am(?! (?:{_GERMAN_DAY})))"
_OCLOCK = r"(?P<oclock> ?(?:uhr|o'? ?clock|-?ish))"
_WHICH_HALF = rf"{_OCLOCK}?(?: ?{_MERIDIEM})?(?: {_IN_THE}(?P<part>{_PART})(?<!tonight))?"
_HOUR = r"(?P<hour>\d{1,2}|noon|midday|midnight|mitternacht|ein(?= uhr))"
_MINUTES = r"(?:mins?|minutes?|minuten)"
_NAMED_HOURS = {"noon": 12, "midday": 12, "midnight": 0, "mitternacht": 0, "ein": 1}
_NAMED_MINUTES = {"quarter": 15, "a quarter": 15, "viertel": 15, "half": 30}
_PART_BEFORE = re.compile(
    rf"(?<!good )(?<!guten )(?<!gute )(?<!sonn)(?:({_PART})|(?:heute|gestern|tag|woch|am) ?morgen)"
    r",? (?:at|um|gegen|around|by|ab)? ?$"
)
_DAY_WORD = rf"(?:{one_of([*WEEKDAYS, *NEAR_DAYS, *MONTHS, *STEPS])}|week|woche|\d{{1,4}}(?:st|nd|rd|th|\.)?)"
_PART_AFTER = re.compile(
    rf"(?: (?:on |am )?(?:(?!(?:or|and|oder|und|to|bis) )\w{{1,12}} )?"
    rf"|(?: (?:on|am|the|of|den|{_DAY_WORD}),?){{0,7}}?"
    rf"(?:,? (?:in the|at|am|in der) |(?<!,) {one_of(GERMAN_WEEKDAYS)}?))"
    rf"({_PART})\b"
)
# The other end of a range, if it is after noon.
_TO = r" ?(?:[-–]|to|till|until|and|or|bis|und|oder) ?"
_LATE = r"(\d{1,2})(?:[:.]\d\d)? ?(?:uhr )?(?:p\.?m\b\.?|in the (?:afternoon|evening)|tonight|abends|nachmittags)"
_LATE_END, _LATE_START = re.compile(_TO + _LATE), re.compile(rf"\b{_LATE}{_TO}$")
# In German, "bis 15." and "am 12.10" are days, and "bis 12.10" may be one.
_GERMAN_DATE = re.compile(
    r"(?:\b(?:am|vom|zum|de[mn]|bis|ab|seit) |\d\. ?(?:oder|und|[-–]) ?)\d{1,2}\.(?:0?[1-9]|1[0-2])?\.?$"
)

_after_time_preposition = follows("at|by|until|till|before|after|around|um|gegen|ab|bis")
_opens_a_range = follows("from|between|open")
_after_in_or_for = follows("in|for")

TIMES = Grammar[Moment]()
add_shifts(TIMES, CLOCK_LENGTH)


def is_a_german_date(before: str, words: str, after: str) -> bool:
    """Whether these digits are a day of the month rather than an hour."""
    return bool(_GERMAN_DATE.search(before + words + "." * after.startswith(".")))


def ends_in_the_night(words: str, after: str) -> bool:
    """Whether the evening or the night is named in these words or straight after them."""
    later = _PART_AFTER.match(after)
    return bool(re.search("night|nacht|evening|abend(?<!sonnabend)", f"{words} {later[1] if later else ''}"))


def _is_a_time(match: Match) -> bool:
    """Whether more than its digits say that a match is a time, such as a "pm" in it or an "at" before it."""
    start, end = match.span()
    if is_a_german_date(match.string[max(0, start - AROUND) : start], match[0], match.string[end : end + 1]):
        return False
    if match.groupdict().get("minute") and _PART_AFTER.match(match.string, match.end()):
        return True
    return bool(match["oclock"] or match["meridiem"] or match["part"]) or (
        _after_time_preposition(match) and counts_nothing(match)
    )


def _is_an_hour(match: Match) -> bool:
    if match["part"] and not (match["oclock"] or match["meridiem"]) and match[0].count(" ") == 1:
        return _after_time_preposition(match)  # "1 night" and "2 evening classes" are no times
    return match["hour"].isalpha() or _is_a_time(match)


@TIMES.rule(rf"(?P<hour>\d{{1,2}}):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?: ?h)?{_WHICH_HALF}")
@TIMES.rule(
    rf"(?P<hour>\d{{1,2}}|ein)(?: ?uhr |h)(?P<minute>\d\d|(?<= )\d){_WHICH_HALF}",
    lambda m: not _after_in_or_for(m) and (counts_nothing(m) or _is_a_time(m)),
)
@TIMES.rule(rf"(?P<hour>1[3-9]|2[0-3]) ?h{_WHICH_HALF}", lambda match: after_a_day(match) or after_at(match))
@TIMES.rule(rf"(?P<hour>[01]?\d|2[0-4])(?:[. ]| oh? (?=\d\b))(?P<minute>[0-5]\d|(?<=[oh] )\d){_WHICH_HALF}", _is_a_time)
@TIMES.rule(rf"(?P<hour>[01]?\d)(?P<minute>[0-5]\d){_WHICH_HALF}", lambda match: bool(match["meridiem"]))
@TIMES.rule(rf"{_HOUR}{_WHICH_HALF}", _is_an_hour)
def _hour_and_minute(match: Match, context: Context) -> Moment | None:
    parts = match.groupdict()
    if match[0].isdigit() and len(match[0]) > 2:
        return None  # "1030" may be any number
    minute, second = int(parts.get("minute") or 0), int(parts.get("second") or 0)
    grain = "second" if parts.get("second") else "minute" if parts.get("minute") else "hour"
    return _at(match, context, minute, grain, second) if minute < 60 else None


def _is_past_or_to(match: Match) -> bool:
    """Whether a match is a time such as "10 to 5", and not a range, as in "from 5 to 7 pm" and "15 to 20 people"."""
    if match["unit"] or match["half"] or not match["minutes"].isdigit() or match["way"] == "past":
        return True
    if match["hour"].isalpha() and int(match["minutes"]) % 5 == 0:  # ten to midnight
        return not _opens_a_range(match)
    may_be_an_hour = match["way"] in ("to", "till") and int(match["minutes"]) <= 12
    return _is_a_time(match) and (not may_be_an_hour or (_after_time_preposition(match) and not _opens_a_range(match)))


@TIMES.rule(
    rf"(?P<minutes>\d{{1,2}}|{one_of(_NAMED_MINUTES)})(?P<unit> ?{_MINUTES})? "
    rf"(?P<way>past|after|nach|to|till|before|vor) (?P<half>halb )?{_HOUR}{_WHICH_HALF}",
    _is_past_or_to,
)
def _past_or_to(match: Match, context: Context) -> Moment | None:
    minutes = _NAMED_MINUTES.get(match["minutes"]) or int(match["minutes"])
    is_range = match["way"] in ("to", "till") and not match["unit"] and minutes % 5 and minutes <= 24
    if is_range or minutes >= 60:
        return None
    offset = minutes if match["way"] in ("past", "after", "nach") else -minutes
    return _at(match, context, offset - 30 * bool(match["half"]), "minute")


@TIMES.rule(rf"(?P<share>halb|drei ?viertel|3 viertel) {_HOUR}{_WHICH_HALF}")
@TIMES.rule(rf"(?P<share>half) {_HOUR}{_WHICH_HALF}", _is_a_time)
def _share_of_an_hour(match: Match, context: Context) -> Moment | None:
    """The English "half eight" is 8:30, and the German "halb acht" is 7:30."""
    return _at(match, context, {"half": 30, "halb": -30}.get(match["share"], -15), "minute")


@TIMES.rule(rf"(?P<part>{_PART}) (?:at |um |gegen )?(?P<rest>.{{1,40}})", never)
def _after_its_part(match: Match, context: Context) -> Moment | None:
    return TIMES.read(match["rest"], Context(context.now, context.locale, f"{match['part']} "))


@TIMES.rule(r"mittags?", _after_time_preposition)
def _noon(*_: object) -> Moment:
    return Moment(None, time(12), "hour")


@TIMES.rule(r"(?:right )?now|jetzt|sofort", never)
def _now(_: Match, context: Context) -> Moment:
    return Moment(context.now.date(), context.now.time().replace(second=0, microsecond=0), "minute")


def _at(match: Match, context: Context, minutes: int, grain: str, second: int = 0) -> Moment | None:
    """The time that is `minutes` after the hour that the match names, or before it if they are negative."""
    written = match["hour"]
    named = _NAMED_HOURS[written] if written.isalpha() else int(written)
    is_ambiguous = 1 <= named <= 12 and not written.startswith("0") and (written.isdigit() or written == "ein")
    half = match["meridiem"][0] + "m" if match["meridiem"] else DAY_PARTS.get(match["part"] or "")
    half = half or (_part_nearby(context) or _half_of_its_range(named, context) if is_ambiguous else None)
    hour = _hour_of_24(named, half, is_before=minutes < 0) if half else named
    if hour is None or hour * 60 + minutes > 24 * 60 or hour > 24:
        return None
    total = (hour * 60 + minutes) % (24 * 60)
    return Moment(None, time(*divmod(total, 60), second), grain, either_half=is_ambiguous and not half)


def _part_nearby(context: Context) -> str | None:
    """The part of the day that is named beside the span, as beside the 8 of "tomorrow evening at 8"."""
    match = _PART_BEFORE.search(context.before) or _PART_AFTER.match(context.after)
    return DAY_PARTS.get(match[1], "morning") if match else None


def _half_of_its_range(hour: int, context: Context) -> str | None:
    """Return "pm" if the other end of a range puts this hour after noon.

    The "pm" of "7:30-9pm" holds for both ends, and that of "11-1pm" does not.
    """
    end, start = _LATE_END.match(context.after), _LATE_START.search(context.before)
    return "pm" if (end and hour % 12 <= int(end[1]) % 12) or (start and hour % 12 >= int(start[1]) % 12) else None


def _hour_of_24(hour: int, half: str, *, is_before: bool) -> int | None:
    """The hour on the 24-hour clock, or None if it is not in that part of the day."""
    if half == "morning" and hour == 12 and is_before:  # a quarter to twelve in the morning
        return 12
    if half in ("am", "morning"):
        return hour % 12 if hour <= 12 else None
    if half == "evening" and 1 <= hour <= 3:
        return None
    if half == "night" or (half == "evening" and hour % 12 == 0):
        return hour + 12 if 6 <= hour <= 12 else hour
    if half == "noon":
        return hour + 12 if hour <= 4 else hour
    return hour + 12 if hour < 12 else hour
