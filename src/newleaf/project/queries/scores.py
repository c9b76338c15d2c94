"""How the live release does: on its classes, on traffic over time, and under a stricter threshold."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from newleaf.data.recordings import timestamp
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.traffic import score_traffic
from newleaf.memory import seldom_collecting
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
    loose: list[Pair]  # the answers with no least confidence: to traffic, if enough is labelled, or else to all
    is_traffic: bool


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

    @seldom_collecting()
    def overview(self) -> dict[str, Any]:
        with self.database.transaction() as db:
            descent, size = releases.descent(db, releases.find(db, None).release), inbox.size(db).inputs
            days = answers.by_day(db, timestamp(datetime.now(UTC) - timedelta(_DAYS - 1))[:10])
            version = releases.live_version(db), size and int(math.log(size, _INBOX_GROWTH)) + 1
        load = cache(self._live)  # at most once
        scores = self._scores(load)
        classes, on_inbox = scores.classes, self._on_inbox.get(version, lambda: self._score_inbox(load(), scores))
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
        """None of these figures is about slots."""
        with self.database.transaction() as db:
            return FittedRelease.stored(self.database, db, releases.find(db, None).release).without_slots()

    @seldom_collecting()
    def _scores(self, load: Callable[[], FittedRelease] | None = None) -> _HeldOut:
        def score() -> _HeldOut:
            release = (load or self._live)()
            labels = sum(example.traffic and example.reviewed for example in release.trained_on)
            is_traffic = sum(example.traffic for example, _ in release.held_out_answers()) >= FEWEST_OF_TRAFFIC
            loose = _loose_answers(release, is_traffic)
            return _HeldOut(summarise_classes(release), labels, self._gain(release), loose, is_traffic)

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

    def _score_inbox(self, release: FittedRelease, scores: _HeldOut) -> dict[str, Any]:
        with self.database.transaction() as db:
            sample = traffic_sample(db)
        counted, counts = release.counted_answers(sample), Counter[str | None]()
        for answer, count in counted:
            counts[answer.label] += count
        if (least := release.model.calibration.least_confidence) and scores.is_traffic:
            counted = _loosened(release).counted_answers(sample)
        return {"answers": counts, "trade": _trade(scores, counted if scores.is_traffic else [], least)}


def _loosened(release: FittedRelease) -> FittedRelease:
    calibration = replace(release.model.calibration, least_confidence=0.0)
    return replace(release, model=replace(release.model, calibration=calibration))


def _loose_answers(release: FittedRelease, of_traffic: bool) -> list[Pair]:
    """The held-out answers with no least confidence. Only an unknown one can change, so only those are asked again."""
    loose, found = _loosened(release), list[Pair]()
    for fold, pairs in release.held_out_by_fold.items():
        pairs = [pair for pair in pairs if pair[0].traffic or not of_traffic]
        if release.model.calibration.least_confidence:
            again = iter(loose.answered([example for example, answer in pairs if answer.label is None], fold))
            pairs = [next(again) if pair[1].label is None else pair for pair in pairs]
        found += pairs
    return found


def _trade(scores: _HeldOut, rest: Sequence[tuple[Prediction, int]], current: float) -> dict[str, Any] | None:
    """For each least confidence, the share that gets a class and the share of those that is right."""
    if not (pairs := scores.loose):
        return None

    def held_to(least: float, answer: Prediction) -> Prediction:
        return answer if answer.label is None or answer.confidence >= least else replace(answer, label=None)

    points = []
    for least in sorted({*_CONFIDENCES, current}):  # what one has turned down stays so under the next
        pairs, rest = [(e, held_to(least, a)) for e, a in pairs], [(held_to(least, a), n) for a, n in rest]
        points.append(vars(score_traffic(pairs, rest)) | {"min_confidence": least})
    return {"is_traffic": scores.is_traffic, "points": points, "current": current}


def _todays_name(label: str | None, descent: Sequence[Release]) -> str | None:
    for release in descent:
        label = release.changes["renamed"].get(label, label)
    return label


def _under_todays_names(counts: Counter[str | None], descent: Sequence[Release]) -> Counter[str | None]:
    renamed, renames = Counter[str | None](), [release for release in descent if release.changes["renamed"]]
    for label, count in counts.items():
        renamed[_todays_name(label, renames)] += count
    return renamed
