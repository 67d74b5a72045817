"""What a server tells Prometheus. None of it is a reading.

The machines' series are written as text here, which spares an object for each of tens of thousands.
"""

import time
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from tagwatch.frame import SECOND
from tagwatch.metric_labels import copied_labels
from tagwatch.server import status
from tagwatch.server.fleet import ServedFleet

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# Each machine shows its worst tags: as many as share this many series evenly, within these bounds.
TAG_SERIES, FEWEST_TAGS, MOST_TAGS = 15_000, 3, 50

_GAUGES = {
    "tagwatch_state": "1 for the state that the machine is in.",
    "tagwatch_alarm": "1 while an alarm is open.",
    "tagwatch_alarm_start_timestamp_seconds": "When the open alarm began.",
    "tagwatch_alarm_top_tag": "1 for the tag that adds most to the open alarm.",
    "tagwatch_alarm_level": "The calibrated score of the newest row; 1 is the alarm line.",
    "tagwatch_total_anomaly_confidence": "The newest row's total error over its threshold.",
    "tagwatch_tag_anomaly_confidence": "A tag's error over its threshold, for the machine's worst tags.",
    "tagwatch_missing_tags": "How many tags have no reading in the newest row.",
    "tagwatch_last_scored_timestamp_seconds": "The time of the newest scored row.",
    "tagwatch_model_info": "1 for the revision that is served.",
}
_METHODS = frozenset({"GET", "HEAD", "POST", "DELETE"})

_REGISTRY = CollectorRegistry()
ProcessCollector(registry=_REGISTRY)
_REQUESTS = Counter(
    "tagwatch_http_requests", "Requests answered.", ["route", "method", "code"], registry=_REGISTRY
)
_REQUEST_SECONDS = Histogram(
    "tagwatch_http_request_duration_seconds",
    "How long requests took.",
    ["route"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10),
    registry=_REGISTRY,
)
_READS = Counter("tagwatch_source_reads", "Live reads of a source.", ["source", "result"], registry=_REGISTRY)
_READ_SECONDS = Histogram(
    "tagwatch_source_read_duration_seconds",
    "How long live reads took.",
    ["source"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
    registry=_REGISTRY,
)
ROWS_SCORED = Counter("tagwatch_rows_scored", "Rows scored live.", ["source"], registry=_REGISTRY)


def observe_request(route: str, method: str, code: int, seconds: float) -> None:
    """`route` is the pattern, never the path, which would make a series for each machine."""
    count, duration = _request_series(route, method if method in _METHODS else "other", code)
    count.inc()
    duration.observe(seconds)


@lru_cache(maxsize=1024)
def _request_series(route: str, method: str, code: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, method, str(code)), _REQUEST_SECONDS.labels(route)


def observe_read(source: str, result: str, seconds: float) -> None:
    _READS.labels(source, "error")  # a rate needs the series to exist before the first failure
    _READS.labels(source, result).inc()
    _READ_SECONDS.labels(source).observe(seconds)


def render(fleet: ServedFleet, now: int | None = None) -> bytes:
    now = time.time_ns() if now is None else now
    tags_each = min(max(TAG_SERIES // max(len(fleet), 1), FEWEST_TAGS), MOST_TAGS)
    lines = {name: [f"# HELP {name} {meaning}\n# TYPE {name} gauge\n"] for name, meaning in _GAUGES.items()}
    for served in fleet:
        labels = {"fleet": fleet.name, "machine": served.name} | copied_labels(
            fleet.metric_labels, served.labels
        )
        own = ",".join(_label(name, value) for name, value in labels.items())
        revision = served.model.revision if served.model else None
        for name, more, value in _samples(status.current(served, now), revision, tags_each):
            if value is not None:
                lines[name].append(f"{name}{{{own}{more and ','}{more}}} {value}\n")
    machines = "".join(line for family in lines.values() if len(family) > 1 for line in family)
    return machines.encode() + generate_latest(_WithFleet(fleet.name))


def _samples(
    found: status.Status, revision: str | None, tags: int
) -> Iterator[tuple[str, str, float | None]]:
    yield "tagwatch_state", _label("state", found.state), 1
    if revision is None:
        return
    yield "tagwatch_model_info", _label("revision", revision), 1
    # Until history has been replayed nothing is known, and a 0 would end an alert that should go on.
    if found.fresh_until is not None or found.state == status.STALE:
        yield "tagwatch_alarm", "", int(found.alarm_since is not None)
    if found.alarm_since is not None:
        yield "tagwatch_alarm_start_timestamp_seconds", "", found.alarm_since / SECOND
        if found.top_tag:
            yield "tagwatch_alarm_top_tag", _label("tag", found.top_tag), 1
    if found.time is not None:
        yield "tagwatch_alarm_level", "", found.alarm_level
        yield "tagwatch_total_anomaly_confidence", "", found.total_confidence
        yield "tagwatch_missing_tags", "", len(found.missing_tags)
        yield "tagwatch_last_scored_timestamp_seconds", "", found.time / SECOND
    if found.confidence is not None:
        worst = np.argsort(-found.confidence)[:tags]
        for place, value in zip(worst.tolist(), found.confidence[worst].tolist(), strict=True):
            yield (
                "tagwatch_tag_anomaly_confidence",
                _label("tag", found.targets[place]),
                value if value == value else None,
            )


def _label(name: str, value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{name}="{escaped}"'


class _WithFleet(Collector):
    def __init__(self, fleet: str) -> None:
        self._fleet = fleet

    def collect(self) -> Iterator[Metric]:
        for metric in _REGISTRY.collect():
            metric.samples = [
                sample._replace(labels={"fleet": self._fleet, **sample.labels})
                for sample in metric.samples
                if not sample.name.endswith("_created")
            ]
            yield metric
