"""Fits the default detector's measure of many tags that move unexpectedly or stand at unusual levels."""

import bottleneck as bn
import numpy as np

from tagwatch.detectors import measures
from tagwatch.detectors.measures import FORECAST_ROWS, known
from tagwatch.frame import Array, Flags, Floats
from tagwatch.training.fitters.spreads import core_variance, magnitude, mean_square, memory, tolerance

_SHRINKAGE = 0.3  # of the surprises' correlations, so that whitening cannot magnify a small mismatch
_WHITENING_FOLDS = 3


def fit_disturbance(scaled: Floats, restarts: Flags, floor: Floats) -> tuple[dict[str, Array], Floats, Flags]:
    """Also returns the healthy disturbance, and which targets have live noise.

    Two weights a tag overfit too little to need folds.
    """
    recent = np.concatenate([np.full((FORECAST_ROWS, scaled.shape[1]), np.nan), scaled])
    last, mean = measures.forecast_inputs(recent)
    last = np.where(bn.move_max(restarts * 1.0, FORECAST_ROWS, 1)[:, None] > 0, np.nan, last)
    joined = np.stack([last.T, mean.T, scaled.T], axis=1)
    joined = np.where(np.isnan(joined).any(axis=1, keepdims=True), 0.0, joined)
    products = joined @ joined.transpose(0, 2, 1) / len(scaled)
    weights = np.linalg.solve(products[:, :2, :2] + 1e-3 * np.eye(2), products[:, :2, 2:])[..., 0].T
    surprises = scaled - weights[0] * last - weights[1] * mean

    spread = np.sqrt(mean_square(surprises) + floor)
    blocks = np.array_split(known(surprises) / spread, _WHITENING_FOLDS)
    products = np.array([block.T @ block for block in blocks])
    whole = products.sum(axis=0)
    whitening = _whitening(whole / len(scaled)) / spread[:, None]
    others = (whole - products) / (len(scaled) - len(blocks[0]))
    mixed = np.concatenate([block @ _whitening(other) for block, other in zip(blocks, others, strict=True)])
    scale = np.sqrt(core_variance(np.where(np.isnan(surprises), np.nan, mixed)) + floor / spread**2)

    level_variance = ((magnitude(scaled, 0.99) / 2.576) ** 2 + floor) * tolerance(scaled) ** 2
    unrest = measures.damped(known(scaled) ** 2 / level_variance) + measures.damped((mixed / scale) ** 2)
    tensors = {
        "forecast": np.ascontiguousarray(weights),
        # Surprises that persist come from interpolation, whose kinks vary far more than noise does.
        "whitening": whitening / scale / tolerance(surprises) ** 2,
        "surprise_variance": core_variance(surprises) + floor,
        "level_variance": level_variance,
    }
    repeated = (scaled == last).mean(axis=0)
    return tensors, measures.faded(unrest.sum(axis=1)), (memory(surprises) < 3) & (repeated < 0.1)


def _whitening(correlation: Floats) -> Floats:
    shrunk = (1 - _SHRINKAGE) * correlation
    np.fill_diagonal(shrunk, 1.0)
    strengths, directions = np.linalg.eigh(shrunk)
    whitening: Floats = directions / np.sqrt(np.maximum(strengths, _SHRINKAGE)) @ directions.T
    return whitening
