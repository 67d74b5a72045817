"""Trailing smoothing of errors: moving median, moving mean and exponentially weighted mean."""

import math
from typing import Any

import bottleneck as bn
import numpy as np

from tagwatch.frame import Flags, Floats, Integers
from tagwatch.scoring.runs import runs
from tagwatch.spec.detectors import Smoothing

_EWMA_TOLERANCE = 1e-9  # the weight left on rows from before the warm-up


def warm_up(settings: Smoothing) -> int:
    if settings.method == "ewma" and settings.window > 1:
        return math.ceil(math.log(_EWMA_TOLERANCE) / math.log(_decay(settings.window)))
    return settings.window - 1


def smooth(
    settings: Smoothing, values: Floats, running: Flags, breaks: Flags, state: Any = None
) -> tuple[Floats, Any]:
    """Smooth each column, starting afresh at every break."""
    smoothed = np.full(values.shape, np.nan)
    method = _weighted if settings.method == "ewma" and settings.window > 1 else _windowed
    for run in runs(running, breaks):
        smoothed[run], state = method(settings, values[run], None if breaks[run.start] else state)
    return smoothed, state


def _windowed(
    settings: Smoothing, values: Floats, state: tuple[Floats, Integers] | None
) -> tuple[Floats, tuple[Floats, Integers]]:
    """Null until a column has had a whole window, and wherever over half of the window is missing."""
    window = settings.window
    tail, age = state or (values[:0], np.zeros(values.shape[1], dtype=np.int64))
    rows = np.concatenate([tail, values])
    ages = age + np.cumsum(np.logical_or.accumulate(~np.isnan(values), axis=0) | (age > 0), axis=0)
    needed = (window + 1) // 2
    if len(rows) < window:
        smoothed = np.full(rows.shape, np.nan)
    elif settings.method == "smm":
        smoothed = bn.move_median(rows, window, min_count=needed, axis=0)
    else:
        present = ~np.isnan(rows)
        counts = _moving_sum(present.astype(np.float64), window)
        smoothed = _moving_sum(np.where(present, rows, 0.0), window) / np.where(
            counts < needed, np.nan, counts
        )
    smoothed = smoothed[len(tail) :]
    smoothed[ages < window] = np.nan
    return smoothed, (rows[max(len(rows) - window + 1, 0) :].copy(), ages[-1].copy())


def _moving_sum(values: Floats, window: int) -> Floats:
    """Adds only. A running total that subtracts would be spoilt for good by one enormous error."""
    blocks = np.zeros((-(-len(values) // window), window, values.shape[1]))
    blocks.reshape(-1, values.shape[1])[: len(values)] = values
    sums = np.cumsum(blocks, axis=1)
    sums[1:, :-1] += np.cumsum(blocks[:-1, :0:-1], axis=1)[:, ::-1]
    return sums.reshape(-1, values.shape[1])[: len(values)]


def _weighted(settings: Smoothing, values: Floats, state: Floats | None) -> tuple[Floats, Floats]:
    decay = _decay(settings.window)
    present = ~np.isnan(values)
    sums = np.concatenate([np.where(present, values, 0.0), present], axis=1)
    carried = np.zeros(sums.shape[1]) if state is None else state
    block = max(int(-100 / math.log(decay)), 1)  # keeps the powers below well inside float64
    for start in range(0, len(sums), block):
        part = sums[start : start + block]
        powers = decay ** np.arange(1, len(part) + 1)[:, None]
        part[:] = powers * (carried + np.cumsum(part / powers, axis=0))
        carried = part[-1].copy()
    totals, weights = np.split(sums, 2, axis=1)
    return totals / np.where(present, weights, np.nan), carried


def _decay(window: int) -> float:
    return 1 - 2 / (window + 1)
