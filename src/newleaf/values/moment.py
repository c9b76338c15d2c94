"""What the words of a date or a time come to."""

from dataclasses import dataclass
from datetime import UTC, date, time

from dateutil.relativedelta import relativedelta

from newleaf.values.durations import length_of
from newleaf.values.grammar import Context, Grammar, Match


@dataclass(frozen=True)
class Moment:
    """A day, a time of day, or both."""

    day: date | None = None
    time_of_day: time | None = None
    grain: str = "day"  # how fine it is: "March" has the grain month, and its first day stands for it
    either_half: bool = False  # "at 4" does not say whether it is before noon or after


def add_shifts(grammar: Grammar[Moment], length: str) -> None:
    """Add the rules that count a length of time from now, as "in 3 days" and "an hour ago" do."""
    for pattern in (
        rf"in {length}(?:'? time)?",
        rf"{length} (?:from now|later|später)",
        rf"{length}(?P<back> ago)",
        rf"(?P<back>vor ){length}",
    ):
        grammar.rule(pattern)(_shifted)


def _shifted(match: Match, context: Context) -> Moment:
    length, sign = length_of(match["length"], context.locale), -1 if match.groupdict().get("back") else 1
    moment = context.now + sign * relativedelta(months=length.months, days=length.days)
    if not length.seconds:
        return Moment(moment.date())
    # Hours pass in UTC, so that a change of the clocks counts.
    moment = (moment.astimezone(UTC) + sign * relativedelta(seconds=length.seconds)).astimezone(context.now.tzinfo)
    if length.seconds % 60:
        return Moment(moment.date(), moment.time().replace(microsecond=0), "second")
    return Moment(moment.date(), moment.time().replace(second=0, microsecond=0), "minute")
