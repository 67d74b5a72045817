"""Combining the readings that share a row. Missing readings are skipped; a row of none is missing."""

from collections.abc import Callable, Sequence

import numpy as np

from tagwatch.frame import Floats, Integers


def starts_of_runs(keys: Integers) -> Integers:
    return np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))


def aggregate(values: Floats, starts: Integers, methods: Sequence[str]) -> Floats:
    """One row for each run of rows that begins at one of `starts`, by each column's own method."""
    if len(starts) == len(values):
        return values
    if len(set(methods)) == 1:
        return _METHODS[methods[0]](values, starts)
    combined = np.empty((len(starts), len(methods)))
    for method in set(methods):
        columns = [column for column, own in enumerate(methods) if own == method]
        combined[:, columns] = _METHODS[method](values[:, columns], starts)
    return combined


def _sum_and_count(values: Floats, starts: Integers) -> tuple[Floats, Integers]:
    missing = np.isnan(values)
    if not missing.any():
        return np.add.reduceat(values, starts), np.diff(starts, append=len(values))[:, None]
    total = np.add.reduceat(np.where(missing, 0.0, values), starts)
    count = np.add.reduceat(~missing, starts, dtype=np.int64)
    total[count == 0] = np.nan
    return total, count


def _mean(values: Floats, starts: Integers) -> Floats:
    total, count = _sum_and_count(values, starts)
    # Rounding would make a column of 14.62 vary, and a detector would magnify that.
    return np.clip(total / count, np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts))


def _pick(values: Floats, starts: Integers, choose: np.ufunc) -> Floats:
    rows = np.where(np.isnan(values), np.nan, np.arange(len(values))[:, None])
    chosen = choose.reduceat(rows, starts)
    return np.take_along_axis(values, np.where(np.isnan(chosen), starts[:, None], chosen).astype(int), 0)


def _median(values: Floats, starts: Integers) -> Floats:
    run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
    medians = np.empty((len(starts), values.shape[1]))
    for index, column in enumerate(values.T):
        ordered = column[np.lexsort((column, run))]  # NaN sorts last within each run
        count = np.add.reduceat(~np.isnan(column), starts, dtype=np.int64)
        lower, upper = starts + np.maximum(count - 1, 0) // 2, starts + count // 2
        medians[:, index] = (ordered[lower] + ordered[upper]) / 2
    return medians


def _circular_mean(values: Floats, starts: Integers) -> Floats:
    first = _pick(values, starts, np.fmin)
    turn = np.radians(values - np.repeat(first, np.diff(starts, append=len(values)), axis=0))
    return first + np.degrees(np.arctan2(_mean(np.sin(turn), starts), _mean(np.cos(turn), starts)))


_METHODS: dict[str, Callable[[Floats, Integers], Floats]] = {
    "mean": _mean,
    "median": _median,
    "min": np.fmin.reduceat,
    "max": np.fmax.reduceat,
    "first": lambda values, starts: _pick(values, starts, np.fmin),
    "last": lambda values, starts: _pick(values, starts, np.fmax),
    "sum": lambda values, starts: _sum_and_count(values, starts)[0],
    "circular": _circular_mean,
}
