"""The rare end of healthy scores, and the episodes that do not belong to it."""

import math

import bottleneck as bn
import numpy as np

from tagwatch.frame import Array, Flags, Floats, Integers

_FEWEST_ROWS = 8  # beyond the highest quantile that is read from the scores
_DEEPEST = 0.01
_BLOCKS = 9
_FAULT_ROWS = 6
_FAULT_LEVEL = 1.5
_MOST_FAULTY = 0.3


def extrapolate(ordered: Array, rate: float) -> float:
    """The value that a share `rate` of such scores exceeds, if their tail is exponential.

    The very highest scores are few and come in clumps, so they make a poor guide.
    """
    near = min(max(rate, _DEEPEST, _FEWEST_ROWS / len(ordered)), 0.5)
    far = min(10 * near, 0.9)
    high, low = (float(ordered[round((1 - share) * (len(ordered) - 1))]) for share in (near, far))
    return high + (high - low) * math.log(near / rate) / math.log(far / near)


def suspected_faults(scores: Floats) -> Flags:
    """The rows of lasting episodes far above what most of the history ever reaches.

    Whatever recurs in most blocks of the history, such as a daily start, is part of health.
    """
    if len(scores) < 4 * _BLOCKS * _FEWEST_ROWS:
        return np.zeros(len(scores), dtype=bool)
    blocks = [np.sort(block) for block in np.array_split(scores, _BLOCKS)]
    usual = float(np.median(scores))
    span = float(np.median([extrapolate(block, 0.001) for block in blocks])) - usual
    held = bn.move_min(scores, _FAULT_ROWS) > usual + _FAULT_LEVEL * span
    raised = bn.move_max(scores, _FAULT_ROWS, 1) > usual + span / 2
    faulty = episodes_with(raised, held)
    return faulty if span > 0 and faulty.mean() <= _MOST_FAULTY else np.zeros_like(faulty)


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
    return (np.linspace(0, rows - length, pieces).astype(int)[:, None] + np.arange(length)).ravel()
