"""Prometheus metrics. No label holds a text or anything else that a caller chose."""

import collections
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from farz.desk.monitor import Report
from farz.model.prediction import Prediction
from farz.opinion.language_model import Usage

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""Where this variable is set, the library adds up the counts of all the workers."""


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        self._requests = Counter("farz_requests", "Requests answered", ["route", "status"], registry=registry)
        self._seconds = Histogram("farz_request_seconds", "Time to answer", ["route"], registry=registry)
        self._outcomes = Counter("farz_predictions", "Texts classified, by outcome", ["outcome"], registry=registry)
        about = "1 while recent texts clearly differ from the training file"
        self.traffic_changed = Gauge("farz_traffic_changed", about, registry=registry, multiprocess_mode="livemax")
        self._llm_calls = Counter("farz_llm_calls", "Calls to the language model", registry=registry)
        self._llm_failures = Counter("farz_llm_failures", "Questions that got no opinion", registry=registry)
        self._llm_counted, self._llm_lock = (0, 0), threading.Lock()
        ProcessCollector(registry=registry)

    def request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def predicted(self, predictions: Iterable[Prediction]) -> None:
        for reason, count in collections.Counter(prediction.reason for prediction in predictions).items():
            self._outcomes.labels(reason or "automatic").inc(count)

    def asked(self, usage: Usage) -> None:
        with self._llm_lock:
            (n_calls, n_failures), self._llm_counted = self._llm_counted, (usage.calls, usage.n_failures)
            self._llm_calls.inc(self._llm_counted[0] - n_calls)
            self._llm_failures.inc(self._llm_counted[1] - n_failures)

    def text(self, report: Report | None, is_store_well: bool | None) -> bytes:
        collector = MultiProcessCollector(None) if SHARED_FOLDER in os.environ else self._registry
        families = list(collector.collect())
        families.append(_gauge("review_share", "Share sent to review since the start", _review_share(families)))
        families.append(_gauge("store_up", "1 while the review store can be written", is_store_well))
        return generate_latest(_Families(families + list(_of_report(report) if report else ())))


@dataclass
class _Families(Collector):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _review_share(families: Iterable[Metric]) -> float:
    samples = (sample for family in families for sample in family.samples if sample.name == "farz_predictions_total")
    counts = {sample.labels["outcome"]: sample.value for sample in samples}
    return 1 - counts.get("automatic", 0) / sum(counts.values()) if counts else 0


def _gauge(name: str, about: str, value: float | None) -> Metric:
    return _gauges(name, about, [], {(): value})


def _gauges(name: str, about: str, labels: Sequence[str], values: Mapping[Any, float | None]) -> Metric:
    """What has not been measured has no sample."""
    family = GaugeMetricFamily(f"farz_{name}", about, labels=labels)
    for key, value in values.items():
        if value is not None:
            family.add_metric(key, value)
    return family


def _of_report(report: Report) -> Iterator[Metric]:
    drift, precision = report.drift, report.live_precision
    shares = {(str(one.label), "recent"): one.share for one in report.class_mix}
    shares |= {(str(one.label), "expected"): one.expected for one in report.class_mix}
    yield _gauges("class_share", "Each class's share of the labels", ["label", "of"], shares)
    yield _gauge("class_mix_distance", "Share of the texts that moved to other classes", drift.class_mix_distance)
    yield _gauge("class_mix_changed", "1 while the class mix clearly differs", drift.class_mix_changed)
    yield _gauge("unfamiliar_share", "Share of the recent texts that are unfamiliar", drift.unfamiliar_share)
    yield _gauge("unfamiliar_rose", "1 while that share is clearly above the usual", drift.unfamiliar_rose)
    yield _gauge("precision_target", "How often automatic decisions should be right", precision.target)
    if not (queue := report.queue):
        return
    yield _gauge("queue_waiting", "Questions that wait for a person", queue.waiting)
    yield _gauge("queue_urgent", "Urgent questions that wait for a person", queue.urgent)
    yield _gauge("queue_spot_checks", "Spot checks that nobody has done yet", queue.spot_checks)
    yield _gauge("queue_oldest_seconds", "How long the oldest question has waited", queue.oldest_seconds or 0)
    yield _gauge("queue_oldest_urgent_seconds", "The same for urgent questions", queue.oldest_urgent_seconds or 0)
    waits: dict[tuple[str, str], float | None] = {}
    for questions, measured in (("all", report.waits), ("urgent", report.urgent_waits)):
        waits |= {(questions, "median"): measured.median_seconds, (questions, "p90"): measured.p90_seconds}
    yield _gauges("wait_seconds", "From arrival to decision", ["questions", "statistic"], waits)
    yield _gauge("live_precision", "Share of the spot checks that agree with the model", precision.precision)
    bounds = dict(zip([("lower",), ("upper",)], precision.interval or (), strict=False))
    yield _gauges("live_precision_bound", "Its 95% interval", ["bound"], bounds)
    decided: dict[tuple[str, str], int] = {}
    agreed: dict[tuple[str, str], int] = {}
    for one in report.agreement:
        decided |= {(str(one.label), "spot_check"): one.spot_checks, (str(one.label), "review"): one.reviews}
        agreed |= {
            (str(one.label), "spot_check"): one.spot_checks_agreed,
            (str(one.label), "review"): one.reviews_agreed,
        }
    yield _gauges("class_decided", "Decisions, by the model's label", ["label", "kind"], decided)
    yield _gauges("class_agreed", "Those that kept the model's label", ["label", "kind"], agreed)
