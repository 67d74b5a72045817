"""The rare end of healthy scores, and the episodes that do not belong to it."""

import math

import bottleneck as bn
import numpy as np

from tagwatch.frame import Array, Flags, Floats, Integers

_FEWEST_ROWS = 12  # beyond the highest quantile that is read from the scores
_BLOCKS = 9
_BRIEF_ROWS = 6
_FAULTS = ((_BRIEF_ROWS, 5.0), (24, 1.5))  # rows and alarm level: a milder episode must last longer
_MILD_ROWS = 48
_MOST_FAULTY = 0.3


def extrapolate(ordered: Array, rate: float, deepest: float = 0.01) -> float:
    """The value that a share `rate` of such scores exceeds, if their tail is exponential.

    No quantile rarer than `deepest` is read: the highest scores come in clumps, and may be small faults.
    """
    near = min(max(rate, deepest, _FEWEST_ROWS / len(ordered)), 0.5)
    far = min(10 * near, 0.9)
    high, low = (float(ordered[round((1 - share) * (len(ordered) - 1))]) for share in (near, far))
    return high + (high - low) * math.log(near / rate) / math.log(far / near)


def suspected_faults(scores: Floats) -> Flags:
    """The rows of lasting episodes far above what most of the history ever reaches.

    Whatever recurs in most blocks of the history, such as a daily start, is part of health.
    """
    if (levels := _levels(scores)) is None:
        return np.zeros(len(scores), dtype=bool)
    held = np.any([bn.move_min(levels, rows) > level for rows, level in _FAULTS], axis=0)
    return _if_few(episodes_with(bn.move_max(levels, _BRIEF_ROWS, 1) > 0.5, held))


def mild_faults(scores: Floats) -> Flags:
    """The rows of long episodes that are mostly over the line of the rest of the history, however little."""
    if (levels := _levels(scores)) is None:
        return np.zeros(len(scores), dtype=bool)
    half = _MILD_ROWS // 2
    around = bn.move_median(np.append(levels, np.full(half, np.nan)), _MILD_ROWS, 1)[half:]
    return _if_few(episodes_with(around > 0.5, bn.move_min(around, half) > 1))


def _levels(scores: Floats) -> Floats | None:
    """0 at the usual score, and 1 at the median of the blocks' own lines. None if there is no telling."""
    if len(scores) < 3 * _BLOCKS * _FEWEST_ROWS:
        return None
    usual = float(np.median(scores))
    line = float(np.median([extrapolate(np.sort(block), 0.001) for block in np.array_split(scores, _BLOCKS)]))
    return (scores - usual) / (line - usual) if line > usual else None


def _if_few(faulty: Flags) -> Flags:
    return faulty if faulty.mean() <= _MOST_FAULTY else np.zeros_like(faulty)


def episodes_with(raised: Flags, marks: Flags) -> Flags:
    """The unbroken stretches of `raised` that hold a mark."""
    numbers = np.cumsum(~raised)
    return raised & np.isin(numbers, numbers[marks & raised])


def stretches(flags: Array) -> Integers:
    """The first row and the row after the last of each unbroken stretch of true flags."""
    return np.flatnonzero(np.diff(flags.astype(bool), prepend=False, append=False)).reshape(-1, 2)


def latest(flags: Flags, before: int = -1) -> Integers:
    """For each row, the last row up to it whose flag is true, or else `before`."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), before))


def spread_sample(rows: int, most: int, pieces: int = 100) -> Integers:
    """Every row or, if there are more than `most`, evenly spread stretches of them."""
    if rows <= most:
        return np.arange(rows)
    length = most // pieces
    starts = np.linspace(0, rows - length, pieces).astype(np.int64)
    return np.add.outer(starts, np.arange(length)).ravel()
