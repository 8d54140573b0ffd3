"""Prometheus metrics. No label holds a text or anything else that a caller chose."""

from collections import Counter as Tally
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from farz.model.prediction import Prediction


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("farz_requests", "Requests answered", ["route", "status"], registry=registry)
        self.seconds = Histogram("farz_request_seconds", "Time to answer", ["route"], registry=registry)
        self.outcomes = Counter("farz_predictions", "Texts classified, by outcome", ["outcome"], registry=registry)
        self.traffic_changed = Gauge(
            "farz_traffic_changed", "1 while recent texts clearly differ from the training file", registry=registry
        )
        self.reviewed = self.total = 0
        share = Gauge(
            "farz_review_share", "Share of the texts since the start that were sent to review", registry=registry
        )
        share.set_function(lambda: self.reviewed / max(self.total, 1))

    def request(self, route: str, status: int, seconds: float) -> None:
        self.requests.labels(route, status).inc()
        self.seconds.labels(route).observe(seconds)

    def predicted(self, predictions: Iterable[Prediction]) -> None:
        for reason, count in Tally(prediction.reason for prediction in predictions).items():
            self.outcomes.labels(reason or "automatic").inc(count)
            self.total += count
            self.reviewed += count * (reason is not None)

    def text(self) -> bytes:
        return generate_latest(self.registry)
