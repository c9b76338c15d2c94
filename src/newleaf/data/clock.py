"""The time that "tomorrow" counts from, and the time zone in which it does."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from newleaf.data.text import excerpt
from newleaf.errors import NewleafError

_YEARS = range(1900, 3000)


@dataclass(frozen=True)
class Clock:
    moment: datetime | None = None  # None runs with the machine's clock
    zone: tzinfo | None = None  # None leaves the choice to the model

    @classmethod
    def of(cls, now: "Now" = None, timezone: str | None = None) -> "Clock":
        """Make a clock from a user's options. With no `timezone`, an offset in `now` stands for one."""
        if isinstance(now, Clock):
            return now
        moment = None if now is None else _moment(now)
        if timezone and not zone_name(timezone):
            raise NewleafError(f"There is no time zone {excerpt(timezone)}. Give a name such as Europe/Berlin.")
        return cls(moment, _zone(timezone) if timezone else moment.tzinfo if moment else None)

    def stopped(self) -> "Clock":
        """A copy that shows the same time however long the work takes."""
        return replace(self, moment=self.moment or datetime.now(UTC))

    def local(self, usual_zone: str = "") -> datetime:
        """The time in this clock's zone, or else in the usual one. In the machine's own zone it has no tzinfo."""
        zone, moment = self.zone or _zone(usual_zone), self.moment or datetime.now(UTC)
        return (moment.astimezone(zone) if moment.tzinfo else moment).replace(tzinfo=zone)


Now = datetime | str | Clock | None


def zone_name(name: str) -> str | None:
    """The zone's name as the time zone database spells it, or None if there is no such zone."""
    return _zone_names().get(name.strip().lower().replace(" ", "_"))


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _zone(given: str) -> ZoneInfo | None:
    return ZoneInfo(name) if given and (name := zone_name(given)) else None


def _moment(now: datetime | str) -> datetime:
    try:
        moment = datetime.fromisoformat(str(now).strip())
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise NewleafError(
            f"The reference time {excerpt(str(now))} cannot be read. Write it as in 2022-03-15T09:00, "
            f"in a year from {_YEARS[0]} to {_YEARS[-1]}."
        )
    return now if isinstance(now, datetime) else moment
