"""Finds the targets that lag their expectation, and by how much."""

import numpy as np

from tagwatch.detectors import Tensors, inertia
from tagwatch.frame import Flags, Floats
from tagwatch.training.fitters.departure import recent_means
from tagwatch.training.fitters.spreads import mean_square

_FOLDS = 5
_FEWEST_ROWS = 8 * inertia.ROWS
_PERSISTENT = 0.4  # of the errors' variance that outlasts averaging; noise keeps a sixth, a lag nearly all
_WORTHWHILE = 0.5  # of the variance, at most, that a lag may leave


def fit_inertia(
    expected: Floats, residuals: Floats, restarts: Flags, floor: Floats
) -> tuple[Tensors, Floats]:
    """Also returns the residuals after the delay, magnified wherever it holds to the size of the rest."""
    lasting = mean_square(recent_means(residuals))
    candidates = np.flatnonzero(lasting > _PERSISTENT * mean_square(residuals) + floor)
    targets, fits, residuals = [], [], residuals.copy()
    for target in candidates if len(expected) > _FEWEST_ROWS else []:
        means = inertia.window_means(np.where(restarts, np.nan, expected[:, target])).T
        settled = ~np.isnan(means[:, -1] + residuals[:, target])
        if settled.sum() < _FEWEST_ROWS:
            continue
        design, errors = np.column_stack([np.ones(settled.sum()), means[settled]]), residuals[settled, target]
        # A lag has to beat the same row's expectation rescaled, since that alone undoes the ridge penalty.
        delayed, rescaled = _held_out_errors(design, errors), _held_out_errors(design[:, :2], errors)
        left, without = mean_square(recent_means(np.column_stack([delayed, rescaled]))) + floor[target]
        if left > _WORTHWHILE * min(without, lasting[target]):
            continue
        unsettled = mean_square(recent_means(np.where(settled, np.nan, residuals[:, target])))
        narrowing = left / max(lasting[target], float(unsettled))
        residuals[settled, target] = delayed / np.sqrt(narrowing)
        targets.append(target)
        fits.append([narrowing, *_solve(design.T @ design, design.T @ errors)])
    narrowing, bias, *weights = np.reshape(fits, (len(fits), 2 + len(inertia.WINDOWS))).T.copy()
    weights[0] += 1  # what was fitted is a correction to the same row's expectation
    tensors = {"weights": np.array(weights), "bias": bias, "narrowing": narrowing}
    return tensors | {"targets": np.array(targets, dtype=np.int64)}, residuals


def _held_out_errors(design: Floats, errors: Floats) -> Floats:
    gram, moments = design.T @ design, design.T @ errors
    blocks = zip(np.array_split(design, _FOLDS), np.array_split(errors, _FOLDS), strict=True)
    return np.concatenate([y - x @ _solve(gram - x.T @ x, moments - x.T @ y) for x, y in blocks])


def _solve(gram: Floats, moments: Floats) -> Floats:
    weights: Floats = np.linalg.solve(gram + 1e-4 * gram[0, 0] * np.eye(len(gram)), moments)
    return weights
