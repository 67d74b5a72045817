"""From a source to the store: reads each machine's rows, trains in batches and publishes the models."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tagwatch import data
from tagwatch.errors import ArtifactError, NotFound, TagwatchError
from tagwatch.scoring.model import Model
from tagwatch.spec import Machine
from tagwatch.store import Store
from tagwatch.training import promotion, retraining
from tagwatch.training.fitters import Advance, fitter_for
from tagwatch.training.history import History, fingerprint
from tagwatch.training.models import Request, as_failure, train_models

# Machines are gathered into one stack until they hold this many readings, which bounds the memory.
_BATCH_READINGS = 26_000_000


@dataclass(frozen=True)
class Incumbent:
    """What a scheduled candidate must stand comparison with."""

    current: Model
    # The last normal that a person accepted, by a change of spec or by hand. None when a person asks for
    # this retraining: periods in alarm are still left out, but there is no comparison.
    accepted: Model | None


@dataclass(frozen=True)
class Order:
    machine: Machine
    source: data.Source
    revision: str
    start: int | None = None
    end: int | None = None
    incumbent: Incumbent | None = None


@dataclass(frozen=True)
class Outcome:
    order: Order
    model: Model | None = None  # as published
    error: TagwatchError | None = None
    verdict: dict[str, Any] | None = None  # with an incumbent: `promote`, `reason` and the figures
    reused: bool = False  # the store already had this model, so nothing was fitted


def train_orders(
    orders: Iterable[Order], store: Store, advance: Advance = lambda share: None, reuse: bool = False
) -> Iterator[Outcome]:
    """Yield each order's outcome as soon as it is known. `advance` counts machines, in fractions.

    With `reuse`, a machine whose newest model has the same training hash and rows is not fitted again.
    """
    batch: list[tuple[Order, Request]] = []
    for order in sorted(orders, key=lambda order: order.machine.spec.detector.kind):
        if batch and batch[0][0].machine.spec.detector.kind != order.machine.spec.detector.kind:
            yield from _train(batch, store, advance)
        try:
            prepared = _prepare(order, store, reuse)
        except Exception as error:
            prepared = Outcome(order, error=as_failure(order.machine, error))
        if isinstance(prepared, Outcome):
            advance(1)
            yield prepared
            continue
        batch.append((order, prepared))
        stacks = getattr(fitter_for(order.machine.spec), "STACKS", False)
        if not stacks or sum(request.history.frame.values.size for _, request in batch) >= _BATCH_READINGS:
            yield from _train(batch, store, advance)
    if batch:
        yield from _train(batch, store, advance)


def _prepare(order: Order, store: Store, reuse: bool) -> Request | Outcome:
    # A trainer may have died between publishing and reporting.
    if order.revision in store.revisions(order.machine.name):
        model = store.load(order.machine.name, order.revision)
        return Outcome(order, model, verdict=model.report.get("verdict"), reused=True)
    prepared = data.read_training(order.machine, order.source, order.start, order.end)
    folder = order.source.access.folder
    report = {
        "quality": prepared.quality,
        "fingerprint": fingerprint(prepared.frame),
        "folder": folder and str(folder),
    }
    if reuse and (kept := _unchanged(order, report, store)):
        return Outcome(order, kept, reused=True)
    if order.incumbent is None:
        return Request(History.of(order.machine, prepared.frame), order.revision, report)

    current, accepted = order.incumbent.current.with_settings(order.machine), order.incumbent.accepted
    if accepted is None:
        healthy = retraining.healthy_rows(current, prepared.frame)
        return Request(History.of(order.machine, healthy), order.revision, report)
    rows, held_out = retraining.divide(current, prepared.frame)

    def compare(candidate: Model) -> dict[str, Any]:
        baseline = accepted.with_settings(order.machine)
        return {"verdict": promotion.judge(candidate, current, baseline, prepared.frame, held_out)}

    return Request(History.of(order.machine, rows), order.revision, report, compare)


def _unchanged(order: Order, report: dict[str, Any], store: Store) -> Model | None:
    try:
        newest = store.load(order.machine.name)
    except (NotFound, ArtifactError):
        return None
    rows = report["fingerprint"]
    if (newest.machine.training_hash, newest.report.get("fingerprint")) != (
        order.machine.training_hash,
        rows,
    ):
        return None
    if newest.machine.model_dump() == order.machine.model_dump() and newest.folder == report["folder"]:
        return newest
    restated = Model(order.machine, order.revision, newest.tensors, newest.report | report)
    store.publish(restated)
    return restated


def _train(batch: list[tuple[Order, Request]], store: Store, advance: Advance) -> Iterator[Outcome]:
    """Trains and empties the batch."""
    orders = [order for order, _ in batch]
    results = train_models([request for _, request in batch], advance)
    batch.clear()
    for order, result in zip(orders, results, strict=True):
        if isinstance(result, TagwatchError):
            yield Outcome(order, error=result)
            continue
        try:
            published = result if store.publish(result) else store.load(order.machine.name, order.revision)
            yield Outcome(order, published, verdict=published.report.get("verdict"))
        except TagwatchError as error:
            yield Outcome(order, error=error)
