"""What a command asks of the next release."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from newleaf.data import Example, Term
from newleaf.errors import NewleafError
from newleaf.model import Model
from newleaf.settings import REJECT_SHARE
from newleaf.tuning.options import Tuning


@dataclass(frozen=True)
class Request:
    allow: Collection[str] = ()
    force: bool = False
    promote: bool = True
    expect_live: int | None = None  # the release that the change was decided against
    examples: Sequence[Example] = ()
    terms: Sequence[Term] = ()
    fields: tuple[str, ...] = ()  # the columns that the examples were joined from
    tests: Sequence[Example] | None = None  # None keeps the remembered test set
    options: Mapping[str, Any] = field(default_factory=dict)  # settings to change; None keeps one
    tuning: Tuning | None = None
    baseline: Model | None = None  # an export to compare with, in place of the live release
    notes: Sequence[str] = ()


def settings_from(
    reject_share: float | None,
    unknown_rule: str | None,
    follow_traffic: bool | None,
    min_precision: float | None,
    min_confidence: float | None,
    self_train: bool | None,
    as_typed: bool | None,
) -> dict[str, Any]:
    """The settings that these options change. A reject_share and a threshold from traffic replace each other."""
    if follow_traffic and reject_share is not None:
        raise NewleafError("The threshold can follow a reject_share or the traffic, but not both.")
    return {
        "reject_share": REJECT_SHARE if follow_traffic else reject_share,
        "follow_traffic": follow_traffic if reject_share is None else False,
        "unknown_rule": unknown_rule,
        "min_precision": min_precision,
        "min_confidence": min_confidence,
        "self_train": self_train,
        "as_typed": as_typed,
    }
