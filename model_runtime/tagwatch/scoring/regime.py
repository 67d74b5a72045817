"""Tells a machine that has settled into a new way of running from one that is still at fault.

Such a machine has long had several tags beyond their trained ranges, which still agree with each other.
It always alarms first. What shows that tags disagree is never discounted.
"""

import bottleneck as bn
import numpy as np

from tagwatch.frame import SECOND, Flags, Floats

_FEWEST_ROWS, _MOST_ROWS, _TIME = 1000, 10_000, 12 * 3600 * SECOND
_MOST_DISCOUNT = 2.0  # so that a level over 3 alarms for as long as it lasts


def window_rows(step: int, timed: bool) -> int:
    """A regime has settled once it has been over the line for most of so many rows."""
    return min(max(_TIME // step * timed, _FEWEST_ROWS), _MOST_ROWS)


def discount(
    level: Floats, firm: Floats, rows: int, past: Floats | None
) -> tuple[Floats, Flags, Floats | None]:
    """The level less what has come to stand, the rows at which anything has, and the new past.

    `firm` is the least that the level can be, and NaN where too few tags are beyond their ranges.
    """
    scored = ~np.isnan(level)
    beyond = scored & ~np.isnan(firm)
    if past is None and not beyond.any():
        return level, beyond, None
    recent = np.concatenate([np.zeros(rows) if past is None else past, np.where(beyond, level, 0)[scored]])
    standing = np.zeros(len(level))
    if (recent > 1).sum() >= rows // 2:
        standing[scored] = bn.move_median(recent, rows)[rows:]
    settled = beyond & (standing > 1)
    lowered = np.maximum(level - np.minimum(standing, _MOST_DISCOUNT), firm)
    past = recent[-rows:].copy() if recent[-rows:].any() else None
    return np.where(settled, lowered, level), settled, past
