"""Whether a candidate's share of the inbox's traffic is rising."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Literal

from scipy.special import bdtr

Trend = Literal["rising", "steady", "falling"]
_PERIODS = 30  # only the latest count
_RECENT_SHARE = 1 / 3
_CHANGE, _CHANCE = 1.5, 0.05  # the least ratio of two rates that is a trend, and the binomial test's level


def trend(of_candidate: Mapping[str, int], overall: Mapping[str, int]) -> Trend | None:
    """Compare a candidate's share of the last third of the traffic with its share of the rest.

    Both arguments count sightings by period. With fewer than two periods there is no trend.
    """
    periods = sorted((period for period in overall if overall[period]), reverse=True)[:_PERIODS]
    if len(periods) < 2:
        return None
    *totals, total = accumulate(overall[period] for period in periods)
    last = min(range(len(totals)), key=lambda place: abs(totals[place] / total - _RECENT_SHARE))
    share, counts = totals[last] / total, [of_candidate.get(period, 0) for period in periods]
    recent, earlier = sum(counts[: last + 1]), sum(counts[last + 1 :])

    def is_rarer(count: int, its_share: float, other: int) -> bool:
        differs = _CHANGE * count / its_share < other / (1 - its_share)
        return differs and bdtr(count, count + other, its_share) < _CHANCE

    if is_rarer(earlier, 1 - share, recent):
        return "rising"
    return "falling" if is_rarer(recent, share, earlier) else "steady"
