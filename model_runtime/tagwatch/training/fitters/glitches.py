"""Finds the spikes of sensors that glitch.

Least squares would learn little else of such a tag, and its neighbours would be blamed for its faults.
"""

import bottleneck as bn
import numpy as np

from tagwatch.frame import Flags, Floats
from tagwatch.training.fitters.spreads import core_variance

_HEAVY_TAILED = 2.0  # a mean square over the squared mean; Gaussian steps have 1.57
_LONGEST = 3  # rows
_SIZE = 6  # times a tag's usual jump
_DOMINANT = 0.75  # of the sum of a tag's squared jumps


def find_glitches(values: Floats) -> Flags:
    """The brief spikes that no other tag shares, in each tag whose jumps are mostly such."""
    steps = np.abs(np.diff(values, axis=0))
    if not (bn.nanmean(steps**2, axis=0) > _HEAVY_TAILED * bn.nanmean(steps, axis=0) ** 2).any():
        return np.zeros(values.shape, dtype=bool)
    padded = np.pad(values, ((0, _LONGEST), (0, 0)), constant_values=np.nan)
    jumps = values - bn.move_median(padded, 2 * _LONGEST + 1, 1, axis=0)[_LONGEST:]
    spread = core_variance(values - bn.nanmedian(values, axis=0))
    far = jumps**2 > np.maximum(_SIZE**2 * core_variance(jumps), spread)
    lone = far & (far.sum(axis=1, keepdims=True) == 1)
    dominant = bn.nansum(lone * jumps**2, axis=0) > _DOMINANT * bn.nansum(jumps**2, axis=0)
    # A tag that does nothing but spike, such as a count of errors, has nothing else to learn.
    glitches: Flags = lone & dominant & (spread > 0)
    return glitches
