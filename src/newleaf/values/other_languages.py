"""Days in languages other than English and German, which dateparser reads. It guesses freely, so it is restricted."""

import re

from newleaf.values.grammar import Context
from newleaf.values.moment import Moment

_HAS_A_WORD = re.compile(r"[^\W\d]{3}|[^\W\d\0-\u024f]")  # of a number alone, it would make up the rest


def read_day(words: str, context: Context) -> Moment | None:
    if context.locale.language in ("", "en", "de") or not _HAS_A_WORD.search(words):
        return None
    from dateparser.date import DateDataParser

    settings = {
        "RELATIVE_BASE": context.now.replace(tzinfo=None),
        "PREFER_DATES_FROM": "future",
        "PARSERS": ["relative-time", "absolute-time"],
        "RETURN_TIME_AS_PERIOD": True,
    }
    try:
        parsed = DateDataParser([context.locale.language], settings=settings).get_date_data(words)
    except (ValueError, OverflowError):  # also for a language that it lacks
        return None
    return Moment(parsed.date_obj.date()) if parsed.date_obj and parsed.period == "day" else None
