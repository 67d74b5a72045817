"""Fits the default detector in closed form, and measures it on blocks of rows that each fit has not seen."""

from typing import NamedTuple

import bottleneck as bn
import numpy as np

from tagwatch.detectors import Tensors, measures, rounding, sensors
from tagwatch.detectors.contract import prefixed
from tagwatch.detectors.inertia import off_beat
from tagwatch.detectors.measures import FORECAST_ROWS, RARE
from tagwatch.detectors.relations import Relations
from tagwatch.detectors.scaling import Scaling, moments
from tagwatch.detectors.standard import ERRATIC
from tagwatch.frame import Flags, Floats, Integers
from tagwatch.scoring import tails
from tagwatch.spec import MachineSpec
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.departure import fit_departure, fit_shift
from tagwatch.training.fitters.disturbance import fit_disturbance
from tagwatch.training.fitters.faults import find_faults
from tagwatch.training.fitters.glitches import glitch_limits
from tagwatch.training.fitters.inertia import fit_inertia
from tagwatch.training.fitters.missing import worst_squared_shift
from tagwatch.training.fitters.relations import Fitted, fit_relations
from tagwatch.training.fitters.spreads import extent, mean_square, tolerance

_MOST_READINGS = 2_000_000  # more add nothing to so few parameters
_REFITS = 2
_DISTRUST = 1.5  # the power of its tolerance by which an input's ridge penalty grows
_SHUNNING = 1e6


class Related(NamedTuple):
    origin: Floats
    unit: Floats
    scaled: Floats  # the targets, standardised
    scaling: Scaling
    filled: Floats  # the inputs, standardised, with missing readings filled in
    relations: Fitted
    floor: Floats  # the variance that each target's resolution adds


def rows_needed(spec: MachineSpec) -> int:
    return 2 * FORECAST_ROWS


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    fitted = []
    for task in tasks:
        fitted.append(_fit_one(task))
        advance(1)
    return fitted


def _fit_one(task: FitTask) -> Tensors:
    rows = tails.spread_sample(len(task.frame), max(_MOST_READINGS // len(task.frame.tags), 20_000))
    values, targets = task.frame.values[rows], np.array(task.spec.target_columns)
    breaks = task.breaks[rows] | (np.diff(rows, prepend=-2) > 1)
    faulty, glitches = np.zeros(len(rows), dtype=bool), glitch_limits(values)
    if np.isfinite(glitches[1]).any():
        values = sensors.without_glitches(values, glitches)
    shunned = np.zeros(len(targets), dtype=bool)
    related = _relate(values, len(task.spec.tags), targets, faulty, shunned)
    # A fault spoils the first fit, which blurs its own edges; a fit without it shows them.
    for _ in range(_REFITS):
        suspect, changed = find_faults(related.relations, related.floor)
        if (suspect == faulty).all() and not (changed & ~shunned).any():
            break
        faulty, shunned = suspect, shunned | changed
        related = _relate(values, len(task.spec.tags), targets, faulty, shunned)
    origin, unit, scaled, scaling, filled, relations, floor = related
    healthy = values[~faulty]

    restarts = (breaks | np.append(False, faulty[:-1]))[~faulty]
    filled = filled[~faulty]
    predict, residuals = Relations(relations.tensors, targets).predict, relations.residuals[~faulty]
    odd_steps = off_beat(np.diff(task.frame.time[rows[~faulty]], prepend=0), task.step)
    inertia, errors = fit_inertia(predict(filled), residuals, restarts, odd_steps, floor)
    departure, quiet_variance = fit_departure(errors, floor)
    shift, shift_centre, shift_limit = fit_shift(errors, floor)
    disturbance, unrest, is_noisy = fit_disturbance(scaled[~faulty], restarts, floor)
    usual = float(np.median(unrest))
    rare = max(tails.extrapolate(np.sort(unrest), RARE), usual + 0.1)
    bounds = np.array([departure.bounds, shift.bounds, (usual, rare)])
    if bounds[0, 1] > ERRATIC:
        # Such a machine's levels keep shifting, whether or not they did in training.
        bounds[1, 1] = max(bounds[1, 1], ERRATIC)
    scores = measures.rarities(np.array([departure.healthy, shift.healthy, unrest]), bounds).max(axis=0)

    held_out = np.full(len(task.frame), np.nan)
    held_out[rows[~faulty]], held_out[rows[faulty]] = scores, np.inf
    jitter, finest, watched = unit.copy(), unit / 10, np.zeros(len(unit), dtype=bool)
    jitter[targets] *= np.sqrt(disturbance["surprise_variance"])
    tightest = np.minimum(departure.variance, shift.variance)
    finest[targets] = np.minimum(finest[targets], unit[targets] * np.sqrt(tightest))
    # Only live noise cannot stand still. Interpolated, held and coarse values do, for hours.
    watched[targets] = is_noisy
    if explaining := task.spec.explaining_columns:
        moves = np.diff(healthy[:, explaining], axis=0)
        watched[explaining] = (moves == 0).mean(axis=0) < 0.1
    roundings = rounding.learn(healthy, np.minimum(finest, jitter), averaged=bool(task.spec.resolution))
    return {
        # At its worst, filling in then looks like an error of two standard deviations.
        "missing_shift": worst_squared_shift(filled, scaling.precision, predict, budget=256) / 4,
        "longest_step": np.array([np.quantile(np.diff(task.frame.time), 0.99)]),
        "glitch_limits": glitches,
        "origin": origin,
        "unit": unit,
        "centre": scaling.centre,
        "spread": scaling.spread,
        "precision": scaling.precision,
        **relations.tensors,
        **prefixed("inertia/", inertia),
        "inertia/step": np.array([task.step]),
        "row_variance": mean_square(residuals) + floor,
        "departure_variance": departure.variance,
        # Faults included: a tag that soars in every upset tells little about the next.
        "extent": extent(scaled),
        "quiet_variance": quiet_variance,
        "constant": bn.nanmax(healthy, axis=0)[targets] == bn.nanmin(healthy, axis=0)[targets],
        "shift_variance": shift.variance,
        "shift_centre": shift_centre,
        "shift_limit": shift_limit,
        **disturbance,
        "bounds": bounds,
        **prefixed("rounding/", roundings),
        "coarse_steps": 2 * jitter,
        "freeze_limits": np.where(watched, sensors.freeze_limits(healthy), np.inf),
        "frozen_score": np.array([1.5 * max(tails.extrapolate(np.sort(scores), RARE), 1.0)]),
        "held_out": held_out,
    }


def _relate(values: Floats, inputs: int, targets: Integers, faulty: Flags, shunned: Flags) -> Related:
    """`shunned` targets changed for good on the way, and would mislead the others."""
    healthy = values[~faulty]
    origin, unit = _units(healthy)
    scaled = measures.standardise(values, origin, unit)[:, targets]
    scaling = Scaling.fit(healthy[:, :inputs])
    filled = scaling.apply(values[:, :inputs])
    distrust = tolerance(filled[~faulty]) ** _DISTRUST
    distrust[targets[shunned & (targets < inputs)]] = _SHUNNING
    relations = fit_relations(filled, scaled, targets, ~faulty, distrust)
    # A tag is known no better than its resolution. One that never moved gets a step of one unit.
    steps = sensors.resolution(healthy)[targets] / unit[targets]
    floor = np.where(steps > 0, steps, 1.0) ** 2 / 12
    return Related(origin, unit, scaled, scaling, filled, relations, floor)


def _units(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the spread. A tag that never moved is measured in hundredths of its value."""
    origin, spread = moments(values)
    return origin, np.where(spread > 0, spread, np.where(np.abs(origin) > 0, np.abs(origin) / 100, 1.0))
