"""What the fitters share that learn to predict the targets from the tags."""

from dataclasses import dataclass

import bottleneck as bn
import numpy as np

from tagwatch import detectors
from tagwatch.detectors import Tensors
from tagwatch.detectors.regression import Regression
from tagwatch.detectors.scaling import Scaling
from tagwatch.frame import Array, Floats
from tagwatch.scoring.runs import detect
from tagwatch.training.fitters import FitTask
from tagwatch.training.fitters.missing import worst_squared_shift

_ERROR_SAMPLE = 1024  # rows that are enough to tell each target's usual error
_SMALLEST_ERROR = 1e-3  # of the target's spread, or of a constant target's size


@dataclass(frozen=True)
class Scaled:
    """A task's rows, standardised and filled in: the tags, then any other targets."""

    values: Floats
    tensors: dict[str, Array]


def standardise(task: FitTask) -> Scaled:
    everything = Scaling.fit(task.frame.values)
    inputs = everything if len(task.spec.tags) == len(task.frame.tags) else Scaling.fit(task.inputs)
    tensors = {"centre": inputs.centre, "spread": inputs.spread, "precision": inputs.precision}
    tensors["target_centre"] = everything.centre[task.spec.target_columns]
    tensors["target_spread"] = everything.spread[task.spec.target_columns]
    return Scaled(everything.apply(task.frame.values), tensors)


def with_usual_error(task: FitTask, tensors: Tensors) -> Tensors:
    """Adds each target's root mean square error, so that noisy and quiet tags weigh alike in the score."""
    unweighted = {
        "usual_error": np.ones(len(task.spec.targets)),
        "missing_shift": np.zeros((len(task.spec.tags), 1)),
    }
    detector = detectors.restore(task.spec, {**tensors, **unweighted})
    assert isinstance(detector, Regression)
    rows = len(task.frame)
    if detector.warm_up:
        sample = slice(max(rows - _ERROR_SAMPLE - detector.warm_up, 0), rows)
        breaks = task.breaks[sample]
    else:
        sample = slice(0, rows, max(rows // _ERROR_SAMPLE, 1))
        breaks = np.zeros_like(task.breaks[sample])
    detection, _ = detect(detector, task.frame.take(sample), breaks)
    spread, centre = tensors["target_spread"], tensors["target_centre"]
    error = np.sqrt(bn.nanmean(detection.blame, axis=0))
    floor = _SMALLEST_ERROR * np.where(spread > 0, spread, np.fmax(np.abs(centre), 1.0))
    usual = np.maximum(np.where(np.isnan(error), spread, error), floor)
    return {**tensors, "usual_error": usual, "missing_shift": _missing_shift(task, detector) * spread**2}


def _missing_shift(task: FitTask, detector: Regression) -> Array:
    window = detector.warm_up + 1

    def predict(rows: Floats) -> Array:
        """Each row fills a whole window, as if the machine stood still."""
        return detector.predict(np.repeat(rows, window, axis=0), None)[0][window - 1 :: window]

    inputs = detector.inputs.apply(task.inputs[:: max(len(task.frame) // _ERROR_SAMPLE, 1)])
    return worst_squared_shift(inputs, detector.inputs.precision, predict, budget=256 // window)
