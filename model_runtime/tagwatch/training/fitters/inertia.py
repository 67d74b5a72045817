"""Finds the targets that lag their expectation, and by how much."""

from typing import NamedTuple

import numpy as np

from tagwatch.detectors import Tensors, inertia
from tagwatch.frame import Flags, Floats, Integers
from tagwatch.scoring import tails
from tagwatch.training.fitters.departure import recent_means
from tagwatch.training.fitters.spreads import mean_square

_FOLDS = 5
_FEWEST_ROWS = 8 * inertia.ROWS
_FIRST_ROWS = 12  # after a start, which depend more on the length of the stop than on the lag
_PERSISTENT = 0.4  # of the errors' variance that outlasts averaging; noise keeps a sixth, a lag nearly all
_WORTHWHILE = 0.5  # of the variance, at most, that a lag may leave


class Lag(NamedTuple):
    weights: Floats
    bias: float
    start_variance: float
    errors: Floats  # after the delay, and scaled down where the past is in doubt


def fit_inertia(
    expected: Floats, residuals: Floats, starts: Flags, off_beat: Flags, floor: Floats
) -> tuple[Tensors, Floats]:
    """Also returns the residuals with each lagging target's own errors in their place."""
    persistent = mean_square(recent_means(residuals)) > _PERSISTENT * mean_square(residuals) + floor
    ages = np.arange(len(starts)) - tails.latest(starts, 0)
    lags, residuals = {}, residuals.copy()
    for target in np.flatnonzero(persistent):
        means, unknown = _window_means(expected[:, target], ages, off_beat)
        used = (ages >= _FIRST_ROWS) & ~np.isnan(residuals[:, target])
        if lag := _fit_lag(means, unknown, residuals[:, target], used, floor[target]):
            lags[target], residuals[:, target] = lag, lag.errors
    tensors = {
        "targets": np.array(list(lags), dtype=np.int64),
        "weights": np.reshape([lag.weights for lag in lags.values()], (-1, len(inertia.WINDOWS))).T.copy(),
        "bias": np.array([lag.bias for lag in lags.values()]),
        "start_variance": np.array([lag.start_variance for lag in lags.values()]),
    }
    return tensors, residuals


def _window_means(expected: Floats, ages: Integers, off_beat: Flags) -> tuple[Floats, Floats]:
    """As in scoring, where every start follows a past that is all unknown. Both are rows by windows."""
    places = np.arange(len(ages)) + inertia.ROWS * np.cumsum(ages == 0)
    recent, now = np.full(places[-1] + 1, np.nan), np.zeros(places[-1] + 1)
    recent[places], now[places] = np.where(off_beat | (ages == 0), np.nan, expected), expected
    means, unknown = inertia.window_means(recent, now[inertia.ROWS :])
    return means.T[places - inertia.ROWS], unknown.T[places - inertia.ROWS]


def _fit_lag(means: Floats, unknown: Floats, residuals: Floats, used: Flags, floor: float) -> Lag | None:
    if used.sum() < _FEWEST_ROWS:
        return None
    # The unknown shares take up a cold start, which would otherwise bend the lag.
    design = np.column_stack([np.ones(len(means)), means, unknown[:, 2:]])
    lagged, taught, errors = slice(1 + len(inertia.WINDOWS)), design[used], residuals[used]
    # A lag has to beat the same row's expectation rescaled, since that alone undoes the ridge penalty.
    held_out = _held_out_errors(taught, errors), _held_out_errors(taught[:, [0, 1, -2, -1]], errors)
    left, *rivals = mean_square(recent_means(np.column_stack([*held_out, errors]))) + floor
    if left > _WORTHWHILE * min(rivals):
        return None
    correction = _solve(taught.T @ taught, taught.T @ errors)[lagged]
    errors = residuals - design[:, lagged] @ correction
    weights = correction[1:] + np.eye(len(inertia.WINDOWS))[0]
    doubted = unknown @ np.abs(weights)
    early = doubted > doubted.max() / 10
    # With no start in the history to go by, the past is as unknown as any other row.
    start_variance = max(float(mean_square(errors[early] / doubted[early])), 1.0)
    return Lag(
        weights, correction[0], start_variance, errors / np.sqrt(1 + start_variance * doubted**2 / left)
    )


def _held_out_errors(design: Floats, errors: Floats) -> Floats:
    gram, moments = design.T @ design, design.T @ errors
    blocks = zip(np.array_split(design, _FOLDS), np.array_split(errors, _FOLDS), strict=True)
    return np.concatenate([y - x @ _solve(gram - x.T @ x, moments - x.T @ y) for x, y in blocks])


def _solve(gram: Floats, moments: Floats) -> Floats:
    weights: Floats = np.linalg.solve(gram + 1e-5 * gram[0, 0] * np.eye(len(gram)), moments)
    return weights
