"""What a model keeps of its out-of-fold scores, and the alarm line that follows from them.

The line is worked out when a model is loaded, so that changing `alarm` needs no retraining.
"""

from dataclasses import dataclass

import bottleneck as bn
import numpy as np

from tagwatch.detectors import Tensors, sensors
from tagwatch.frame import Array, Floats, Frame
from tagwatch.scoring import tails
from tagwatch.spec import MachineSpec

RELEASE = 0.8  # the level under which an open alarm ends
_KEPT_ROWS = 12_000
_RANKS = np.concatenate([np.linspace(0, 0.99, 496), 1 - np.geomspace(0.01, 1e-7, 300), [1.0]])
_STRETCHES_NEEDED = 5000
_MEASURABLE = 0.02  # a share of rows that even a short history has many episodes of


def calibrate(spec: MachineSpec, frame: Frame, held_out: Floats) -> Tensors:
    """`held_out` has each row's score: NaN if no fold gave one, infinite if it was left out as faulty."""
    faulty, scored = np.isposinf(held_out), np.isfinite(held_out)
    if not spec.detector.sequence:
        faulty[scored] = tails.suspected_faults(held_out[scored])
    healthy = held_out[scored & ~faulty]
    ordered = np.sort(healthy)
    values = np.unique(ordered[np.ceil(_RANKS * (len(ordered) - 1)).astype(int)])
    explaining = frame.values[:, spec.explaining_columns]
    first, after = tails.stretches(faulty).T
    return {
        "values": values,
        "below": np.append(np.searchsorted(ordered, values), len(ordered)).astype(np.int32),
        "series": healthy[tails.spread_sample(len(healthy), _KEPT_ROWS)].astype(np.float32),
        "faults": np.column_stack([frame.time[first], frame.time[after - 1]]),
        "timed": np.array([frame.timed]),
        "range": _trained_range(explaining),
        "freeze_limits": sensors.freeze_limits(frame.values[:, spec.target_columns]),
    }


def _trained_range(values: Floats) -> Floats:
    """Each column's lowest and highest trained value, wild readings aside. A constant has no bounds."""
    bounds = np.full((2, values.shape[1]), [[-np.inf], [np.inf]])
    for column, readings in enumerate(values.T):
        readings = readings[~np.isnan(readings)]
        if len(readings) and np.ptp(readings) > 0:
            least, low, high, most = np.quantile(readings, [0, 0.001, 0.999, 1])
            margin = (high - low) / 50
            bounds[:, column] = max(least, low - 4 * margin) - margin, min(most, high + 4 * margin) + margin
    return bounds


@dataclass(frozen=True, slots=True)
class Line:
    score: float  # at which the level is 1
    span: float  # by how much a score lies below that where the level is 0
    alarm_rows: float  # how long a false alarm lasts

    @classmethod
    def between(cls, usual: float, score: float, alarm_rows: float) -> "Line":
        # The nudge keeps a healthy score that ties with the line, to within rounding, under it.
        # Where healthy scores never varied, there is no span to go by.
        score = score + 1e-9 * (1 + abs(score)) if score > usual else usual + 0.01
        return cls(score, score - usual, alarm_rows)

    def level(self, score: Floats) -> Floats:
        return np.maximum((score - (self.score - self.span)) / self.span, 0)


def line_for_events(tensors: Tensors, rate: float) -> Line:
    """For rows that are independent of each other: the lowest healthy score that at most `rate` exceed."""
    values, below = tensors["values"], tensors["below"]
    within = int(np.searchsorted(below[1:], (1 - rate) * below[-1] - 1e-6))
    return Line.between(float(values[0]), float(values[within]), 1.0)


def line_for_series(tensors: Tensors, rate: float, waiting_rows: int, shaped: bool) -> Line:
    """The line at which persistence and hysteresis together leave a share `rate` of healthy rows in alarm."""
    series = tensors["series"]
    held = _held(series, waiting_rows)
    ordered = np.sort(held)
    usual = float(np.partition(series, len(series) // 10)[len(series) // 10])
    # Hysteresis lengthens every alarm. By how much is measured at a lower line, which more episodes cross.
    gap = (1 - RELEASE) * max(_quantile(ordered, rate, shaped) - usual, 0.0)
    lower = tails.extrapolate(ordered, max(rate, _MEASURABLE))
    over = held > lower
    alarm = tails.latest(over) > tails.latest(series < max(lower - gap, usual))
    lengthening = max(alarm.sum() / max(over.sum(), 1), 1.0)
    line = _quantile(ordered, rate / lengthening, shaped)
    if waiting_rows:
        # A history holds few stretches as long as a long wait, too few to justify a much lower line.
        crossing = min(max(rate, len(series) / waiting_rows / _STRETCHES_NEEDED), 0.5)
        line = max(line, _quantile(np.sort(series), crossing, shaped))
    return Line.between(usual, line, _mean_length(alarm))


def past_alarms(tensors: Tensors, line: Line, waiting_rows: int) -> int:
    """How many alarms the kept healthy scores would have raised."""
    levels = line.level(tensors["series"])
    alarm = tails.latest(_held(levels, waiting_rows) > 1) > tails.latest(levels <= RELEASE)
    return len(tails.stretches(alarm))


def _held(series: Array, waiting_rows: int) -> Array:
    held: Array = bn.move_min(series, min(waiting_rows + 1, len(series)), 1)
    return held


def _quantile(ordered: Array, rate: float, shaped: bool) -> float:
    """The score that a share `rate` of healthy rows exceeds.

    The default detector's score is `shaped` to a tail no heavier than exponential. What is heavier in its
    history is small faults, and is passed over; a lighter tail rests on few episodes, and is half believed.
    """
    seen = tails.extrapolate(ordered, rate, deepest=0)
    assumed = tails.extrapolate(ordered, rate) if shaped else seen
    return min(assumed, (assumed + seen) / 2)


def _mean_length(flags: Array) -> float:
    return max(float(flags.sum()) / max(len(tails.stretches(flags)), 1), 1.0)
