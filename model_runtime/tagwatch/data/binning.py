"""From readings in any order to one row per time or bin, in no more memory than the order demands."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tagwatch.data.aggregation import aggregate, starts_of_runs
from tagwatch.data.recipe import Recipe
from tagwatch.data.source import Readings
from tagwatch.errors import DataError, LimitError
from tagwatch.frame import Array, Floats, Integers
from tagwatch.limits import MAX_HELD_READINGS

_BUFFERED_READINGS = 500_000
_EARLIEST, _LATEST = -(2**63), 2**63 - 1

Read = Callable[[], Iterable[Readings]]  # may be called twice


@dataclass(slots=True)
class Tally:
    """What was met on the way, for the data-quality report."""

    rows: int = 0
    unreadable: Counter[tuple[int, str]] = field(default_factory=Counter)
    removed: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class Bins:
    time: Integers
    values: Floats
    text: Sequence[Array] = ()
    timed: bool = True
    tally: Tally = field(default_factory=Tally)
    newest: int | None = None  # the time of the newest reading
    spacing: int = 0  # the usual time between the newest readings, or 0 if there were too few to tell


class _OutOfOrder(Exception):
    pass


def collect(recipe: Recipe, read: Read, start: int | None = None, end: int | None = None) -> Bins:
    """Bins close as the readings stream past. If one then turns up late, all is read again and sorted."""
    try:
        return _collect(recipe, read(), start, end, streaming=recipe.resolution is not None)
    except _OutOfOrder:
        pass
    return _collect(recipe, read(), start, end, streaming=False)


def check_size(rows: int, tags: int) -> None:
    if rows * tags > MAX_HELD_READINGS:
        raise LimitError(
            f"{rows:,} rows of {tags:,} tags are over the limit of {MAX_HELD_READINGS:,} readings; "
            "use a shorter range or a longer resolution"
        )


def _collect(
    recipe: Recipe, batches: Iterable[Readings], start: int | None, end: int | None, *, streaming: bool
) -> Bins:
    tally = Tally()
    series: dict[int | None, _Series] = {}
    events: list[Readings] = []
    timed: bool | None = None
    id_column = None
    held = 0
    for batch in batches:
        if timed is not None and timed != batch.timed:
            raise DataError("some files have times and some have none; narrow source.path to one kind")
        timed, id_column = batch.timed, id_column or batch.id_column
        _clean(recipe, batch, start, end, tally)
        if not len(batch.time):
            continue
        if recipe.text_tags:
            events.append(batch)
            held += len(batch.time) * (len(recipe.tags) + len(batch.text))
        else:
            if batch.column not in series:
                series[batch.column] = _Series(recipe, batch.column, streaming)
            held += series[batch.column].add(batch.time, batch.values)
        check_size(held // max(len(recipe.tags), 1), max(len(recipe.tags), 1))
    bins = _order_events(recipe, events) if recipe.text_tags else _join(recipe, list(series.values()))
    for one in series.values():
        if one.repeats:
            tally.removed["repeated time"] += one.repeats
        if one.conflicts >= 3 and 2 * one.conflicts > one.times:
            hint = f"{{{id_column}: ...}}" if id_column else "{column: value}"
            raise DataError(
                "most times occur more than once with different readings, so this seems to hold several "
                f"machines; pick one with source.where: {hint}. If it is one, the times have lost digits, as "
                "when Excel saves a file; export it again"
            )
    bins.tally, bins.timed = tally, timed is not False
    return bins


def _clean(recipe: Recipe, batch: Readings, start: int | None, end: int | None, tally: Tally) -> None:
    """Drop what is outside the range, and make impossible readings missing."""
    if batch.unreadable or batch.removed:
        tally.unreadable.update(batch.unreadable)
        tally.removed.update(batch.removed)
    if batch.timed and (start is not None or end is not None):
        inside = batch.time >= (_EARLIEST if start is None else start)
        inside &= batch.time < (_LATEST if end is None else end)
        if not inside.all():
            batch.time, batch.values = batch.time[inside], batch.values[inside]
            batch.text = [column[inside] for column in batch.text]
    tally.rows += len(batch.time)
    first = batch.column or 0
    columns = slice(first, first + batch.values.shape[1])
    wrong = (batch.values < recipe.low[columns]) | (batch.values > recipe.high[columns])
    if wrong.any():
        batch.values = np.where(wrong, np.nan, batch.values)
        for offset in np.flatnonzero(counts := wrong.sum(axis=0)):
            tally.unreadable[first + int(offset), "out of range"] += int(counts[offset])


class _Series:
    """The readings of one tag, or of all tags where they share their times."""

    def __init__(self, recipe: Recipe, column: int | None, streaming: bool) -> None:
        own = range(len(recipe.tags)) if column is None else range(column, column + 1)
        watched = [(place, tag) for place, tag in enumerate(recipe.watched) if tag in own]
        self.methods = recipe.methods[own.start : own.stop] + ("min", "max") * len(watched)
        self.extremes = [tag - own.start for _, tag in watched for _ in range(2)]
        self.columns = [
            *own,
            *(len(recipe.tags) + 2 * place + side for place, _ in watched for side in (0, 1)),
        ]
        self.resolution = recipe.resolution
        self.buffer_rows = max(_BUFFERED_READINGS // len(recipe.tags), 1000) if streaming else _LATEST
        self.open: list[tuple[Integers, Floats]] = []
        self.open_rows = 0
        self.closed: list[tuple[Integers, Floats]] = []
        self.closed_until = _EARLIEST
        self.times = self.repeats = self.conflicts = 0
        self.newest = self.spacing = 0

    def add(self, time: Integers, values: Floats) -> int:
        """Returns by how many readings the memory held has grown."""
        if self.closed and time.min() < self.closed_until:
            raise _OutOfOrder
        before = self.open_rows
        self.open.append((time, values))
        self.open_rows += len(time)
        closed = self._close(all_bins=False) if self.open_rows > self.buffer_rows else 0
        return (self.open_rows + closed - before) * int(values.shape[1])

    def finish(self) -> tuple[Integers, Floats]:
        self._close(all_bins=True)
        return _stack(self.closed)

    def _close(self, *, all_bins: bool) -> int:
        time, values = self._distinct(*_stack(self.open))
        self.newest = int(time[-1])
        if not self.resolution:
            self.times += len(time)
            self.closed.append((time, values))
            return len(time)
        if len(time) > 1:
            steps = np.sort(np.diff(time[-32:]))
            self.spacing = int(steps[(len(steps) - 1) // 2])
        labels = time - time % self.resolution
        starts = starts_of_runs(labels)
        cut = len(time) if all_bins else int(starts[-1])
        self.open, self.open_rows = [(time[cut:].copy(), values[cut:].copy(order="F"))], len(time) - cut
        # With a bin wider than the buffer, waiting for twice as many rows keeps the work linear.
        self.buffer_rows = max(self.buffer_rows, 2 * self.open_rows)
        starts = starts if all_bins else starts[:-1]
        if cut:
            self.times += cut
            self.closed.append((labels[starts], self._aggregate(values[:cut], starts)))
            self.closed_until = int(labels[-1])
        return len(starts)

    def _aggregate(self, values: Floats, starts: Integers) -> Floats:
        tags = values.shape[1]
        combined = aggregate(values, starts, self.methods[:tags])
        if not self.extremes:
            return combined
        return np.hstack((combined, aggregate(values[:, self.extremes], starts, self.methods[tags:])))

    def _distinct(self, time: Integers, values: Floats) -> tuple[Integers, Floats]:
        """Sorted, and each time once: the reading written last is taken for a correction, and wins."""
        if (time[1:] > time[:-1]).all():
            return time, values
        order = np.argsort(time, kind="stable")
        time, values = time[order], values[order]
        starts = starts_of_runs(time)
        if len(starts) < len(time):
            self.repeats += len(time) - len(starts)
            differ = np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)
            self.conflicts += int(differ.any(axis=1).sum())
        return time[starts], aggregate(values, starts, ["last"] * values.shape[1])


def _stack(parts: list[tuple[Integers, Floats]]) -> tuple[Integers, Floats]:
    """Joins the parts and empties the list, so that their memory is free."""
    times, values = zip(*parts, strict=True)
    parts.clear()
    return (times[0], values[0]) if len(times) == 1 else (np.concatenate(times), np.concatenate(values))


def _join(recipe: Recipe, series: list[_Series]) -> Bins:
    if not series:
        return Bins(np.empty(0, np.int64), np.empty((0, recipe.width)))
    finished = [one.finish() for one in series]
    time, values = finished[0]
    if len(series) > 1 or values.shape[1] < recipe.width:
        if not all(np.array_equal(own_time, time) for own_time, _ in finished):
            # A stable sort merges the sorted runs, many times faster than `unique` hashes them.
            time = np.sort(np.concatenate([own_time for own_time, _ in finished]), kind="stable")
            time = time[starts_of_runs(time)]
        given = sum(own.size for _, own in finished)
        if not recipe.resolution and not recipe.hold.all() and 2 * given <= len(time) * len(series) > 100:
            raise DataError("the tags are read at different times; set resolution, such as 1m, to align them")
        check_size(len(time), len(recipe.tags))
        values = np.full((len(time), recipe.width), np.nan, order="F")
        for one, (own_time, own) in zip(series, finished, strict=True):
            rows = slice(None) if len(own_time) == len(time) else np.searchsorted(time, own_time)
            for column, readings in zip(one.columns, own.T, strict=True):
                values[rows, column] = np.where(np.isnan(readings), values[rows, column], readings)
    newest = max(series, key=lambda one: one.newest + one.spacing)
    return Bins(time, values, newest=newest.newest, spacing=newest.spacing)


def _order_events(recipe: Recipe, events: list[Readings]) -> Bins:
    """Events that share a time are all kept, in the order in which they were written."""
    if not events:
        text = [np.empty(0, object) for _ in recipe.text_tags]
        return Bins(np.empty(0, np.int64), np.empty((0, len(recipe.tags))), text)
    time = np.concatenate([batch.time for batch in events])
    order = np.argsort(time, kind="stable")
    text = [np.concatenate(parts)[order] for parts in zip(*(batch.text for batch in events), strict=True)]
    values = np.concatenate([batch.values for batch in events])
    return Bins(time[order], values[order], text, newest=int(time.max()))
