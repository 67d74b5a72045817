"""The arithmetic of the default detector's measures, which its fit and its scoring share."""

import bottleneck as bn
import numpy as np

from tagwatch.detectors import sensors
from tagwatch.frame import Floats

FORECAST_ROWS = sensors.ROUND_ROWS
DEPARTURE_ROWS, SHIFT_ROWS, DISTURBANCE_ROWS = 6, 36, 48
RARE = 0.001  # the share of healthy rows at which each measure scores 1
_KNEE, _BEND = 1.25, 4.0  # from where a departure is compressed, and how hard
LARGEST = 1e6  # standard deviations; more would swamp the running sums and say nothing new
# Half of the weight fades within a few rows, for short upsets, and half slowly, for lasting unrest.
_DECAYS = np.array([[0.6], [0.935]]) ** np.arange(DISTURBANCE_ROWS)
_FADING = (_DECAYS / _DECAYS.sum(axis=1, keepdims=True)).mean(axis=0)


def standardise(values: Floats, origin: Floats, unit: Floats) -> Floats:
    scaled: Floats = np.minimum(np.maximum((values - origin) / unit, -LARGEST), LARGEST)
    return scaled


def known(values: Floats) -> Floats:
    """What is missing counts as no evidence."""
    return np.where(np.isnan(values), 0.0, values) if bn.anynan(values) else values


def less_leeway(errors: Floats, leeway: Floats) -> Floats:
    """Each error, brought towards zero by up to its leeway."""
    left: Floats = errors - np.minimum(np.maximum(errors, -leeway), leeway)
    return left


def forecast_inputs(recent: Floats) -> tuple[Floats, Floats]:
    """The last reading and the recent mean, for each row after the first `FORECAST_ROWS`."""
    before = slice(FORECAST_ROWS - 1, -1)
    return recent[before], bn.move_mean(recent, FORECAST_ROWS, 1, axis=0)[before]


def forecast(recent: Floats, weights: Floats) -> Floats:
    last, mean = forecast_inputs(recent)
    expected: Floats = weights[0] * last + weights[1] * mean
    return expected


def sustained(residuals: Floats, rows: int = DEPARTURE_ROWS) -> Floats:
    means: Floats = bn.move_sum(residuals, min(rows, len(residuals)), 1, axis=0) / rows
    return means


def damped(squares: Floats) -> Floats:
    """Squared standard errors, of which one wild tag cannot outweigh many odd ones."""
    return np.log1p(squares / 9)


def faded(unrest: Floats) -> Floats:
    return np.convolve(unrest, _FADING)[: len(unrest)]


def rarities(measures: Floats, bounds: Floats) -> Floats:
    """Departure, shift and disturbance, a row each, on one scale: 0 at the usual bound, 1 at the rare one."""
    rarity: Floats = (measures - bounds[:, :1]) / (bounds[:, 1:] - bounds[:, :1])
    # Far past the line a single tag counts less, so that it does not outrank a whole machine in trouble.
    excess = np.maximum(rarity[:2] - _KNEE, 0)
    rarity[:2] = np.minimum(rarity[:2], _KNEE) + np.log1p(_BEND * excess) / _BEND
    return rarity


def squares_at(rarity: float, bounds: Floats) -> Floats:
    """The departure and the shift, in squared standard errors, that have this rarity."""
    usual, rare = bounds[:2].T
    unbent = min(rarity, _KNEE) + np.expm1(_BEND * max(rarity - _KNEE, 0)) / _BEND
    squares: Floats = np.maximum(usual + unbent * (rare - usual), 0)
    return squares


def share_out(rarity: Floats, parts: Floats) -> Floats:
    """Each measure blames the tags by their parts in it, and the rarer measures count for more."""
    weights = np.maximum(rarity, 0.1) ** 2 / (parts.sum(axis=2) + 1e-12)
    blame: Floats = np.einsum("mr,mrt->rt", weights, parts)
    return blame
