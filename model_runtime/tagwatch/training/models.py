"""Trains models from prepared rows, many at a time. One machine's failure is that machine's alone."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from tagwatch import detectors
from tagwatch.errors import TagwatchError
from tagwatch.frame import Frame
from tagwatch.scoring.model import Model
from tagwatch.spec import Machine
from tagwatch.training.cross_validation import build_model
from tagwatch.training.fitters import Advance, fitter_for
from tagwatch.training.history import History

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    history: History
    revision: str
    report: dict[str, Any] = field(default_factory=dict)  # further entries for the model's report
    review: Callable[[Model], dict[str, Any]] | None = None  # and those that take the trained model to tell


def new_revision(machine: Machine) -> str:
    """Revision names sort by time."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{machine.training_hash[:8]}"


def train_model(machine: Machine, frame: Frame) -> Model:
    return train_request(Request(History.of(machine, frame), new_revision(machine)))


def train_request(request: Request, advance: Advance = lambda share: None) -> Model:
    """Train one model, raising what goes wrong."""
    (result,) = train_models([request], advance)
    if isinstance(result, TagwatchError):
        raise result
    return result


def train_models(
    requests: Sequence[Request], advance: Advance = lambda share: None
) -> list[Model | TagwatchError]:
    """Train machines that all have the same kind of detector. `advance` counts machines, in fractions."""
    tasks = [request.history.tasks() for request in requests]
    flat = [task for own in tasks for task in own]
    try:
        fitted = iter(fitter_for(flat[0].spec).fit(flat, lambda done: advance(done * len(tasks) / len(flat))))
    except Exception as error:
        if len(requests) == 1:
            return [as_failure(requests[0].history.machine, error)]
        return [result for request in requests for result in train_models([request])]

    results: list[Model | TagwatchError] = []
    for request, own in zip(requests, tasks, strict=True):
        tensors = [next(fitted) for _ in own]
        try:
            restored = [detectors.restore(request.history.machine.spec, each) for each in tensors]
            model = build_model(request.history, restored, request.revision, request.report)
            if request.review:
                model = Model(
                    model.machine, model.revision, model.tensors, model.report | request.review(model)
                )
            results.append(model)
        except Exception as error:
            results.append(as_failure(request.history.machine, error))
    return results


def as_failure(machine: Machine, error: Exception) -> TagwatchError:
    if isinstance(error, TagwatchError):
        return error
    if isinstance(error, MemoryError):
        return TagwatchError("training ran out of memory; give it more, or train on fewer rows")
    log.error("training failed unexpectedly", exc_info=error, extra={"machine": machine.name})
    return TagwatchError(
        f"training failed unexpectedly ({type(error).__name__}: {error}); please report this"
    )
