"""What readings show of the instrument rather than the machine: frozen values and glitches."""

import bottleneck as bn
import numpy as np

from tagwatch.frame import Floats, Integers

ROUND_ROWS = 8  # this many round readings in a row are no coincidence
GLITCH_ROWS = 3  # the longest that a glitch lasts
_MOST_GLITCHES, _AMONG_ROWS = 10, 16  # more are a tag gone wild
SCREENED_ROWS = 2 * GLITCH_ROWS + _AMONG_ROWS  # the past that telling a glitch takes
_SHORTEST_FREEZE, LONGEST_FREEZE = 24, 240  # rows


def repeats(values: Floats, last: Floats, before: Integers) -> Integers:
    """How many rows each reading has stood unchanged. `last` and `before` are those of the row before."""
    same = values == np.concatenate([last[None], values[:-1]])
    if not same.any():
        return np.zeros(values.shape, dtype=np.int64)
    rows = np.arange(len(values))[:, None]
    counts: Integers = rows - np.maximum.accumulate(np.where(same, -1 - before, rows), axis=0)
    return counts


def longest_repeats(values: Floats, rows: int) -> Integers:
    """The most rows that each tag has stood unchanged, as of any of the last `rows` rows."""
    longest: Integers = _repeats_from_start(values)[-rows:].max(axis=0)
    return longest


def _repeats_from_start(values: Floats) -> Integers:
    return repeats(values, np.full(values.shape[1], np.nan), np.zeros(values.shape[1], dtype=np.int64))


def freeze_limits(values: Floats) -> Floats:
    """The repeats at which each tag counts as frozen; infinite for a tag that often stands still."""
    limits = np.empty(values.shape[1])
    for tag, own in enumerate(_repeats_from_start(values).T):
        lengths = np.sort(own[np.append(own[1:] == 0, True)])
        # Among many runs, the longest two may be freezes themselves.
        usual = lengths[-3] if len(lengths) > 100 and lengths[-3] < ROUND_ROWS else lengths[-1]
        limits[tag] = max(4 * usual, _SHORTEST_FREEZE)
    return np.where(limits <= LONGEST_FREEZE, limits, np.inf)


def without_glitches(recent: Floats, limits: Floats) -> Floats:
    """A reading that jumps from the median of the last few is missing. A true step soon is that median."""
    usual, limit = limits
    medians = bn.move_median(recent, min(2 * GLITCH_ROWS + 1, len(recent)), GLITCH_ROWS, axis=0)
    jumped = np.abs(recent - np.where(np.isnan(medians), usual, medians)) > limit
    lately = bn.move_sum(jumped * 1.0, min(_AMONG_ROWS, len(recent)), 1, axis=0)
    return np.where(jumped & (lately <= _MOST_GLITCHES), np.nan, recent)


def resolution(values: Floats) -> Floats:
    """The smallest difference between two readings of each tag; 0 for a constant or absent one."""
    steps = np.diff(np.sort(values, axis=0), axis=0)
    smallest = np.where(steps > 0, steps, np.inf).min(axis=0, initial=np.inf)
    return np.where(np.isfinite(smallest), smallest, 0.0)
