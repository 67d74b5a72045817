"""Columns posted as JSON. The usual request needs NumPy alone; any other goes the way of a table."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from tagwatch.data.binning import Bins, collect
from tagwatch.data.preparation import finish
from tagwatch.data.recipe import Recipe, recipe_for
from tagwatch.data.source import Readings
from tagwatch.errors import DataError
from tagwatch.frame import SECOND, Frame
from tagwatch.spec.machine import MachineSpec

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_TIME_COLUMN = "\0time"  # no tag can be called that


def frame_from_columns(
    spec: MachineSpec, time: Sequence[Any] | None, columns: Mapping[str, Sequence[Any]]
) -> Frame:
    recipe = recipe_for(spec)
    try:
        readings = _plain_readings(recipe, time, columns)
    except (KeyError, TypeError, ValueError, OverflowError):
        return _through_a_table(spec, time, columns)
    if _are_bins(recipe, readings):
        return finish(recipe, Bins(readings.time, readings.values, timed=readings.timed))
    return finish(recipe, collect(recipe, lambda: (readings,)))


def _are_bins(recipe: Recipe, readings: Readings) -> bool:
    """Valid readings, in order and one to a bin, which collecting would leave as they are."""
    time, values, count = readings.time, readings.values, np.count_nonzero
    if recipe.watched or (recipe.resolution and count(time % recipe.resolution)):
        return False
    return not (count(time[1:] <= time[:-1]) or count(values < recipe.low) or count(values > recipe.high))


def _plain_readings(
    recipe: Recipe, time: Sequence[Any] | None, columns: Mapping[str, Sequence[Any]]
) -> Readings:
    """Raises unless every tag has a list of numbers and the times are ISO 8601."""
    values = np.array([columns[tag] for tag in recipe.tags], dtype=np.float64).T
    if values.ndim != 2 or recipe.text_tags or recipe.selection.decimal == ",":
        raise ValueError
    if time is None:
        return Readings(np.arange(len(values)) * SECOND, values, timed=False)
    if not isinstance(time, list) or len(time) != len(values):
        raise ValueError
    moments = list(map(datetime.fromisoformat, time))
    if moments and moments[0].tzinfo is None and not recipe.selection.timezone:
        moments = [moment if moment.tzinfo else moment.replace(tzinfo=UTC) for moment in moments]
    nanoseconds = [(moment - _EPOCH) // _MICROSECOND * 1000 for moment in moments]
    return Readings(np.array(nanoseconds, dtype=np.int64), values)


def _through_a_table(
    spec: MachineSpec, time: Sequence[Any] | None, columns: Mapping[str, Sequence[Any]]
) -> Frame:
    import pyarrow as pa

    from tagwatch.data.given import frame_from_table, to_array

    named = dict(columns) if time is None else {_TIME_COLUMN: time, **columns}
    if not columns:
        raise DataError('there are no tags; send them like {"time": [...], "tags": {"flow": [...]}}')
    first = next(iter(columns))
    for name, values in named.items():
        label = "time" if name == _TIME_COLUMN else name
        if not isinstance(values, list) or any(isinstance(value, list | dict) for value in values):
            raise DataError(f"{label!r} must be a flat list, with one value for each row")
        if isinstance(columns[first], list) and len(values) != len(columns[first]):
            raise DataError(
                f"{label!r} has {len(values)} values but {first!r} has {len(columns[first])}; send one a row"
            )
    table = pa.table({name: to_array(values) for name, values in named.items()})
    return frame_from_table(spec, table, None if time is None else _TIME_COLUMN)
