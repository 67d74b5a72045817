"""Fits the Kalman detector: seasons and explaining tags by regression, and the noise on the guard's loss."""

from dataclasses import dataclass

import bottleneck as bn
import numpy as np

from tagwatch.detectors import Tensors
from tagwatch.detectors.guard import StudentT
from tagwatch.detectors.kalman import Kalman, design
from tagwatch.detectors.scaling import moments
from tagwatch.detectors.state_space import PATIENCE
from tagwatch.errors import SpecError
from tagwatch.frame import Array, Floats
from tagwatch.spec import MachineSpec, detectors
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.noise import Series, fit_noise, robust_deviation

_SEASON_MEMORY = 4  # cycles over which a season's shape follows the readings
_FADED = 1e-6  # the share of the starting state that is left after the warm-up
_LONGEST_WARM_UP = 50_000
_CONSTANT_NOISE = 1e-3  # of a constant tag's size


@dataclass(frozen=True)
class _Regressed:
    tensors: dict[str, Array]
    seasons: Floats  # targets by coefficients
    rest: Floats  # rows by targets: what the level and the slope must follow
    least_noise: Floats  # a standard deviation for each target


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    """The tasks are one machine's, so all their targets are fitted side by side."""
    settings = tasks[0].spec.detector.kalman
    assert settings
    for season in settings.seasons:
        if season.period.ns <= 2 * season.harmonics * tasks[0].step:
            raise SpecError(
                f"detector.kalman.seasons: a period of {season.period} needs over {2 * season.harmonics} "
                "rows in each cycle for its harmonics; use a longer period or fewer harmonics"
            )
    regressed = [_regress(task, settings) for task in tasks]
    series = [
        Series(each.rest[:, target], task.breaks, each.least_noise[target])
        for task, each in zip(tasks, regressed, strict=True)
        for target in range(each.rest.shape[1])
    ]
    variances = fit_noise(settings, series, lambda share: advance(share * len(tasks)))
    return [
        _assemble(task, settings, each, own)
        for task, each, own in zip(tasks, regressed, np.split(variances, len(tasks)), strict=True)
    ]


def rows_needed(spec: MachineSpec) -> int:
    return 20


def _regress(task: FitTask, settings: detectors.Kalman) -> _Regressed:
    targets = task.frame.values[:, task.spec.target_columns]
    centre = moments(targets)[0]
    explaining = task.frame.values[:, task.spec.explaining_columns]
    explaining_centre, spread = moments(explaining) if explaining.size else (np.zeros(0), np.zeros(0))
    gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    held = np.nan_to_num(bn.push(explaining - explaining_centre, axis=0)) * gain
    waves = design(settings, task.frame.time)[:, 1 + settings.trend :]
    terms = np.column_stack([waves, held])
    weights = np.array([_robust_weights(terms, column) for column in (targets - centre).T]).T
    tensors = {
        "centre": centre,
        "explaining_centre": explaining_centre,
        "explaining_weights": weights[waves.shape[1] :] * gain[:, None],
    }
    least_noise = np.array([_least_noise(column) for column in targets.T])
    return _Regressed(tensors, weights[: waves.shape[1]].T, targets - centre - terms @ weights, least_noise)


def _robust_weights(terms: Floats, target: Floats) -> Floats:
    """Least squares, again without the rows that it fits worst. A level and a slope take up slow drift."""
    kept = ~np.isnan(target)
    if not terms.shape[1] or not kept.any():
        return np.zeros(terms.shape[1])
    drifting = np.column_stack([terms, np.ones(len(terms)), np.linspace(-1, 1, len(terms))])
    for _ in range(2):
        rows = drifting[kept]
        weights: Floats = np.linalg.solve(rows.T @ rows + 1e-3 * np.eye(rows.shape[1]), rows.T @ target[kept])
        error = target - drifting @ weights
        kept &= np.abs(error - np.median(error[kept])) <= 4 * robust_deviation(error[kept])
    return weights[:-2]


def _least_noise(readings: Floats) -> float:
    """A coarsely rounded tag flips by one step when healthy, however seldom it did so in training."""
    levels = np.unique(readings[~np.isnan(readings)])
    if len(levels) > 1:
        return max(float(np.diff(levels).min() / 3), 1e-100)  # its square must not round to zero
    return _CONSTANT_NOISE * max(abs(float(levels[0])), 1.0) if len(levels) else 1.0


def _assemble(task: FitTask, settings: detectors.Kalman, regressed: _Regressed, variances: Floats) -> Tensors:
    """`variances` has each target's reading noise, level noise and, with a trend, slope noise."""
    reading, moving = variances[:, 0], variances[:, 1:]
    cycles = np.array(
        [season.period.ns / task.step for season in settings.seasons for _ in range(2 * season.harmonics)]
    )
    harmonics = [n // 2 + 1 for season in settings.seasons for n in range(2 * season.harmonics)]
    memories = np.maximum(_SEASON_MEMORY * cycles, 100.0)
    # A random walk seen through a sine wave is followed over about sqrt(2 · noise / step) rows. That noise is
    # the reading's, and as much of the level's wandering as lies at the wave's frequency.
    difference = 2 - 2 * np.cos(2 * np.pi * np.divide(harmonics, cycles))
    season_noise = 2 * (reading[:, None] + moving[:, :1] / difference) / memories**2
    uncertainty = [100 * variances.sum(axis=1)]
    if settings.trend:
        uncertainty.append(
            variances.sum(axis=1) + [_typical_step(column) ** 2 for column in regressed.rest.T]
        )
    diagonal = np.column_stack([*uncertainty, season_noise * memories])
    tensors = regressed.tensors | {
        "mean": np.column_stack([np.zeros_like(moving), regressed.seasons]),
        "covariance": diagonal[:, :, None] * np.eye(diagonal.shape[1]),
        "process_noise": np.column_stack([moving, season_noise]),
        "reading_noise": reading.copy(),
        "warm_up": np.zeros(1, dtype=np.int64),
    }
    tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    return tensors | {"warm_up": np.array([_warm_up(Kalman(task.spec, tensors), task.step)])}


def _typical_step(values: Floats) -> float:
    return float(np.nan_to_num(bn.nanmedian(np.abs(np.diff(values)))))


def _warm_up(detector: Kalman, step: int) -> int:
    """Let the filter settle on zeros, disturb its state, and see when it predicts zero again."""
    detector.alternative = StudentT.of(1)  # it makes no difference on zeros, and a user's function is slow
    mean, covariance, rejections = detector.start.filter
    rows = 1000
    while True:
        time, zeros = np.arange(rows) * step, np.zeros((rows, len(mean)))
        _, (_, settled, _) = detector.filter(time, zeros, (0 * mean, covariance, rejections))
        disturbed = np.sqrt(np.diagonal(settled, axis1=1, axis2=2))
        (predicted, variance, _, _), _ = detector.filter(time, zeros, (disturbed, settled, rejections))
        needed = int(np.flatnonzero((predicted**2 > _FADED**2 * variance).any(axis=1)).max(initial=0)) + 1
        if needed < 0.8 * rows or rows >= _LONGEST_WARM_UP:
            return needed + 2 * PATIENCE
        rows = min(4 * rows, _LONGEST_WARM_UP)
