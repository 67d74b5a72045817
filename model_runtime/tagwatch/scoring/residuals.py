"""The residual outputs: errors per tag and in total, and their ratios to the thresholds."""

import bottleneck as bn
import numpy as np

from tagwatch.frame import Floats


def target_range(targets: Floats) -> Floats:
    """What a min-max scaler divides by: each column's range, or 1 where it has none."""
    span: Floats = np.fmax.reduce(targets, axis=0) - np.fmin.reduce(targets, axis=0)
    return np.where(span > 0, span, 1.0)


def errors(actual: Floats, expected: Floats, span: Floats) -> dict[str, Floats]:
    """A missing tag is left out of the totals; a row with none has no total."""
    unscaled = np.abs(actual - expected)
    scaled = unscaled / span
    return {
        "tag-anomaly-scaled": scaled,
        "total-anomaly-scaled": bn.nanmean(scaled * scaled, axis=1),
        "tag-anomaly-unscaled": unscaled,
        "total-anomaly-unscaled": bn.nanmean(unscaled * unscaled, axis=1),
    }
