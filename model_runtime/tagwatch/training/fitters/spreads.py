"""How widely each column of a history ranges, and how much more widely it must be expected to."""

import bottleneck as bn
import numpy as np

from tagwatch.detectors.measures import known
from tagwatch.frame import Floats

_ENOUGH_SAMPLES = 60  # independent samples at which a tag's tolerance is twice its spread
_DRIFT_BLOCKS, _MOVE_BLOCKS = 8, 16
_RAMP = (_MOVE_BLOCKS**2 - 1) / 12  # the variance of a steady ramp, in squares of its move per block
_DRIFT_WEIGHT, _WIDEST = 3.0, 10.0


def drift_tolerance(series: Floats) -> Floats:
    """How much further each column must be expected to drift, from how its level moved within the history.

    It compares the variance between eighths of the history with that within them, so a column that swings
    about a steady level within each eighth is held to what it showed. So is one that only stepped:
    drift moves the level between most blocks, and a fault or a repair between a few.
    """
    variances = np.array([bn.nanvar(block, axis=0) for block in np.array_split(series, _DRIFT_BLOCKS)])
    within = known(bn.nanmean(variances, axis=0))
    between = np.maximum(known(bn.nanvar(series, axis=0)) - within, 0)
    levels = np.array([bn.nanmean(block, axis=0) for block in np.array_split(series, _MOVE_BLOCKS)])
    by_noise = noise_variance(series) * _MOVE_BLOCKS / len(series)
    usual_move = np.maximum(known(bn.nanmedian(np.diff(levels, axis=0) ** 2, axis=0)) - by_noise, 0)
    drift = np.minimum(between, _RAMP * usual_move)
    return np.minimum(1 + _DRIFT_WEIGHT * drift / (within + 1e-12), _WIDEST)


def tolerance(series: Floats) -> Floats:
    """How much wider than in training each column must be expected to range.

    A column that wanders slowly has shown only a few independent samples, however many rows it has, and
    will go further. One that has shown thousands is held to what it showed.
    """
    present = np.maximum((~np.isnan(series)).sum(axis=0), 1)
    wider: Floats = 1 + _ENOUGH_SAMPLES * memory(series) / present
    return wider


def memory(series: Floats) -> Floats:
    """The rows that make one independent sample: the autocorrelations' sum, to the first negative."""
    centred = known(series - bn.nanmean(series, axis=0)).T.astype(np.float32, order="C")
    length = 2 ** int(np.ceil(np.log2(1.5 * len(series))))
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, length)) ** 2)[:, : len(series) // 2]
    correlation = covariance / np.maximum(covariance[:, :1], 1e-12)
    positive = correlation * np.logical_and.accumulate(correlation > 0, axis=1)
    rows: Floats = np.maximum(2 * positive.sum(axis=1) - 1, 1)
    return rows


def mean_square(values: Floats) -> Floats:
    return known(bn.nanmean(values**2, axis=0))


def noise_variance(series: Floats) -> Floats:
    """The variance of what changes from one row to the next."""
    return mean_square(np.diff(series, axis=0)) / 2


def magnitude(values: Floats, share: float) -> Floats:
    """Each column's quantile of absolute values; 0 where there are none."""
    ordered = np.sort(np.abs(values.T), axis=1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    return known(ordered[np.arange(len(ordered)), np.rint(share * last).astype(int)])


def extent(values: Floats) -> Floats:
    """Each standardised column's median, and how far it reaches below that and above."""
    usual = known(bn.nanmedian(values, axis=0))
    below, above = (magnitude(np.maximum(side * (values - usual), 0), 0.999) + 0.01 for side in (-1, 1))
    # A tag that only spikes upwards has no room below, which is no reason to suspect it.
    return np.array([usual, np.maximum(below, above / 10), np.maximum(above, below / 10)])


def core_variance(values: Floats) -> Floats:
    """The variance of a Gaussian with the same central nine tenths, which spikes do not raise."""
    return (magnitude(values, 0.9) / 1.645) ** 2
