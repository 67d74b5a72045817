"""Fits the default detector in closed form, and measures it on blocks of rows that each fit has not seen."""

from statistics import NormalDist
from typing import NamedTuple

import bottleneck as bn
import numpy as np

from tagwatch.detectors import Tensors, sensors, standard
from tagwatch.detectors.relations import Relations
from tagwatch.detectors.scaling import Scaling, moments
from tagwatch.detectors.standard import DEPARTURE_ROWS, FORECAST_ROWS, known
from tagwatch.frame import Array, Flags, Floats, Integers
from tagwatch.scoring import tails
from tagwatch.spec import MachineSpec
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.missing import worst_squared_shift
from tagwatch.training.fitters.relations import Fitted, fit_relations

_MOST_READINGS = 2_000_000  # more add nothing to so few parameters
_ENOUGH_SAMPLES = 60  # independent samples at which a tag's tolerance is twice its spread
_SHRINKAGE = 0.3  # of the surprises' correlations, so that whitening cannot magnify a small mismatch
_WHITENING_FOLDS = 3
_RARE = 0.001  # the share of healthy rows at which each measure scores 1
_REFITS = 2
_DISTRUST = 1.5  # the power of its tolerance by which an input's ridge penalty grows
_SPIKE_ROWS = 8  # the fewest from which the size of a tag's spikes is judged


class Related(NamedTuple):
    origin: Floats
    unit: Floats
    scaled: Floats  # the targets, standardised
    scaling: Scaling
    relations: Fitted
    floor: Floats  # the variance that each target's resolution adds


def rows_needed(spec: MachineSpec) -> int:
    return 2 * FORECAST_ROWS


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    fitted = [_fit_one(task) for task in tasks]
    advance(len(tasks))
    return fitted


def _fit_one(task: FitTask) -> Tensors:
    rows = tails.spread_sample(len(task.frame), max(_MOST_READINGS // len(task.frame.tags), 20_000))
    values, targets = task.frame.values[rows], np.array(task.spec.target_columns)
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
    departure, departures, departure_bounds = _fit_departure(relations.residuals[~faulty], floor)
    disturbance, unrest, is_noisy = _fit_disturbance(scaled[~faulty], restarts, floor)
    usual = float(np.median(unrest))
    bounds = np.array(
        [departure_bounds, (usual, max(tails.extrapolate(np.sort(unrest), _RARE), usual + 0.1))]
    )
    scores = np.maximum(*standard.rarities(departures, unrest, bounds))

    held_out = np.full(len(task.frame), np.nan)
    held_out[rows[~faulty]], held_out[rows[faulty]] = scores, np.inf
    jitter, finest, watched = unit.copy(), unit / 10, np.zeros(len(unit), dtype=bool)
    jitter[targets] *= np.sqrt(disturbance["surprise_variance"])
    finest[targets] = np.minimum(finest[targets], unit[targets] * np.sqrt(departure["departure_variance"]))
    # Only live noise cannot stand still. Interpolated, held and coarse values do, for hours.
    watched[targets] = is_noisy
    filled, predict = (
        scaling.apply(healthy[:, : len(task.spec.tags)]),
        Relations(relations.tensors, targets).predict,
    )
    return {
        # At its worst, filling in then looks like an error of two standard deviations.
        "missing_shift": worst_squared_shift(filled, scaling.precision, predict, budget=256) / 4,
        "longest_step": np.array([np.quantile(np.diff(task.frame.time), 0.99)]),
        "origin": origin,
        "unit": unit,
        "centre": scaling.centre,
        "spread": scaling.spread,
        "precision": scaling.precision,
        **relations.tensors,
        **departure,
        **disturbance,
        "bounds": bounds,
        "rounding_ladder": sensors.rounding_ladder(healthy, np.minimum(finest, jitter)),
        "coarse_steps": 2 * jitter,
        "freeze_limits": np.where(watched, sensors.freeze_limits(healthy), np.inf),
        "frozen_score": np.array([1.5 * max(tails.extrapolate(np.sort(scores), _RARE), 1.0)]),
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


def _fit_departure(residuals: Floats, floor: Floats) -> tuple[dict[str, Array], Floats, tuple[float, float]]:
    """Also returns the healthy departures, without the tolerance that new rows get, and their bounds."""
    means = np.where(np.isnan(residuals), np.nan, standard.sustained(known(residuals)))
    variance = _mean_square(means) + floor / DEPARTURE_ROWS
    # A spiky tag is measured by its spikes, or they would hide every other tag.
    rare = max(_RARE, _SPIKE_ROWS / len(means))
    spikiness = np.maximum((_magnitude(means, 1 - rare) / NormalDist().inv_cdf(rare / 2)) ** 2 / variance, 1)
    departures = known(means) ** 2 / (variance * spikiness)
    # Where several tags are spiky the whole machine is erratic, and its calm tags will not stay calm either.
    erratic = np.minimum(spikiness, np.sort(np.append(spikiness, 1))[-2])
    worst = np.sort((departures * erratic).max(axis=1))
    usual, rare = float(np.median(worst)), float(np.expm1(tails.extrapolate(np.log1p(worst), _RARE)))
    tensors = {
        "row_variance": _mean_square(residuals) + floor,
        "departure_variance": variance * spikiness * _tolerance(residuals) ** 2,
    }
    return tensors, departures, (usual, max(rare, usual + 9))


def _fit_disturbance(
    scaled: Floats, restarts: Flags, floor: Floats
) -> tuple[dict[str, Array], Floats, Flags]:
    """Also returns the healthy disturbance, and which targets have live noise.

    Two weights a tag overfit too little to need folds.
    """
    recent = np.concatenate([np.full((FORECAST_ROWS, scaled.shape[1]), np.nan), scaled])
    last, mean = standard.forecast_inputs(recent)
    last = np.where(bn.move_max(restarts * 1.0, FORECAST_ROWS, 1)[:, None] > 0, np.nan, last)
    joined = np.stack([last.T, mean.T, scaled.T], axis=1)
    joined = np.where(np.isnan(joined).any(axis=1, keepdims=True), 0.0, joined)
    products = joined @ joined.transpose(0, 2, 1) / len(scaled)
    weights = np.linalg.solve(products[:, :2, :2] + 1e-3 * np.eye(2), products[:, :2, 2:])[..., 0].T
    surprises = scaled - weights[0] * last - weights[1] * mean

    spread = np.sqrt(_mean_square(surprises) + floor)
    blocks = np.array_split(known(surprises) / spread, _WHITENING_FOLDS)
    products = np.array([block.T @ block for block in blocks])
    whole = products.sum(axis=0)
    whitening = _whitening(whole / len(scaled)) / spread[:, None]
    others = (whole - products) / (len(scaled) - len(blocks[0]))
    mixed = np.concatenate([block @ _whitening(other) for block, other in zip(blocks, others, strict=True)])
    scale = np.sqrt(_core_variance(np.where(np.isnan(surprises), np.nan, mixed)) + floor / spread**2)

    level_variance = ((_magnitude(scaled, 0.99) / 2.576) ** 2 + floor) * _tolerance(scaled) ** 2
    unrest = standard.damped(known(scaled) ** 2 / level_variance) + standard.damped((mixed / scale) ** 2)
    tensors = {
        "forecast": np.ascontiguousarray(weights),
        # Surprises that persist come from interpolation, whose kinks vary far more than noise does.
        "whitening": whitening / scale / _tolerance(surprises) ** 2,
        "surprise_variance": _core_variance(surprises) + floor,
        "level_variance": level_variance,
    }
    repeated = (scaled == last).mean(axis=0)
    return tensors, standard.faded(unrest.sum(axis=1)), (_memory(surprises) < 3) & (repeated < 0.1)


def _whitening(correlation: Floats) -> Floats:
    shrunk = (1 - _SHRINKAGE) * correlation
    np.fill_diagonal(shrunk, 1.0)
    strengths, directions = np.linalg.eigh(shrunk)
    whitening: Floats = directions / np.sqrt(np.maximum(strengths, _SHRINKAGE)) @ directions.T
    return whitening


def _tolerance(series: Floats) -> Floats:
    """How much wider than in training each column must be expected to range.

    A column that wanders slowly has shown only a few independent samples, however many rows it has, and
    will go further. One that has shown thousands is held to what it showed.
    """
    present = np.maximum((~np.isnan(series)).sum(axis=0), 1)
    tolerance: Floats = 1 + _ENOUGH_SAMPLES * _memory(series) / present
    return tolerance


def _memory(series: Floats) -> Floats:
    """The rows that make one independent sample: the autocorrelations' sum, to the first negative."""
    centred = known(series - bn.nanmean(series, axis=0)).T.astype(np.float32, order="C")
    length = 2 ** int(np.ceil(np.log2(1.5 * len(series))))
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, length)) ** 2)[:, : len(series) // 2]
    correlation = covariance / np.maximum(covariance[:, :1], 1e-12)
    positive = correlation * np.logical_and.accumulate(correlation > 0, axis=1)
    memory: Floats = np.maximum(2 * positive.sum(axis=1) - 1, 1)
    return memory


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
