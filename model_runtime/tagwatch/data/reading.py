"""A machine's rows for a range of time, from its source."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tagwatch.data import quality
from tagwatch.data.binning import Bins, collect
from tagwatch.data.preparation import finish, refuse_text
from tagwatch.data.recipe import recipe_for
from tagwatch.data.source import Source
from tagwatch.errors import Learning
from tagwatch.frame import SECOND, Frame
from tagwatch.spec.durations import Duration, nanoseconds
from tagwatch.spec.machine import Machine

_UNITS = (86_400 * SECOND, 3600 * SECOND, 60 * SECOND)


@dataclass(frozen=True)
class Prepared:
    frame: Frame
    quality: dict[str, Any]


def read_range(machine: Machine, source: Source, start: int | None, end: int | None) -> Frame:
    """The rows that lie wholly within the range, stopped ones included."""
    return _read(machine, source, start, end, every_tag=start is None)[0]


def read_training(machine: Machine, source: Source, start: int | None, end: int | None) -> Prepared:
    """The running rows of the range, less those before `notBefore` and those that are excluded."""
    training = machine.spec.training
    not_before = nanoseconds(training.not_before) if training.not_before else None
    if not_before is not None and start is not None:
        start = max(start, not_before)
    frame, bins = _read(machine, source, start, end, every_tag=True)
    if not frame.timed and training.lookback and training.lookback.counts_rows and len(frame):
        frame = frame.between(int(frame.time[-1]) - training.lookback.ns + 1, None)
    keep = np.ones(len(frame), dtype=bool)

    def remove(reason: str, rows: Any) -> None:
        bins.tally.removed[reason] += int(keep[rows].sum())
        keep[rows] = False

    if not_before is not None and frame.timed:
        remove("before notBefore", frame.time < not_before)
    # A row is excluded if any part of it is.
    length = machine.spec.resolution.ns if machine.spec.resolution and not frame.text else 1
    for period in training.exclude:
        edges = nanoseconds(period.start) - length + 1, nanoseconds(period.end)
        remove("excluded", slice(*np.searchsorted(frame.time, edges)))
    remove("stopped", ~frame.running)
    if not keep.all():
        frame = frame.take(keep)
    _check_history(machine, frame)
    max_gap = machine.spec.max_gap.ns if machine.spec.max_gap else None
    return Prepared(frame, quality.report(frame, bins, max_gap))


def _check_history(machine: Machine, frame: Frame) -> None:
    need, resolution = machine.spec.training.min_history, machine.spec.resolution
    if need is None:
        return
    steps = np.diff(frame.time)
    if need.counts_rows:
        have = len(frame) * SECOND
    elif frame.text or not len(steps):  # events come in bursts, so their history is the time that they span
        have = int(steps.sum())
    else:
        have = len(frame) * (resolution.ns if resolution else int(np.median(steps)))
    if have < need.ns:
        unit = next((unit for unit in _UNITS if have >= unit), SECOND)
        shown = len(frame) if need.counts_rows else Duration(have - have % unit)
        raise Learning(f"learning ({shown} of {need})", (need.ns - have) / SECOND)


def _read(
    machine: Machine, source: Source, start: int | None, end: int | None, *, every_tag: bool
) -> tuple[Frame, Bins]:
    recipe = recipe_for(machine.spec, source.running_column)
    first = None if start is None else recipe.floor(start - recipe.lead_in)
    until = None if end is None else recipe.floor(end)
    query = recipe.query(machine.name, first, until, every_tag=every_tag)
    bins = collect(recipe, lambda: source.read(query), first, until)
    if every_tag:
        refuse_text(recipe, bins)
    return finish(recipe, bins, until if bins.timed else None).between(start, until), bins
