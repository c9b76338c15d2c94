"""How the live release does: on its classes, on traffic over time, and under a stricter threshold."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from newleaf.data import Input
from newleaf.data.recordings import timestamp
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.traffic import score_traffic
from newleaf.model import Prediction
from newleaf.project.features import FeatureSource
from newleaf.project.queries.remembered import Remembered
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.state import traffic_sample
from newleaf.project.scores import ClassSummary, summarise_classes
from newleaf.store import answers, inbox, releases
from newleaf.store.database import Database
from newleaf.store.releases import Release
from newleaf.training.folds import FEWEST_OF_TRAFFIC

_DAYS, _RELEASES, _CLASSES = 30, 12, 6  # how many of each are shown
_CONFIDENCES = 0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95
_INBOX_GROWTH = 1.2  # the inbox is sampled anew whenever it has grown by this factor


@dataclass(frozen=True)
class _HeldOut:
    classes: list[ClassSummary]
    labels: int  # examples that are traffic, labelled by people
    gain: dict[str, int] | None


class ScoreQueries:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._held_out, self._on_inbox = Remembered[_HeldOut](), Remembered[dict[str, Any]]()

    def classes(self) -> list[ClassSummary]:
        return self._scores().classes

    def teaching(self) -> dict[str, Any]:
        """How many labels of traffic the live release has learnt, and what they bought."""
        scores = self._scores()
        with self.database.transaction() as db:
            on_traffic = releases.find(db, None).gate["on_traffic"]
        return {"labels": scores.labels, "gain": scores.gain, "on_traffic": on_traffic, "needed": FEWEST_OF_TRAFFIC}

    def overview(self) -> dict[str, Any]:
        with self.database.transaction() as db:
            descent, size = releases.descent(db, releases.find(db, None).release), inbox.size(db).inputs
            days = answers.by_day(db, timestamp(datetime.now(UTC) - timedelta(_DAYS - 1))[:10])
            version = releases.live_version(db), size and int(math.log(size, _INBOX_GROWTH)) + 1
        classes, on_inbox = self.classes(), self._on_inbox.get(version, self._score_inbox)
        served, live = _under_todays_names(sum(days.values(), Counter()), descent), {row.label for row in classes}
        counts = served or on_inbox["answers"]
        weak = [row for row in classes if row.label and row.recall is not None and row.recall < 1]
        return self.teaching() | {
            "release": descent[-1].release,
            "days": [{"day": day, "requests": given.total(), "unknown": given[None]} for day, given in days.items()],
            "releases": [
                {"release": r.release, "created": r.created, "on_traffic": r.gate["on_traffic"]}
                for r in descent
                if r.gate["on_traffic"]
            ][-_RELEASES:],
            "counted": "requests" if served else "inbox",
            "total": counts.total(),
            "unknown": counts[None],
            "busiest": [item for item in counts.most_common() if item[0] and item[0] in live][:_CLASSES],
            "weakest": sorted(weak, key=lambda row: (row.recall, -counts[row.label]))[:_CLASSES],
            "trade": on_inbox["trade"],
            "min_precision": descent[-1].settings.get("min_precision", 0),
        }

    def _live(self) -> FittedRelease:
        with self.database.transaction() as db:
            return FittedRelease.stored(self.database, db, releases.find(db, None).release)

    def _scores(self) -> _HeldOut:
        def score() -> _HeldOut:
            release = self._live()
            labels = sum(example.traffic and example.reviewed for example in release.trained_on)
            return _HeldOut(summarise_classes(release), labels, self._gain(release))

        with self.database.transaction() as db:
            version = releases.live_version(db)
        return self._held_out.get(version, score)

    def _gain(self, release: FittedRelease) -> dict[str, int] | None:
        """On the labelled traffic, the last release before any was labelled, against this one's held-out heads."""
        pairs = [(example, answer) for example, answer in release.held_out_answers() if example.traffic]
        with self.database.transaction() as db:
            descent = releases.descent(db, release.model.release)
            first = releases.first_with_traffic(db, [record.release for record in descent])
            earlier = [record for record in descent if first and record.release < first]
            if len(pairs) < FEWEST_OF_TRAFFIC or not earlier or earlier[-1].pruned:
                return None
            model = releases.load_model(self.database, db, earlier[-1].release, release.model.encoder)
        inputs, since = [example.input for example, _ in pairs], descent[len(earlier) :]
        before = model.without_slots().answer(inputs, FeatureSource.of(model, self.database.cache).features(inputs))
        return {
            "release": model.release,
            "inputs": len(pairs),
            "before": sum(_todays_name(a.label, since) == e.label for (e, _), a in zip(pairs, before, strict=True)),
            "after": sum(answer.label == example.label for example, answer in pairs),
        }

    def _score_inbox(self) -> dict[str, Any]:
        release = self._live()
        with self.database.transaction() as db:
            sample = traffic_sample(db)
        counts = Counter[str | None]()
        for answer, count in release.counted_answers(sample):
            counts[answer.label] += count
        return {"answers": counts, "trade": _trade(release, sample)}


def _trade(release: FittedRelease, sample: Mapping[Input, int]) -> dict[str, Any] | None:
    """For each least confidence, the share that gets a class and the share of those that is right."""
    calibration = release.model.calibration
    loose = replace(release, model=replace(release.model, calibration=replace(calibration, least_confidence=0.0)))
    pairs: Sequence[Pair] = loose.held_out_answers()
    of_traffic = [(example, answer) for example, answer in pairs if example.traffic]
    is_traffic = len(of_traffic) >= FEWEST_OF_TRAFFIC
    if not (pairs := of_traffic if is_traffic else pairs):
        return None
    rest = loose.counted_answers(sample) if is_traffic else []

    def held_to(least: float, answer: Prediction) -> Prediction:
        return answer if answer.confidence >= least else replace(answer, label=None)

    points = [
        vars(score_traffic([(e, held_to(least, a)) for e, a in pairs], [(held_to(least, a), n) for a, n in rest]))
        | {"min_confidence": least}
        for least in sorted({*_CONFIDENCES, calibration.least_confidence})
    ]
    return {"is_traffic": is_traffic, "points": points, "current": calibration.least_confidence}


def _todays_name(label: str | None, descent: Sequence[Release]) -> str | None:
    for release in descent:
        label = release.changes["renamed"].get(label, label)
    return label


def _under_todays_names(counts: Counter[str | None], descent: Sequence[Release]) -> Counter[str | None]:
    renamed, renames = Counter[str | None](), [release for release in descent if release.changes["renamed"]]
    for label, count in counts.items():
        renamed[_todays_name(label, renames)] += count
    return renamed
