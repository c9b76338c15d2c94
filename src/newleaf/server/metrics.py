"""Prometheus metrics. No label holds anything that a client chose, so their number is bounded."""

from collections import deque
from collections.abc import Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from newleaf.model import Prediction

_LATENCY_BUCKETS = 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10  # seconds
_RECENT = 1000  # inputs over which the share of unknowns is taken


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("newleaf_requests", "Requests.", ["route", "status"], registry=registry)
        self.latency = Histogram(
            "newleaf_request_seconds", "Time to reply.", ["route"], buckets=_LATENCY_BUCKETS, registry=registry
        )
        self.predictions = Counter("newleaf_predictions", "Inputs answered.", registry=registry)
        self.unknowns = Counter("newleaf_unknowns", "Inputs answered unknown.", registry=registry)
        self.classes = Counter(
            "newleaf_class_predictions", "Inputs answered with each class.", ["label"], registry=registry
        )
        self.batch_size = Histogram(
            "newleaf_batch_size", "Inputs answered together.", buckets=[2**n for n in range(9)], registry=registry
        )
        self.waiting = Gauge("newleaf_waiting_requests", "Requests in the queue.", registry=registry)
        self.workers = Gauge("newleaf_workers", "Processes that run the live model.", registry=registry)
        self.release = Gauge("newleaf_live_release", "The release that answers.", registry=registry)
        self.inbox = Gauge("newleaf_inbox_size", "Distinct inputs in the project's inbox.", registry=registry)
        self.recorded = Counter("newleaf_recorded", "Inputs recorded.", registry=registry)
        self.unrecorded = Counter("newleaf_unrecorded", "Inputs that could not be recorded.", registry=registry)
        self.duckling_failures = Counter("newleaf_duckling_failures", "Failed calls to Duckling.", registry=registry)
        self._requests_of, self._latency_of = cache(self.requests.labels), cache(self.latency.labels)
        self._was_unknown = deque[bool](maxlen=_RECENT)
        share = Gauge("newleaf_unknown_share", f"Of the last {_RECENT:,} inputs.", registry=registry)
        share.set_function(lambda: self._was_unknown.count(True) / len(self._was_unknown) if self._was_unknown else 0)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests_of(route, status).inc()
        self._latency_of(route).observe(seconds)

    def count_answers(self, answers: Sequence[Prediction]) -> None:
        self.predictions.inc(len(answers))
        for answer in answers:
            (self.unknowns if answer.label is None else self.classes.labels(answer.label)).inc()
            self._was_unknown.append(answer.label is None)
