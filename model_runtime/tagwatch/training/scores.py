"""The cross-validation report: how well each fold's model predicted the rows that it had not seen."""

from typing import Any

import bottleneck as bn
import numpy as np

from tagwatch.detectors.scaling import moments
from tagwatch.frame import Floats
from tagwatch.scoring.residuals import target_range
from tagwatch.training.history import History, as_slice

METRICS = ("explainedVariance", "r2", "meanSquaredError", "meanAbsoluteError")


def score_report(history: History, actual: Floats, expected: Floats) -> dict[str, Any]:
    """Each metric over the folds: averaged over the targets and, under `tags`, for each one."""
    spec = history.machine.spec
    scale = _scale(spec.detector.scoring_scaler, actual)
    folds = [as_slice(split.validate) for split in history.splits]
    measured = np.array([_measure(actual[rows], expected[rows], scale) for rows in folds])
    report = {}
    for index, metric in enumerate(METRICS):
        by_tag = measured[:, index]
        overall, *tags = _summaries(np.column_stack([bn.nanmean(by_tag, axis=1), by_tag]))
        report[metric] = overall | {"tags": dict(zip(spec.targets, tags, strict=True))}
    return report


def _scale(scaler: str, actual: Floats) -> Floats:
    if scaler == "minMax":
        return target_range(actual)
    scale = np.ones(actual.shape[1])
    if scaler == "standard":
        scale = moments(actual)[1]
    if scaler == "robust":
        present = ~bn.allnan(actual, axis=0)
        scale[present] = np.diff(np.nanpercentile(actual[:, present], [25, 75], axis=0), axis=0)[0]
    return np.where(scale > 0, scale, 1.0)


def _measure(actual: Floats, expected: Floats, scale: Floats) -> list[Floats]:
    error = (actual - expected) / scale
    if bn.anynan(error):
        actual = np.where(np.isnan(error), np.nan, actual)
    variance = (moments(actual)[1] / scale) ** 2
    squared = bn.nanmean(error * error, axis=0)
    error_variance = np.maximum(squared - bn.nanmean(error, axis=0) ** 2, 0)
    absolute = bn.nanmean(np.abs(error), axis=0)
    return [_explained(error_variance, variance), _explained(squared, variance), squared, absolute]


def _explained(unexplained: Floats, variance: Floats) -> Floats:
    """A constant target scores 1 if it was predicted exactly, and otherwise 0."""
    share = 1 - unexplained / np.where(variance > 0, variance, 1.0)
    return np.where((variance > 0) | np.isnan(unexplained), share, unexplained == 0)


def _summaries(folds: Floats) -> list[dict[str, Any]]:
    statistics = {"mean": bn.nanmean, "std": bn.nanstd, "min": bn.nanmin, "max": bn.nanmax}
    columns = {name: statistic(folds, axis=0).tolist() for name, statistic in statistics.items()}
    columns["folds"] = folds.T.tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
