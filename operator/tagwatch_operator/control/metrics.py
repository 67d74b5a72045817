"""The counters that the operator's passes keep."""

from datetime import datetime

from prometheus_client import Counter, Gauge, Histogram

from tagwatch_operator.resources import Json

# `namespace` would collide with the label that Prometheus gives the operator's own pod.
FLEET_LABELS = ("fleet_namespace", "fleet")

RECONCILES = Counter("tagwatch_operator_reconciles", "Passes, by kind and result.", ("kind", "result"))
RECONCILE_DURATION = Histogram(
    "tagwatch_operator_reconcile_duration_seconds", "Time for one pass.", ("kind",)
)
WATCH_EVENTS = Counter("tagwatch_operator_watch_events", "Events from the API server.", ("resource",))
LAST_RESYNC = Gauge("tagwatch_operator_last_resync_timestamp_seconds", "When all was last listed afresh.")
JOBS = Gauge("tagwatch_training_jobs", "Training Jobs that have not ended.", FLEET_LABELS)
TRAININGS = Counter("tagwatch_trainings", "Trainings that ended, by outcome.", (*FLEET_LABELS, "outcome"))
TRAINING_DURATION = Histogram(
    "tagwatch_training_duration_seconds",
    "From a trainer taking a revision up to its outcome.",
    FLEET_LABELS,
    buckets=(1, 3, 10, 30, 100, 300, 1000, 3000, 10_000),
)


def count_training(fleet: tuple[str, str], status: Json) -> None:
    TRAININGS.labels(*fleet, status["outcome"]).inc()
    if "startedAt" in status:
        taken = datetime.fromisoformat(status["finishedAt"]) - datetime.fromisoformat(status["startedAt"])
        TRAINING_DURATION.labels(*fleet).observe(taken.total_seconds())
