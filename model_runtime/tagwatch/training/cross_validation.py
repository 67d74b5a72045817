"""Runs each fold's detector over the rows that it did not train on, and builds the model from the result."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from tagwatch.detectors import Detection, Detector
from tagwatch.detectors.contract import prefixed
from tagwatch.errors import NotEnoughData
from tagwatch.frame import Floats
from tagwatch.scoring import calibration, residuals
from tagwatch.scoring.model import Model
from tagwatch.scoring.runs import blank, detect, place
from tagwatch.training.history import History, as_slice
from tagwatch.training.scores import score_report
from tagwatch.training.thresholds import find_thresholds


def build_model(history: History, fitted: list[Detector], revision: str, report: dict[str, Any]) -> Model:
    """`fitted` holds a detector for each of the history's tasks: the folds, then the final fit."""
    *folds, final = fitted
    spec = history.machine.spec
    held_out = _validate(history, folds)
    if not np.isfinite(held_out.score).any():
        raise NotEnoughData(
            "no row could be scored in cross-validation; check that the targets have readings "
            "throughout the training period, and that stops and gaps leave runs longer than the window"
        )
    actual = history.frame.values[:, final.target_columns]
    span = residuals.target_range(actual)
    thresholds = find_thresholds(history, _errors(history, actual, held_out), span)
    # A fitter may have run folds of its own, which are closer to its final fit than these.
    learnt = dict(final.tensors)
    scores = learnt.pop("held_out", held_out.score)
    if (scores <= final.certain_score).any():
        scores = np.where(scores > final.certain_score, np.inf, scores)
    tensors = {
        **prefixed("detector/", learnt),
        **prefixed("alarms/", calibration.calibrate(spec, history.frame, scores)),
        "outputs/range": span,
        "outputs/thresholds": thresholds.tags,
        "outputs/aggregate_threshold": np.array([thresholds.aggregate]),
    }
    measured = {
        "created": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "data": history.describe(),
        "thresholds": thresholds.report,
        "scores": score_report(history, actual, held_out.expected) if spec.targets else {},
        "quality": {},
    }
    return Model(history.machine, revision, tensors, measured | report)


def _validate(history: History, folds: list[Detector]) -> Detection:
    held_out = blank(len(history.frame), len(history.machine.spec.targets))
    for split, detector in zip(history.splits, folds, strict=True):
        # The rows before the fold warm the detector up, as earlier rows will when it serves.
        rows = slice(max(split.validate[0] - detector.warm_up, 0), split.validate[-1] + 1)
        detection, _ = detect(detector, history.frame.take(rows), history.breaks[rows])
        place(held_out, as_slice(split.validate), detection, as_slice(split.validate - rows.start))
    return held_out


def _errors(history: History, actual: Floats, held_out: Detection) -> Floats:
    """Each target's error, and last the total, scaled by the range that its fold trained on."""
    if not actual.shape[1]:
        return held_out.score[:, None]
    errors = np.full((len(actual), actual.shape[1] + 1), np.nan)
    for split in history.splits:
        rows, span = as_slice(split.validate), residuals.target_range(actual[as_slice(split.train)])
        fold = residuals.errors(actual[rows], held_out.expected[rows], span)
        errors[rows, :-1], errors[rows, -1] = fold["tag-anomaly-unscaled"], fold["total-anomaly-scaled"]
    return errors
