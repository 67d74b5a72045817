"""A Gaussian state-space model of all targets, guarded against outliers.

The state has an independent block for each target, and each block is guarded by itself. One verdict for
the whole row would dilute a single bad tag among many, and would let tags that sit exactly on their
prediction add up to an anomaly.
"""

from dataclasses import dataclass
from typing import Any

import bottleneck as bn
import numpy as np

from tagwatch.detectors.contract import Detection, Detector, Tensors
from tagwatch.detectors.filtering import filter_rows
from tagwatch.detectors.guard import StudentT, sigmoid
from tagwatch.detectors.state_space import Settings
from tagwatch.frame import Flags, Floats, Frame, Integers
from tagwatch.spec import MachineSpec, detectors


@dataclass(frozen=True)
class _State:
    filter: tuple[Floats, Floats, Floats]
    explaining: Floats  # the last reading of each tag that is not a target
    unseen: Flags  # the targets that have had no reading yet


class Kalman(Detector):
    certain_score = 50.0  # log odds: a reading some 11 standard deviations out

    def __init__(self, spec: MachineSpec, tensors: Tensors) -> None:
        super().__init__(spec, tensors)
        assert spec.detector.kalman
        self.settings = spec.detector.kalman
        self.filter_settings = filter_settings(self.settings)
        self.alternative = alternative_of(self.settings)
        self.extras = {"anomaly-probability": np.nan, "loss": np.nan}
        self.explaining = spec.explaining_columns
        self.warm_up = int(tensors["warm_up"][0])
        start = (tensors["mean"], tensors["covariance"], np.zeros(len(spec.targets)))
        self.start = _State(start, np.zeros(len(self.explaining)), np.ones(len(spec.targets), dtype=bool))
        self.filter(np.zeros(1, dtype=np.int64), np.zeros((1, len(spec.targets))), start)  # compiles it now

    def filter(self, time: Integers, readings: Floats, state: Any) -> tuple[Floats, Any]:
        noises = self.tensors["process_noise"], self.tensors["reading_noise"]
        return filter_rows(
            self.filter_settings, self.alternative, state, *noises, design(self.settings, time), readings
        )

    def run(self, frame: Frame, state: _State | None) -> tuple[Detection, _State]:
        state = state or self.start
        offset, last = self.tensors["centre"], state.explaining
        if self.explaining:
            known = frame.values[:, self.explaining] - self.tensors["explaining_centre"]
            held = bn.push(np.vstack([last, known]), axis=0)[1:]
            offset, last = offset + held @ self.tensors["explaining_weights"], held[-1].copy()
        readings = frame.values[:, self.target_columns] - offset
        missing, before, blind = np.isnan(readings), state.filter, None
        if state.unseen.any():
            # Training cannot say where a wandering level is now. Its first reading does, unscored.
            first = missing.argmin(axis=0)
            starting = np.flatnonzero(state.unseen & ~missing.all(axis=0))
            mean = before[0].copy()
            seen = (design(self.settings, frame.time[first[starting]]) * mean[starting]).sum(axis=1)
            mean[starting, 0] += readings[first[starting], starting] - seen
            before = (mean, *before[1:])
            blind = state.unseen & (missing.all(axis=0) | (np.arange(len(frame))[:, None] <= first))
        (predicted, variance, odds, loss), after = self.filter(frame.time, readings, before)

        unseen = state.unseen & missing.all(axis=0)
        if blind is not None:
            predicted[blind], missing = np.nan, missing | blind
        odds[missing] = loss[missing] = np.nan
        # The odds that any one of the tags is anomalous are the mean of theirs.
        highest = bn.nanmax(odds, axis=1)
        score = highest + np.log(bn.nanmean(np.exp(odds - highest[:, None]), axis=1))
        total_loss = np.where(np.isnan(score), np.nan, bn.nansum(loss, axis=1))
        extras = {"anomaly-probability": sigmoid(score), "loss": total_loss}
        blame = (readings - predicted) ** 2 / variance
        return Detection(predicted + offset, score, blame, extras), _State(after, last, unseen)


def filter_settings(settings: detectors.Kalman) -> Settings:
    return Settings(
        settings.trend, settings.guard, settings.prior_probability, settings.responsibility_scaling
    )


def alternative_of(settings: detectors.Kalman) -> Any:
    return settings.function or StudentT.of(
        1.0 if settings.alternative == "cauchy" else settings.degrees_of_freedom
    )


def design(settings: detectors.Kalman, time: Integers) -> Floats:
    """How each entry of a block shows in the reading at each time: the level wholly, the slope not at all.

    Seasons follow the clock, so they stay in phase across stops and uneven rows.
    """
    columns = [np.ones(len(time))] + [np.zeros(len(time))] * settings.trend
    for season in settings.seasons:
        phase = 2 * np.pi * (time % season.period.ns) / season.period.ns
        columns += [wave(n * phase) for n in range(1, season.harmonics + 1) for wave in (np.cos, np.sin)]
    return np.column_stack(columns)
