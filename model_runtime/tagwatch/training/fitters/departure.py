"""Fits the default detector's two measures of one tag that stays away from its expectation."""

from statistics import NormalDist
from typing import NamedTuple

import bottleneck as bn
import numpy as np

from tagwatch.detectors import measures
from tagwatch.detectors.measures import DEPARTURE_ROWS, RARE, SHIFT_ROWS, known
from tagwatch.frame import Floats
from tagwatch.scoring import tails
from tagwatch.training.fitters.spreads import (
    core_variance,
    drift_tolerance,
    magnitude,
    mean_square,
    noise_variance,
    tolerance,
)

_SPIKE_ROWS = 8  # the fewest from which the size of a tag's spikes is judged
_CLIP = 5  # usual errors, beyond which a reading adds no more to a shift


class Measure(NamedTuple):
    variance: Floats  # by which new rows are measured, tolerance included
    healthy: Floats  # each training row's worst tag, with no tolerance
    bounds: tuple[float, float]  # a usual value and a rare one


def fit_departure(residuals: Floats, floor: Floats) -> tuple[Measure, Floats]:
    """Also returns the variance that each target would need, had it neither wandered nor spiked."""
    # Where the level held steady, few independent samples leave the spread in doubt, but only so far.
    wider = np.maximum(drift_tolerance(residuals), np.minimum(tolerance(residuals), 2))
    means = recent_means(residuals)
    quiet = np.where(wider >= 2, noise_variance(residuals) / DEPARTURE_ROWS, core_variance(means))
    return _measure(means, floor / DEPARTURE_ROWS, wider), quiet + floor / DEPARTURE_ROWS


def fit_shift(residuals: Floats, floor: Floats) -> tuple[Measure, Floats, Floats]:
    """Also returns the usual error, which spikes pull off zero, and how far from it errors are clipped."""
    centre = known(bn.nanmedian(residuals, axis=0))
    residuals = residuals - centre
    limit = _CLIP * np.sqrt(core_variance(residuals) + floor)
    clipped = np.clip(residuals, -limit, limit)
    means = recent_means(clipped, SHIFT_ROWS)
    # Averaging could find shifts far under the noise, but healthy machines are full of those.
    noise = core_variance(recent_means(clipped)) + floor / DEPARTURE_ROWS
    return _measure(means, noise, drift_tolerance(means)), centre, limit


def recent_means(residuals: Floats, rows: int = DEPARTURE_ROWS) -> Floats:
    return np.where(np.isnan(residuals), np.nan, measures.sustained(known(residuals), rows))


def _measure(means: Floats, floor: Floats, wider: Floats) -> Measure:
    variance = mean_square(means) + floor
    # A spiky tag is measured by its spikes, or they would hide every other tag.
    rare = max(RARE, _SPIKE_ROWS / len(means))
    spikiness = np.maximum((magnitude(means, 1 - rare) / NormalDist().inv_cdf(rare / 2)) ** 2 / variance, 1)
    squares = known(means) ** 2 / (variance * spikiness)
    # Where several tags are spiky the whole machine is erratic, and its calm tags will not stay calm either.
    erratic = np.minimum(spikiness, np.sort(np.append(spikiness, 1))[-2])
    worst = np.sort((squares * erratic).max(axis=1))
    usual, rare = float(np.median(worst)), float(np.expm1(tails.extrapolate(np.log1p(worst), RARE)))
    return Measure(variance * spikiness * wider**2, squares.max(axis=1), (usual, max(rare, usual + 9)))
