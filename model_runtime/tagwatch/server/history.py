"""Scoring a machine's past from its source.

No scoring state is ever saved. It is made again by reading back until what came before no longer matters:
through the model's warm-up, and on through the start of any alarm that is still open.
"""

import time
from typing import Any

import numpy as np

from tagwatch import data
from tagwatch.errors import LimitError
from tagwatch.frame import Frame, concatenate
from tagwatch.limits import MAX_REQUEST_READINGS
from tagwatch.scoring.events import find_events
from tagwatch.scoring.model import Model
from tagwatch.scoring.outputs import Outputs

_MOST_READS = 24


def longest_range(model: Model) -> int:
    """Of one request, and of all that is read back to find an alarm's start."""
    return MAX_REQUEST_READINGS // len(model.spec.tags) * model.step


def score_range(model: Model, source: data.Source, start: int, end: int) -> Outputs:
    outputs = _score_with_past(model, source, start, end)
    return outputs.take(slice(int(np.searchsorted(outputs.time, start)), None))


def range_with_events(
    model: Model, source: data.Source, start: int, end: int
) -> tuple[Outputs, list[dict[str, Any]]]:
    """The range's outputs, and the alarms that are open at any time in it, each with its true start."""
    outputs = _score_with_past(model, source, start, end)
    first = int(np.searchsorted(outputs.time, start))
    in_range = outputs.take(slice(first, None))
    return in_range, find_events(model, outputs, first) if len(in_range) else []


def with_past(model: Model, source: data.Source, start: int, end: int) -> Frame:
    """The rows from `start` to `end`, after as many earlier rows as their outputs depend on."""
    span = (model.warm_up + model.warm_up // 4 + 8) * model.step
    reached = start - start % model.step - span
    horizon = min(start, model.trained_period[0]) - 4 * span
    frame = data.read_range(model.machine, source, reached, end)
    for _ in range(_MOST_READS):
        past = frame.between(None, start)
        if _is_settled(model, past) or reached <= horizon or len(past) * model.step > longest_range(model):
            break
        span = min(3 * span, longest_range(model) // model.step // 2 * model.step)
        earlier = data.read_range(model.machine, source, reached - span, reached)
        frame, reached = concatenate([_without_long_stops(earlier), frame]), reached - span
    return frame


def _is_settled(model: Model, past: Frame) -> bool:
    if past.running.sum() <= model.warm_up:
        return False
    return model.alarms.has_settled(model.score(past)[0]["alarm"][past.running], model.warm_up)


def _score_with_past(model: Model, source: data.Source, start: int, end: int) -> Outputs:
    end = min(end, time.time_ns())
    if end - start > longest_range(model):
        raise LimitError(
            f"the range holds about {(end - start) // model.step:,} rows, over the limit of "
            f"{longest_range(model) // model.step:,} for this machine; ask for it in parts"
        )
    if not model.timed:  # rows that have only numbers can only be counted from the first
        return model.score(data.read_range(model.machine, source, None, None).between(None, end))[0]
    return model.score(with_past(model, source, min(start, end), end))[0]


def _without_long_stops(frame: Frame) -> Frame:
    """One row of a stop does to the state what all of them do."""
    needed = frame.running | np.append(frame.running[1:], True)[: len(frame)]
    return frame if needed.all() else frame.take(needed)
