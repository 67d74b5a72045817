"""Centres and scales readings, and fills missing ones from the tags that are present."""

from dataclasses import dataclass

import bottleneck as bn
import numpy as np

from tagwatch.frame import Array, Floats

_SAMPLE = 4096  # rows that are enough for the correlations between tags
_SHRINKAGE = 1e-3


@dataclass(frozen=True, slots=True)
class Scaling:
    centre: Floats  # NaN for a tag with no reading at all
    spread: Floats  # the standard deviation; 0 for a constant or absent tag
    precision: Array  # the inverse of the tags' correlation matrix

    @classmethod
    def fit(cls, values: Floats) -> "Scaling":
        centre, spread = moments(values)
        sample = _standardise(values[:: max(len(values) // _SAMPLE, 1)], centre, spread)
        present = ~np.isnan(sample)
        sample = np.where(present, sample, 0.0)
        shared = present.T.astype(np.float32) @ present.astype(np.float32)
        # Pairs are counted over different rows, so the matrix may need making positive definite.
        strengths, directions = np.linalg.eigh(sample.T @ sample / np.maximum(shared, 1))
        floor = max(_SHRINKAGE, -strengths[0])
        precision = (directions / np.maximum(strengths, floor)) @ directions.T
        return cls(centre, spread, precision.astype(np.float32))

    def apply(self, values: Floats) -> Floats:
        """Standardised values with no NaN. A tag that never moved in training is always 0.

        A missing reading becomes its Gaussian expectation given the others. The mean would look like
        a fault to the model, and one dead sensor would then raise errors on all its neighbours.
        """
        scaled = _standardise(values, self.centre, self.spread)
        if not bn.anynan(scaled):
            return scaled
        missing = np.isnan(scaled)
        scaled[missing] = 0.0
        rows = np.flatnonzero(missing.any(axis=1))
        packed = np.packbits(missing[rows], axis=1)
        patterns = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
        order = np.argsort(patterns, kind="stable")
        starts = np.flatnonzero(patterns[order][1:] != patterns[order][:-1]) + 1
        for alike in np.split(rows[order], starts):
            absent = np.flatnonzero(missing[alike[0]])
            precision = self.precision[absent].astype(np.float64)
            filled = np.linalg.solve(precision[:, absent], precision @ scaled[alike].T)
            scaled[alike[:, None], absent] = -filled.T
        return scaled


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation. A constant column's are exact, despite rounding."""
    first = values[np.argmax(~np.isnan(values), axis=0), np.arange(values.shape[1])]
    shifted = values - first
    return first + bn.nanmean(shifted, axis=0), np.nan_to_num(bn.nanstd(shifted, axis=0))


def _standardise(values: Floats, centre: Floats, spread: Floats) -> Floats:
    scaled = values - centre
    if spread.all():
        scaled /= spread
    else:
        scaled /= np.where(spread > 0, spread, 1.0)
        scaled[:, spread == 0] = 0.0
    return scaled
