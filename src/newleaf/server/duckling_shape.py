"""Typed slots as the entities that Rasa makes of Duckling's matches, so that a bot's actions read them as before."""

from datetime import datetime, time, timedelta
from typing import Any
from urllib.parse import urlsplit

from newleaf.values import Duration, Moment, Money, Value, as_json

# Duckling's units for "dollars" and "pounds". Other currencies go by their codes.
_CURRENCY_UNITS = {"USD": "$", "GBP": "£", None: "unknown"}
_SECONDS = {
    "year": 365 * 86400,
    "month": 30 * 86400,
    "week": 7 * 86400,
    "day": 86400,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}


def details_of(type: str, value: Value, now: datetime) -> dict[str, Any]:
    """What Duckling has under `value`, and Rasa under `additional_info`."""
    match value:
        case Moment():
            instant = {"value": _instant(value, now), "grain": value.grain, "type": "value"}
            return {"values": [instant], **instant}
        case Money(amount, currency):
            unit = _CURRENCY_UNITS.get(currency, currency)
            return {"value": as_json("number", amount), "type": "value", "unit": unit}
        case Duration():
            return _duration_details(value)
        case str() if type == "url":
            return {"value": value, "domain": _domain(value), "type": "value"}
    return {"value": as_json(type, value), "type": "value"}


def _instant(moment: Moment, now: datetime) -> str:
    """Write a moment as an ISO time. A day starts at midnight, and a time with no day is its next occurrence."""
    start = datetime.combine(moment.day or now.date(), moment.time_of_day or time(), now.tzinfo)
    if not moment.day:
        step = timedelta(hours=12 if moment.either_half else 24)
        present = now.replace(second=0, microsecond=0, minute=0 if moment.grain == "hour" else now.minute)
        start = next(option for steps in range(-1, 3) if (option := start + steps * step) >= present)
    try:
        return (start if start.tzinfo else start.astimezone()).isoformat(timespec="milliseconds")
    except (OSError, OverflowError, ValueError):  # the machine's own zone does not reach that year
        return start.replace(tzinfo=now.astimezone().tzinfo).isoformat(timespec="milliseconds")


def _duration_details(duration: Duration) -> dict[str, Any]:
    """Give a duration as a whole number of the smallest unit that its words name.

    If that number is not whole, a smaller unit is taken: half an hour is 30 minutes.
    """
    in_years = duration.unit == "year" and not duration.months % 12
    years, months = (duration.months // 12, 0) if in_years else (0, duration.months)
    seconds = years * _SECONDS["year"] + months * _SECONDS["month"] + duration.days * 86400 + duration.seconds
    unit = next(unit for unit, size in _SECONDS.items() if size <= _SECONDS[duration.unit] and not seconds % size)
    count, normalized = seconds // _SECONDS[unit], {"value": seconds, "unit": "second"}
    return {"value": count, unit: count, "type": "value", "unit": unit, "normalized": normalized}


def _domain(url: str) -> str:
    return (urlsplit(url if "://" in url[:8] else f"//{url}").hostname or "").removeprefix("www.")
