"""Fits the default detector in closed form, and measures it on blocks of rows that each fit has not seen."""

from typing import NamedTuple

import bottleneck as bn
import numpy as np

from tagwatch.detectors import Tensors, sensors, standard
from tagwatch.detectors.scaling import Scaling, moments
from tagwatch.detectors.standard import DEPARTURE_ROWS, FORECAST_ROWS, known
from tagwatch.frame import Array, Flags, Floats, Integers
from tagwatch.scoring import tails
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.relations import Fitted, fit_relations

_MOST_READINGS = 4_000_000  # more add nothing to so few parameters
_ENOUGH_SAMPLES = 60  # independent samples at which a tag's tolerance is twice its spread
_SHRINKAGE = 0.3  # of the surprises' correlations, so that whitening cannot magnify a small mismatch
_RARE = 0.001
_REFITS = 2
_FLOOR = 0
_DISTRUST = 1.5
_RARE_D = 0.001
_JT = lambda s, x: _tolerance(s) ** 2


class Related(NamedTuple):
    origin: Floats
    unit: Floats
    scaled: Floats  # the targets, standardised
    scaling: Scaling
    relations: Fitted
    floor: Floats  # the variance that each target's resolution adds


def rows_needed(spec: object) -> int:
    return 2 * FORECAST_ROWS


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    fitted = [_fit_one(task) for task in tasks]
    advance(len(tasks))
    return fitted


def _fit_one(task: FitTask) -> Tensors:
    rows = tails.spread_sample(len(task.frame), max(_MOST_READINGS // len(task.frame.tags), 20_000))
    values, targets = task.frame.values[rows], np.array(task.target_columns)
    breaks = task.breaks[rows] | (np.diff(rows, prepend=-2) > 1)
    faulty = np.zeros(len(rows), dtype=bool)
    related = _relate(values, len(task.spec.tags), targets, faulty)
    # A fault spoils the first fit, which blurs its own edges; a fit without it shows them.
    for _ in range(_REFITS):
        suspect = _suspect(related)
        if (suspect == faulty).all():
            break
        faulty, related = suspect, _relate(values, len(task.spec.tags), targets, suspect)
    origin, unit, scaled, scaling, relations, floor = related
    healthy = values[~faulty]

    restarts = (breaks | np.append(False, faulty[:-1]))[~faulty]
    departure, departures = _fit_departure(relations.residuals[~faulty], floor)
    disturbance, unrest = _fit_disturbance(scaled[~faulty], restarts, floor)
    measures = np.sqrt(departures.max(axis=1)), standard.faded(unrest)
    bounds = np.array([_bounds(measures[0], 1.0, _RARE_D), _bounds(measures[1], 0.1, _RARE)])
    scores = standard.combine(departures, measures[1], bounds)

    held_out = np.full(len(task.frame), np.nan)
    held_out[rows[~faulty]], held_out[rows[faulty]] = scores, np.inf
    noise = unit.copy()
    noise[targets] *= np.sqrt(np.minimum(departure["departure_variance"], disturbance["surprise_variance"]))
    return {
        "origin": origin,
        "unit": unit,
        "centre": scaling.centre,
        "spread": scaling.spread,
        "precision": scaling.precision,
        **relations.tensors,
        **departure,
        **disturbance,
        "bounds": bounds,
        "rounding_ladder": sensors.rounding_ladder(healthy, np.minimum(noise, unit / 10)),
        "freeze_limits": sensors.freeze_limits(healthy[:, targets]),
        "frozen_score": np.array([2 * max(scores.max(), 1.0)]),
        "held_out": held_out,
    }


def _relate(values: Floats, inputs: int, targets: Integers, faulty: Flags) -> Related:
    healthy = values[~faulty]
    origin, unit = _units(healthy)
    scaled = standard.standardise(values, origin, unit)[:, targets]
    scaling = Scaling.fit(healthy[:, :inputs])
    filled = scaling.apply(values[:, :inputs])
    relations = fit_relations(filled, scaled, targets, ~faulty, _tolerance(filled[~faulty]) ** _DISTRUST)
    # A tag is known no better than its resolution. One that never moved gets a step of one unit.
    steps = sensors.resolution(healthy)[targets] / unit[targets]
    return Related(origin, unit, scaled, scaling, relations, np.where(steps > 0, steps, 1.0) ** 2 / 12)


def _suspect(related: Related) -> Flags:
    """The rows of lasting departures, by measures that the departures themselves cannot inflate."""
    residuals = related.relations.residuals
    means = standard.sustained(known(residuals - bn.nanmedian(residuals, axis=0)))
    variance = (_magnitude(np.where(np.isnan(residuals), np.nan, means), 0.7) / 1.036) ** 2 + related.floor
    faulty = tails.suspected_faults(np.sqrt((means**2 / variance).max(axis=1)))
    # A change that was never undone is likelier a new way of running, in which the model has to start.
    faulty[tails.latest(~faulty)[-1] + 1 :] = False
    return faulty


def _units(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the spread. A tag that never moved is measured in hundredths of its value."""
    origin, spread = moments(values)
    return origin, np.where(spread > 0, spread, np.where(np.abs(origin) > 0, np.abs(origin) / 100, 1.0))


def _fit_departure(residuals: Floats, floor: Floats) -> tuple[dict[str, Array], Floats]:
    """Also returns the healthy departures, without the tolerance that new rows get."""
    means = standard.sustained(known(residuals))
    variance = _mean_square(np.where(np.isnan(residuals), np.nan, means)) + floor / DEPARTURE_ROWS + _FLOOR**2
    tolerance = _tolerance(residuals)
    tensors = {"row_variance": _mean_square(residuals) + floor, "departure_variance": variance * tolerance**2}
    return tensors, means**2 / variance


def _fit_disturbance(scaled: Floats, restarts: Flags, floor: Floats) -> tuple[dict[str, Array], Floats]:
    """Also returns the healthy unrest. Two weights a tag overfit too little to need folds."""
    recent = np.concatenate([np.full((FORECAST_ROWS, scaled.shape[1]), np.nan), scaled])
    last, mean = standard.forecast_inputs(recent)
    last = np.where(bn.move_max(restarts * 1.0, FORECAST_ROWS, 1)[:, None] > 0, np.nan, last)
    joined = np.stack([last.T, mean.T, scaled.T], axis=1)
    joined = np.where(np.isnan(joined).any(axis=1, keepdims=True), 0.0, joined)
    products = joined @ joined.transpose(0, 2, 1) / len(scaled)
    weights = np.linalg.solve(products[:, :2, :2] + 1e-3 * np.eye(2), products[:, :2, 2:])[..., 0].T
    surprises = scaled - weights[0] * last - weights[1] * mean

    spread = np.sqrt(_mean_square(surprises) + floor)
    even = known(surprises) / spread
    correlation = (1 - _SHRINKAGE) * even.T @ even / len(even)
    np.fill_diagonal(correlation, 1.0)
    strengths, directions = np.linalg.eigh(correlation)
    whitening = directions / np.sqrt(strengths) @ directions.T / spread[:, None]
    mixed = known(surprises) @ whitening
    scale = np.sqrt(_core_variance(np.where(np.isnan(surprises), np.nan, mixed)) + floor / spread**2)

    level_variance = (_magnitude(scaled, 0.99) / 2.576) ** 2 + floor
    tolerance = _tolerance(scaled)
    unrest = standard.damped(known(scaled) ** 2 / level_variance / tolerance**2) + standard.damped(
        (mixed / scale) ** 2
    )
    tensors = {
        "forecast": np.ascontiguousarray(weights),
        "whitening": whitening / scale / _JT(surprises, scaled),
        "surprise_variance": _core_variance(surprises) + floor,
        "level_variance": level_variance * tolerance**2,
    }
    return tensors, unrest.sum(axis=1)


def _tolerance(series: Floats) -> Floats:
    """How much wider than in training each column must be expected to range.

    A column that wanders slowly has shown only a few independent samples, however many rows it has, and
    will go further. One that has shown thousands is held to what it showed.
    """
    rows = len(series)
    centred = known(series - bn.nanmean(series, axis=0)).T
    length = 2 ** int(np.ceil(np.log2(1.5 * rows)))
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, length)) ** 2)[:, : rows // 2]
    correlation = covariance / np.maximum(covariance[:, :1], 1e-12)
    memory = 2 * (correlation * np.logical_and.accumulate(correlation > 0, axis=1)).sum(axis=1) - 1
    present = np.maximum((~np.isnan(series)).sum(axis=0), 1)
    tolerance: Floats = 1 + _ENOUGH_SAMPLES * np.maximum(memory, 1) / present
    return tolerance


def _bounds(measure: Floats, least_span: float, rate: float) -> tuple[float, float]:
    usual = float(np.median(measure))
    return usual, max(tails.extrapolate(np.sort(measure), rate), usual + least_span)


def _mean_square(values: Floats) -> Floats:
    return known(bn.nanmean(values**2, axis=0))


def _magnitude(values: Floats, share: float) -> Floats:
    """Each column's quantile of absolute values; 0 where there are none."""
    ordered = np.sort(np.abs(values.T), axis=1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    return known(ordered[np.arange(len(ordered)), np.rint(share * last).astype(int)])


def _core_variance(values: Floats) -> Floats:
    """The variance of a Gaussian with the same central nine tenths, which spikes do not raise."""
    return (_magnitude(values, 0.9) / 1.645) ** 2
