"""Days, in English and German."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from newleaf.values.durations import CALENDAR_LENGTH, length_of
from newleaf.values.grammar import Context, Grammar, Match, counts_nothing, follows, one_of
from newleaf.values.moment import Moment, add_shifts
from newleaf.values.numbers import ORDINAL_ENDING
from newleaf.values.words import (
    CALENDAR_UNITS,
    GERMAN_WEEKDAYS,
    HOLIDAYS,
    MONTHS,
    NEAR_DAYS,
    SHORT_GERMAN_WEEKDAYS,
    SHORT_WEEKDAYS,
    STEPS,
    WEEKDAYS,
)

_WEEKDAY, _MONTH = rf"(?P<weekday>{one_of(WEEKDAYS)})", rf"(?P<month>{one_of(MONTHS)})"
_STEP, _NEAR = rf"(?P<step>{one_of(STEPS)})", rf"(?P<near>{one_of(NEAR_DAYS)})"
_ON_WEEKDAY = rf"(?:{_WEEKDAY}\.?,? (?:the |de[mnr] )?)?"
_YEAR = r"(?P<year>(?:19|20)\d\d|19 \d\d|20 [12]\d|'\d\d)"  # also as it is spoken
_OF_YEAR = rf"(?:\.?,? (?:of )?(?:{_YEAR}|{_STEP} (?:year|jahr|jahres)))?"
_NO_HOUR = r"(?! ?(?:[ap]\.?m|uhr|o'?clock)\b)"
_WEEK, _WEEKEND = r"(?:week|woche)", r"(?:weekend|wochenende)"
_PERIOD = r"(?P<unit>week|woche|month|monats?|year|jahr|jahres)"
_MONTH_FIRST = {"US", "PH"}  # the regions in which 3/4 is in March
_YEARS_AHEAD = 20  # a year of two digits that would be further off is in the last century

_after_day_preposition = follows(
    "(?:on|by|for|from|to|until|till|since|before|after|between|and)(?: the)?"
    "|(?<!i )am|vom|zum|(?:ab|seit|bis|für)(?: de[mn])?|den"
)
_after_period_preposition = follows("in|since|during|until|till|from|for|by|im|seit|ab|bis")
_after_year_preposition, _after_the = follows("in|since|during|seit|jahr"), follows("the")
_after_a_day_number = follows(rf"(?<![:.])\d{{1,2}}(?:{ORDINAL_ENDING}|\.)?")
_morgen_means_morning = follows(f"guten|schönen|am|jeden|heute|gestern|vorgestern|{one_of(GERMAN_WEEKDAYS)}")
_after_am = follows(r"(?<!i )(?<!\d )am|vom|zum|den")
_after_a_short_weekday = follows(rf"{one_of(SHORT_GERMAN_WEEKDAYS)}\.?,?")
_after_a_clock = follows(r"(?:\d{1,2}(?::\d\d)? ?(?:[ap]m|uhr)|\d{1,2}:\d\d)")
_CLOCK = re.compile(r"\.?,? (?:at |um |ab |gegen |@ ?)?(?:\d{1,2}(?::\d\d|(?:\.\d\d)? ?(?:[ap]\.?m|uhr|h)\b)|noon)")
_SURELY_GERMAN = re.compile(r"\.,? (?:um )?\d|,? (?:um )?[\d:.]{1,5} ?uhr")
_SAYS_PAST = re.compile(
    r"\b(?:since|last|back on|(?:was|were) on|seit(?: dem)?|letzten|vergangenen|war(?:en)? am"
    r"|(?:paid|bought|charged|happened|received|arrived|placed|made|sent|spent)(?: \w{1,12}){0,2} on) $"
)
# A day that takes its month from the other end of a range, or from an alternative.
_LINK = r" ?(?:[-–]|to|till|until|and|or|bis|und|oder) ?(?:the |zum |am |de[mn] )?"
_DAY = rf"\d{{1,2}}(?:{ORDINAL_ENDING}|\.)?"
_DATED = (
    rf"((?:{_DAY} (?:of )?{one_of(MONTHS)}|{one_of(MONTHS)} {_DAY})(?:,? \d{{4}})?|\d{{1,2}}\.\d{{1,2}}\.(?:\d{{4}})?)"
)
_DATED_AFTER, _DATED_BEFORE = re.compile(rf"{_LINK}{_DATED}(?!\w)"), re.compile(rf"\b{_DATED}{_LINK}$")

DATES = Grammar[Moment]()
add_shifts(DATES, CALENDAR_LENGTH)


def _has_no_other_day(match: Match) -> bool:
    """Whether a month and the number after it stand alone. In "5 Mar 22", the day is the 5 and not the 22."""
    return not (match[0][-1].isdigit() and not match["year"] and _after_a_day_number(match))


@DATES.rule(_NEAR, lambda match: match[0] != "morgen" or not _morgen_means_morning(match))
def _near_day(match: Match, context: Context) -> Moment:
    return Moment(context.now.date() + timedelta(NEAR_DAYS[match["near"]]))


@DATES.rule(rf"{_ON_WEEKDAY}(?P<day>\d{{1,2}})(?:{ORDINAL_ENDING}|\.)?[ -]?(?:of )?{_MONTH}{_OF_YEAR}")
@DATES.rule(
    rf"{_ON_WEEKDAY}{_MONTH}\.? ?(?:the )?(?P<day>\d{{1,2}}){ORDINAL_ENDING}?{_NO_HOUR}{_OF_YEAR}", _has_no_other_day
)
def _day_and_month(match: Match, context: Context) -> Moment | None:
    return _on(MONTHS[match["month"]], int(match["day"]), match, context)


@DATES.rule(r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d{1,2})(?P=mark)(?P<day>\d{1,2})")
@DATES.rule(rf"{_ON_WEEKDAY}(?P<day>\d{{1,2}})\. ?(?P<month>\d{{1,2}})\.(?P<year> ?\d{{4}}|\d\d)")
@DATES.rule(
    rf"{_ON_WEEKDAY}(?P<day>\d{{1,2}})\.(?P<month>\d{{1,2}})\.",
    lambda m: bool(m["weekday"]) or _after_day_preposition(m) or _after_a_short_weekday(m),
)
@DATES.rule(r"(?P<day>\d{1,2})\.(?P<month>0?[1-9]|1[0-2])", _after_am)
def _in_digits(match: Match, context: Context) -> Moment | None:
    return _on(int(match["month"]), int(match["day"]), match, context)


@DATES.rule(rf"{_ON_WEEKDAY}(?P<one>\d{{1,2}})(?P<mark>[-/])(?P<other>\d{{1,2}})(?P=mark)(?P<year>\d{{4}}|\d\d)")
@DATES.rule(
    rf"{_ON_WEEKDAY}(?P<one>\d{{1,2}})/(?P<other>\d{{1,2}})", lambda m: bool(m["weekday"]) or _after_day_preposition(m)
)
def _in_either_order(match: Match, context: Context) -> Moment | None:
    """A date such as 3/4, whose order depends on the locale. None if that does not settle it."""
    day, month, (language, region) = int(match["one"]), int(match["other"]), context.locale
    if day != month and max(day, month) <= 12 and not region and language in ("en", ""):
        return None
    if month > 12 or (day <= 12 and region in _MONTH_FIRST):
        day, month = month, day
    return _on(month, day, match, context)


@DATES.rule(rf"(?P<holiday>{one_of(HOLIDAYS)}){_OF_YEAR}", lambda m: _after_day_preposition(m) or counts_nothing(m))
def _holiday(match: Match, context: Context) -> Moment | None:
    return _on(*HOLIDAYS[match["holiday"]], match, context)


def _on(month: int, day: int, match: Match, context: Context) -> Moment | None:
    """That day in the year that the match gives. A weekday in the match has to agree."""
    weekday = WEEKDAYS.get(match.groupdict().get("weekday") or "")
    year = _year(match, context)
    coming = _coming_year(month, context)
    may_be_past = weekday is not None and _SAYS_PAST.search(context.before)
    for candidate in [year] if year else [coming - 1, coming] if may_be_past else [coming]:
        if weekday in (None, date(candidate, month, day).weekday()):
            return Moment(date(candidate, month, day))
    return None


def _year(match: Match, context: Context) -> int | None:
    """The year that the match names, in digits or as in "next year". None if it names none."""
    parts, present = match.groupdict(), context.now.year
    if not parts.get("year"):
        return present + STEPS[parts["step"]] if parts.get("step") else None
    if len(digits := parts["year"].replace(" ", "").lstrip("'")) > 2:
        return int(digits)
    return present + _YEARS_AHEAD - (present + _YEARS_AHEAD - int(digits)) % 100


def _coming_year(month: int, context: Context) -> int:
    """This year, or the next if that month is already over."""
    return context.now.year + (month < context.now.month)


def _is_a_weekday(match: Match) -> bool:
    """Whether the match means a weekday. A short name alone may be another word, as "sat" and "sun" are."""
    if match[0] not in SHORT_WEEKDAYS or _CLOCK.match(match.string, match.end()) or _after_a_clock(match):
        return True
    return match[0] != "sun" and _after_day_preposition(match)


def _is_a_short_german_weekday(match: Match) -> bool:
    """Whether a word such as "mo" is a weekday, for which it needs a time after it.

    "Do" and "so" need more, since "do 19:30" is English and "so um 8" is a rough time.
    """
    text, end = match.string, match.end()
    if not _CLOCK.match(text, end):
        return False
    if match[0] == "so":
        return (text.startswith((".", ","), end) and bool(_SURELY_GERMAN.match(text, end))) or _after_am(match)
    return match[0] != "do" or bool(_SURELY_GERMAN.match(text, end))


@DATES.rule(rf"(?P<weekday>{one_of(SHORT_GERMAN_WEEKDAYS)})", _is_a_short_german_weekday)
def _short_german_weekday(match: Match, context: Context) -> Moment:
    return Moment(_coming(SHORT_GERMAN_WEEKDAYS[match["weekday"]], context.now.date() + timedelta(1)))


@DATES.rule(rf"(?:{_STEP} )?{_WEEKDAY}", _is_a_weekday)
@DATES.rule(rf"(?:{_STEP} )?(?P<weekday>{one_of(GERMAN_WEEKDAYS)})(?:morgen|(?:vor|nach)?mittag|abend|nacht)")
def _weekday(match: Match, context: Context) -> Moment:
    today, weekday, step = context.now.date(), WEEKDAYS[match["weekday"]], STEPS.get(match["step"] or "")
    if match["step"] == "next":  # in English it is that of next week, and in German the one that comes next
        return Moment(_monday(today, 1) + timedelta(weekday))
    if step is not None and step < 0:
        return Moment(today - timedelta((today.weekday() - weekday - 1) % 7 + 1, weeks=-step - 1))
    return Moment(_coming(weekday, today + timedelta(step != 0)) + timedelta(weeks=max((step or 0) - 1, 0)))


@DATES.rule(rf"{_WEEKDAY},? (?:of |der )?{_STEP} {_WEEK}")
@DATES.rule(rf"{_STEP} {_WEEK},? (?:on |am )?{_WEEKDAY}")
@DATES.rule(rf"{_WEEKDAY} (?:in (?P<weeks>\d{{1,2}}|a|einer) (?:weeks?|wochen?)|(?P<after>after next))")
def _weekday_of_a_week(match: Match, context: Context) -> Moment:
    parts = match.groupdict()
    count = "2" if parts.get("after") else parts.get("weeks")
    weeks = STEPS[match["step"]] if count is None else int(count) if count.isdigit() else 1
    return Moment(_monday(context.now.date(), weeks) + timedelta(WEEKDAYS[match["weekday"]]))


@DATES.rule(rf"{CALENDAR_LENGTH} (?:from|after|on|(?P<back>before)) (?:{_NEAR}|{_WEEKDAY})")
@DATES.rule(rf"{_NEAR} (?:in|(?P<back>vor)) {CALENDAR_LENGTH}")
def _from_another_day(match: Match, context: Context) -> Moment | None:
    length, parts = length_of(match["length"], context.locale), match.groupdict()
    start = DATES.read(parts["near"] or parts["weekday"], context)
    if length.seconds or not (start and start.day):
        return None
    return Moment(start.day + (-1 if match["back"] else 1) * relativedelta(months=length.months, days=length.days))


@DATES.rule(
    rf"(?:(?P<place>[1-5]){ORDINAL_ENDING}|last|letzte[nr]?) (?:{_WEEKDAY}|day|tag) (?:of|in|im|des) "
    rf"(?:{_MONTH}(?: {_YEAR})?|(?:the |{_STEP} )?(?:month|monats?))"
)
def _place_in_a_month(match: Match, context: Context) -> Moment | None:
    """A day such as "the first Monday in May"."""
    now, weekday = context.now, WEEKDAYS.get(match["weekday"])
    if month := MONTHS.get(match["month"]):
        first = date(_year(match, context) or _coming_year(month, context), month, 1)
    else:
        first = now.date() + relativedelta(months=STEPS.get(match["step"], 0), day=1)
    days = [first + timedelta(count) for count in range(31)]
    days = [day for day in days if day.month == first.month and weekday in (None, day.weekday())]
    place = int(match["place"] or len(days))
    return Moment(days[place - 1]) if place <= len(days) else None


def _is_a_day_of_the_month(match: Match) -> bool:
    """Whether an ordinal is a day of the month, and not a place in a list, as "the second" mostly is."""
    is_announced = _after_day_preposition(match) or (
        int(match["day"]) > 3 and (bool(match["last"]) or _after_the(match))
    )
    return bool(match["weekday"] or match["step"]) or (is_announced and counts_nothing(match))


@DATES.rule(
    rf"{_ON_WEEKDAY}(?P<last>last )?(?P<day>\d{{1,2}})(?:{ORDINAL_ENDING}|\.)(?: (?:of )?{_STEP} (?:month|monats?))?",
    _is_a_day_of_the_month,
)
def _day_of_the_month(match: Match, context: Context) -> Moment | None:
    today, day = context.now.date(), int(match["day"])
    if match["step"]:
        resolved: date | None = (today + relativedelta(months=STEPS[match["step"]])).replace(day=day)
    elif dated := (later := _DATED_AFTER.match(context.after)) or _DATED_BEFORE.search(context.before):
        other = DATES.read(dated[1], Context(context.now, context.locale))
        is_in_order = other and other.day and (day < other.day.day if later else day > other.day.day)
        resolved = other.day.replace(day=day) if other and other.day and is_in_order else None
    elif match["last"]:
        resolved = next((option for option in _in_months(day, today, range(0, -3, -1)) if option < today), None)
    else:
        resolved = next((option for option in _in_months(day, today, range(3)) if option >= today), None)
    return Moment(resolved) if resolved and WEEKDAYS.get(match["weekday"]) in (None, resolved.weekday()) else None


def _in_months(day: int, today: date, steps: range) -> Iterator[date]:
    """That day in each of the months that lie `steps` from this one."""
    for step in steps:
        with suppress(ValueError):  # the month is too short
            yield (today + relativedelta(months=step)).replace(day=day)


@DATES.rule(rf"{_STEP} {_PERIOD}")
@DATES.rule(rf"{_PERIOD} (?:after next|(?P<back>before last))")
def _period(match: Match, context: Context) -> Moment:
    today, unit, parts = context.now.date(), CALENDAR_UNITS[match["unit"]], match.groupdict()
    step = STEPS[match["step"]] if "step" in parts else -2 if match["back"] else 2
    if unit == "week":
        return Moment(_monday(today, step), grain=unit)
    first = today + relativedelta(months=step, day=1) if unit == "month" else date(today.year + step, 1, 1)
    return Moment(first, grain=unit)


@DATES.rule(rf"(?:{_STEP} )?{_WEEKEND}", lambda match: bool(match["step"]) or _after_day_preposition(match))
def _weekend(match: Match, context: Context) -> Moment:
    return Moment(_monday(context.now.date(), STEPS.get(match["step"], 0)) + timedelta(5))


@DATES.rule(rf"(?:end of|ende) (?:the |des |{_STEP} )?(?:month|monats?)|monatsende")
def _end_of_the_month(match: Match, context: Context) -> Moment:
    return Moment(context.now.date() + relativedelta(months=STEPS.get(match["step"], 0), day=31))


@DATES.rule(rf"(?:end of|ende) {_MONTH}{_OF_YEAR}")
def _end_of_a_named_month(match: Match, context: Context) -> Moment:
    month = MONTHS[match["month"]]
    year = _year(match, context) or _coming_year(month, context)
    return Moment(date(year, month, 1) + relativedelta(day=31))


@DATES.rule(
    rf"{_MONTH}{_OF_YEAR}", lambda match: bool(match["year"] or match["step"]) or _after_period_preposition(match)
)
def _month(match: Match, context: Context) -> Moment:
    month = MONTHS[match["month"]]
    return Moment(date(_year(match, context) or _coming_year(month, context), month, 1), grain="month")


@DATES.rule(rf"{_STEP} {_MONTH}", lambda match: match[0] != "this may")
def _month_from_now(match: Match, context: Context) -> Moment:
    month, step, now = MONTHS[match["month"]], STEPS[match["step"]], context.now
    is_still_this_year = (step > 0 and month > now.month) or (step < 0 and month < now.month)
    years = step - (step // abs(step) if is_still_this_year else 0)
    return Moment(date(now.year + years, month, 1), grain="month")


@DATES.rule(r"(?P<year>(?:19|20)\d\d)", lambda match: _after_year_preposition(match) and counts_nothing(match))
def _whole_year(match: Match, _: Context) -> Moment:
    return Moment(date(int(match["year"]), 1, 1), grain="year")


def _monday(today: date, weeks_ahead: int) -> date:
    return today + timedelta(-today.weekday(), weeks=weeks_ahead)


def _coming(weekday: int, earliest: date) -> date:
    """The first such weekday on or after `earliest`."""
    return earliest + timedelta((weekday - earliest.weekday()) % 7)
