"""The default detector. It looks for two kinds of trouble, and reports whichever is the rarer in health.

A departure is one tag that stays away from what the other tags imply: wear, a leak, a drifting sensor.
Nothing in that model adapts, so a fault is never absorbed. A disturbance is many tags at once that
move unexpectedly or stand at unusual levels.
"""

from dataclasses import dataclass

import bottleneck as bn
import numpy as np

from tagwatch.detectors import sensors
from tagwatch.detectors.contract import Detection, Detector, Tensors
from tagwatch.detectors.relations import Relations
from tagwatch.detectors.scaling import Scaling
from tagwatch.frame import Floats, Frame, Integers
from tagwatch.spec import MachineSpec

FORECAST_ROWS = sensors.ROUND_ROWS
DEPARTURE_ROWS = 6
_LEV = 0
DISTURBANCE_ROWS = 48
LARGEST = 1e6  # standard deviations; more would swamp the running sums and say nothing new
# Half of the weight fades within a few rows, for short upsets, and half slowly, for lasting unrest.
_FADING = (
    sum(kernel / kernel.sum() for kernel in np.array([[0.6], [0.935]]) ** np.arange(DISTURBANCE_ROWS)) / 2
)


@dataclass(frozen=True, slots=True)
class Recent:
    """The rows that the windows still need."""

    readings: Floats
    residuals: Floats
    unrest: Floats
    repeats: Integers


class Standard(Detector):
    def __init__(self, spec: MachineSpec, tensors: Tensors) -> None:
        super().__init__(spec, tensors)
        self.inputs = len(spec.tags)
        self.scaling = Scaling(tensors["centre"], tensors["spread"], tensors["precision"])
        self.relations = Relations(tensors, np.arange(len(spec.numeric_columns))[self.target_columns])
        limits = tensors["freeze_limits"]
        longest_freeze = int(limits[np.isfinite(limits)].max(initial=0))
        self.warm_up = max(FORECAST_ROWS + DISTURBANCE_ROWS, longest_freeze)

    def run(self, frame: Frame, state: Recent | None) -> tuple[Detection, Recent]:
        learnt, targets = self.tensors, self.target_columns
        state = state or self._fresh()
        readings = np.concatenate([state.readings, frame.values])
        scaled = standardise(readings, learnt["origin"], learnt["unit"])
        actual, inputs = scaled[FORECAST_ROWS:, targets], scaled[FORECAST_ROWS:, : self.inputs]
        surprises = actual - forecast(scaled[:, targets], learnt["forecast"])
        steps = sensors.rounding_steps(readings, learnt["rounding_ladder"])

        doubt = unsure = rounding = 0.0
        if steps is not None or bn.anynan(inputs) or bn.anynan(surprises):
            doubt, unsure, rounding = self._doubts(np.isnan(inputs), np.isnan(surprises), steps)
            inputs = np.clip(self.scaling.apply(frame.values[:, : self.inputs]), -LARGEST, LARGEST)
        if _LEV:
            lo, hi = learnt["knots"][0], learnt["ceiling"]
            r = (hi - lo) * 0.15 / 1.3
            doubt = (
                doubt + (_LEV * (inputs - np.clip(inputs, lo + r, hi - r))) ** 2 @ learnt["squared_slopes"]
            )
        expected = self.relations.expect(inputs, actual, np.sqrt(learnt["row_variance"] + doubt))
        residuals = np.concatenate([state.residuals, known(actual - expected)])
        departures = sustained(residuals)[DEPARTURE_ROWS:] ** 2 / (learnt["departure_variance"] + doubt)

        surprises = known(surprises)
        unusual = damped(known(actual) ** 2 / (learnt["level_variance"] + rounding))
        jolts = damped((surprises @ learnt["whitening"]) ** 2 / (1 + unsure))
        unrest = np.concatenate([state.unrest, (unusual + jolts).sum(axis=1)])
        score = combine(departures, faded(unrest)[DISTURBANCE_ROWS:], learnt["bounds"])
        # Whitening mixes the tags, so blame goes by each tag's own surprise.
        blame = damped(departures) + unusual + damped(surprises**2 / (learnt["surprise_variance"] + rounding))

        repeats = sensors.repeats(frame.values[:, targets], state.readings[-1, targets], state.repeats)
        frozen = repeats >= learnt["freeze_limits"]
        if frozen.any():
            frozen &= rounding < learnt["surprise_variance"]  # a coarsely rounded tag does stand still
            score = np.where(frozen.any(axis=1), np.maximum(score, learnt["frozen_score"]), score)
            blame += frozen * (1 + blame.max(axis=1, keepdims=True))
        if bn.anynan(actual):
            blame[np.isnan(actual)] = np.nan
            score[np.isnan(actual).all(axis=1)] = np.nan

        expected = expected * learnt["unit"][targets] + learnt["origin"][targets]
        recent = Recent(
            readings[-FORECAST_ROWS:].copy(),
            residuals[-DEPARTURE_ROWS:].copy(),
            unrest[-DISTURBANCE_ROWS:].copy(),
            repeats[-1].copy(),
        )
        return Detection(expected, score, blame), recent

    def _fresh(self) -> Recent:
        targets = len(self.relations.targets)
        return Recent(
            np.full((FORECAST_ROWS, len(self.tensors["unit"])), np.nan),
            np.zeros((DEPARTURE_ROWS, targets)),
            np.zeros(DISTURBANCE_ROWS),
            np.zeros(targets, dtype=np.int64),
        )

    def _doubts(
        self, missing: Floats, unforecast: Floats, steps: Floats | None
    ) -> tuple[Floats, Floats, Floats]:
        """The variance that missing and newly rounded readings add to residuals, jolts and readings."""
        learnt = self.tensors
        rounding = np.zeros((1, len(learnt["unit"]))) if steps is None else (steps / learnt["unit"]) ** 2 / 4
        own = rounding[:, self.target_columns]
        in_inputs = rounding[:, : self.inputs] + missing / np.diagonal(self.scaling.precision)
        in_surprises = own + unforecast * learnt["surprise_variance"]
        return own + in_inputs @ learnt["squared_slopes"], in_surprises @ learnt["whitening"] ** 2, own


def standardise(values: Floats, origin: Floats, unit: Floats) -> Floats:
    scaled: Floats = np.minimum(np.maximum((values - origin) / unit, -LARGEST), LARGEST)
    return scaled


def known(values: Floats) -> Floats:
    """What is missing counts as no evidence."""
    return np.where(np.isnan(values), 0.0, values) if bn.anynan(values) else values


def forecast_inputs(recent: Floats) -> tuple[Floats, Floats]:
    """The last reading and the recent mean, for each row after the first `FORECAST_ROWS`."""
    before = slice(FORECAST_ROWS - 1, -1)
    return recent[before], bn.move_mean(recent, FORECAST_ROWS, 1, axis=0)[before]


def forecast(recent: Floats, weights: Floats) -> Floats:
    last, mean = forecast_inputs(recent)
    expected: Floats = weights[0] * last + weights[1] * mean
    return expected


def sustained(residuals: Floats) -> Floats:
    means: Floats = bn.move_sum(residuals, DEPARTURE_ROWS, 1, axis=0) / DEPARTURE_ROWS
    return means


def damped(squares: Floats) -> Floats:
    """Squared standard errors, of which one wild tag cannot outweigh many odd ones."""
    return np.log1p(squares / 9)


def faded(unrest: Floats) -> Floats:
    return np.convolve(unrest, _FADING)[: len(unrest)]


def combine(departures: Floats, disturbance: Floats, bounds: Floats) -> Floats:
    """`bounds` holds the usual and a rare value of each measure; a rare value scores 1."""
    measures = np.array([np.sqrt(departures.max(axis=1)), disturbance])
    scaled = (measures - bounds[:, :1]) / (bounds[:, 1:] - bounds[:, :1])
    return np.maximum(scaled[0], scaled[1])
