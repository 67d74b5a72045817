"""Finds the faults in the default detector's training rows, by measures that they cannot inflate."""

from statistics import NormalDist

import bottleneck as bn
import numpy as np

from tagwatch.detectors.standard import known
from tagwatch.frame import Flags, Floats
from tagwatch.scoring import tails
from tagwatch.training.fitters.departure import recent_means
from tagwatch.training.fitters.relations import Fitted
from tagwatch.training.fitters.spreads import magnitude


def faulty_rows(relations: Fitted, floor: Floats) -> Flags:
    """A brief fault shows best to a fit that never saw it, and a long one to a fit that it could not bend."""
    brief = tails.suspected_faults(_worst_departure(relations.residuals, floor, 0.7))
    long = tails.mild_faults(_worst_departure(relations.unbent, floor, 0.5))
    return _ended(brief) | _ended(long)


def _ended(faulty: Flags) -> Flags:
    """A change that was never undone is likelier a new way of running, in which the model has to start."""
    ended: Flags = faulty & (np.arange(len(faulty)) < tails.latest(~faulty)[-1])
    return ended


def _worst_departure(residuals: Floats, floor: Floats, healthy_share: float) -> Floats:
    means = recent_means(residuals - bn.nanmedian(residuals, axis=0))
    spread = magnitude(means, healthy_share) / NormalDist().inv_cdf((1 + healthy_share) / 2)
    worst: Floats = np.sqrt((known(means) ** 2 / (spread**2 + floor)).max(axis=1))
    return worst
