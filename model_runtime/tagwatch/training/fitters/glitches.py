"""Finds the sensors that glitch.

Least squares would learn little else of such a tag, and its neighbours would be blamed for its faults.
"""

import bottleneck as bn
import numpy as np

from tagwatch.detectors.sensors import GLITCH_ROWS
from tagwatch.frame import Floats
from tagwatch.training.fitters.spreads import core_variance

_HEAVY_TAILED = 2.0  # a mean square over the squared mean; Gaussian steps have 1.57
_SIZE = 6  # times a tag's usual jump
_DOMINANT = 0.75  # of the sum of a tag's squared jumps
_FEWEST = 3


def glitch_limits(values: Floats) -> Floats:
    """Each tag's usual value, and the jump beyond which a reading is a glitch.

    That is infinite unless the tag's jumps are mostly brief spikes that no other tag shares.
    """
    steps = np.abs(np.diff(values, axis=0))
    if not (bn.nanmean(steps**2, axis=0) > _HEAVY_TAILED * bn.nanmean(steps, axis=0) ** 2).any():
        return np.full((2, values.shape[1]), np.inf)
    padded = np.pad(values, ((0, GLITCH_ROWS), (0, 0)), constant_values=np.nan)
    jumps = values - bn.move_median(padded, 2 * GLITCH_ROWS + 1, 1, axis=0)[GLITCH_ROWS:]
    usual = bn.nanmedian(values, axis=0)
    spread = core_variance(values - usual)
    limits = np.sqrt(np.maximum(_SIZE**2 * core_variance(jumps), spread))
    far = np.abs(jumps) > limits
    lone = far & (far.sum(axis=1, keepdims=True) == 1)
    dominant = bn.nansum(lone * jumps**2, axis=0) > _DOMINANT * bn.nansum(jumps**2, axis=0)
    recurring = (lone[1:] & ~lone[:-1]).sum(axis=0) >= _FEWEST
    # In a tag that does nothing but spike, such as a count of errors, the spikes are the signal.
    return np.array([usual, np.where(dominant & recurring & (spread > 0), limits, np.inf)])
