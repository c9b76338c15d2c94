"""The value of a span's words."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any

from newleaf.data.text import plain
from newleaf.values.contacts import read_email, read_phone, read_url
from newleaf.values.datetimes import read_moment
from newleaf.values.digits import in_digits
from newleaf.values.durations import DURATIONS, Duration
from newleaf.values.grammar import AROUND, Context, Grammar
from newleaf.values.moment import Moment
from newleaf.values.money import MONEY, Money
from newleaf.values.neighbours import is_part_of_a_phrase
from newleaf.values.numbers import NUMBERS, ORDINALS
from newleaf.values.other_languages import read_day

Value = Moment | Duration | Money | Decimal | int | str
GRAMMARS: dict[str, Grammar[Any]] = {"duration": DURATIONS, "money": MONEY, "number": NUMBERS, "ordinal": ORDINALS}
_ENDS_A_RANGE = re.compile(r"\d[-–]$")  # as "3 days" does in "2-3 days"
_MINUTES_TO = re.compile(r"(?<!from )\b(?:five|ten) to $", re.IGNORECASE)  # "ten to eight pm" may be a range
_LONGEST, _LONGEST_URL = 120, 2600  # characters


def read(type: str, words: str, context: Context) -> Value | None:
    """The value of a span's words. None if they are not of this type, or could mean several things."""
    if len(words) > (_LONGEST_URL if type == "url" else _LONGEST):
        return None
    words = plain(words).text
    if type in ("email", "url"):
        return read_email(words) if type == "email" else read_url(words)
    digits = in_digits(words, context.locale.language).text
    if type == "phone":
        return read_phone(digits, context.locale.region)
    if type in ("duration", "money") and _ENDS_A_RANGE.search(context.before[-AROUND:]):
        return None
    if (
        type == "datetime"
        and context.locale.language == "de"
        and context.before.endswith("So ")
        and digits[:1].isdigit()
    ):
        return None  # "So 19 Uhr" is on Sunday, or at about that time
    if type in ("time", "datetime") and _MINUTES_TO.search(context.before[-AROUND:]):
        return None
    before, after = (
        in_digits(side, context.locale.language).text for side in (context.before[-AROUND:], context.after[:AROUND])
    )
    context = replace(context, before=before, after=after)
    if type in GRAMMARS:
        value = GRAMMARS[type].read(digits, context)
        return None if is_part_of_a_phrase(value, digits, context) else value
    moment = read_moment(digits, context) or read_day(words, context)
    if moment and is_part_of_a_phrase(moment, digits, context):
        return None
    if moment and type == "date":
        return Moment(moment.day, grain="day" if moment.time_of_day else moment.grain) if moment.day else None
    return moment if moment and (type == "datetime" or moment.time_of_day) else None


def as_json(type: str, value: Value | None) -> Any:
    """What a slot of this type shows as `resolved`."""
    match value:
        case Moment(day, time_of_day, grain):
            clock = time_of_day.isoformat("seconds" if grain == "second" else "minutes") if time_of_day else None
            return clock if type == "time" else "T".join(filter(None, [day.isoformat() if day else None, clock]))
        case Money(amount, currency):
            return {"amount": float(amount), "currency": currency}
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case Duration():
            return str(value)
    return value
