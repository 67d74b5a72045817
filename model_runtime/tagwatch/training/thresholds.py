"""Thresholds for the confidence outputs, from out-of-fold errors.

Errors come as one matrix: a column for each target, in its own units, and a last one for the total.
"""

from dataclasses import dataclass
from typing import Any

import bottleneck as bn
import numpy as np

from tagwatch.errors import NotEnoughData
from tagwatch.frame import Flags, Floats
from tagwatch.scoring.smoothing import smooth
from tagwatch.training.history import HELD_ROWS, History, as_slice

# A tag that never moved has no error at all. These floors keep its confidence finite.
_TAG_FLOOR = 1e-6  # of the tag's range
_AGGREGATE_FLOOR = _TAG_FLOOR**2
_SURPRISE_FLOOR = 1.0  # familiar sequences score zero


@dataclass(frozen=True)
class Thresholds:
    tags: Floats  # in the tags' own units; NaN for a tag that had no readings
    aggregate: float
    report: dict[str, Any]


def find_thresholds(history: History, errors: Floats, span: Floats) -> Thresholds:
    spec = history.machine.spec
    settings, smoothing = spec.detector.thresholds, spec.detector.smoothing
    folds = [as_slice(split.validate) for split in history.splits]
    report: dict[str, Any] = {"method": settings.method}

    def describe(row: Floats) -> dict[str, Any]:
        return {"aggregate": float(row[-1]), "tags": dict(zip(spec.targets, row[:-1].tolist(), strict=True))}

    if settings.method == "percentile":
        if smoothing:
            errors, _ = smooth(smoothing, errors, history.frame.running, history.breaks)
        per_fold = [_percentile(errors[rows], settings.percentile) for rows in folds]
        final = _percentile(errors, settings.percentile)
        report["percentile"] = settings.percentile
    else:
        per_fold = [highest_held(errors[rows], history.breaks[rows], HELD_ROWS) for rows in folds]
        final = _last_known(per_fold)
        if smoothing:
            held = [highest_held(errors[rows], history.breaks[rows], smoothing.window) for rows in folds]
            report["smooth"] = describe(_last_known(held)) | {"folds": [describe(row) for row in held]}
    if np.isnan(final[-1]):
        rows = smoothing.window if smoothing and settings.method == "percentile" else HELD_ROWS
        raise NotEnoughData(
            f"no fold has {rows} scored rows without a stop or a gap, so there is no threshold; "
            "train on a longer period, shorten the window, or raise maxGap"
        )
    counted = spec.detector.sequence and spec.detector.sequence.encoding == "counts"
    final = np.maximum(final, np.append(_TAG_FLOOR * span, _SURPRISE_FLOOR if counted else _AGGREGATE_FLOOR))
    report |= describe(final) | {"folds": [describe(row) for row in per_fold]}
    report["scaledTags"] = dict(zip(spec.targets, (final[:-1] / span).tolist(), strict=True))
    return Thresholds(final[:-1], float(final[-1]), report)


def highest_held(errors: Floats, breaks: Flags, rows: int) -> Floats:
    """For each column, the largest minimum over `rows` readings in a row, with no break among them."""
    separated = np.insert(errors, np.flatnonzero(breaks), -np.inf, axis=0) if breaks.any() else errors
    held = np.full(errors.shape[1], np.nan)
    for index, column in enumerate(separated.T):
        readings = column[~np.isnan(column)] if bn.anynan(column) else column
        if len(readings) >= rows:
            held[index] = bn.nanmax(bn.move_min(readings, rows))
    return np.where(held == -np.inf, np.nan, held)


def _percentile(errors: Floats, percentile: float) -> Floats:
    columns = (column[~np.isnan(column)] for column in errors.T)
    return np.array([np.percentile(column, percentile) if len(column) else np.nan for column in columns])


def _last_known(per_fold: list[Floats]) -> Floats:
    """The last fold's value, or an earlier fold's for a tag that was out during the last."""
    known: Floats = bn.push(np.array(per_fold), axis=0)[-1]
    return known
