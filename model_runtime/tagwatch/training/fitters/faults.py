"""Finds the faults in the default detector's training rows, by measures that they cannot inflate."""

from statistics import NormalDist

import bottleneck as bn
import numpy as np

from tagwatch.detectors.measures import known
from tagwatch.frame import Flags, Floats
from tagwatch.scoring import tails
from tagwatch.training.fitters.departure import recent_means
from tagwatch.training.fitters.relations import Fitted
from tagwatch.training.fitters.spreads import magnitude

_NEVER_UNDONE = 0.5  # of the rows since a change; the rest may be dips


def find_faults(relations: Fitted, floor: Floats) -> tuple[Flags, Flags]:
    """The rows of faults, and the target, if any, that changed for good.

    A brief fault shows best to a fit that never saw it, and a long one to a fit that it could not bend.
    """
    held_out, unbent = _departures(relations.residuals, floor, 0.7), _departures(relations.unbent, floor, 0.5)
    worst, changed = held_out.max(axis=1), np.zeros(len(floor), dtype=bool)
    faulty = tails.suspected_faults(worst) | tails.mild_faults(unbent.max(axis=1))
    # A change that was never undone is likelier a new way of running, in which the model has to start.
    share_from_here = np.cumsum(faulty[::-1])[::-1] / np.arange(len(faulty), 0, -1)
    if len(lasting := np.flatnonzero(faulty & (share_from_here > _NEVER_UNDONE))):
        since = slice(lasting[0], None)
        faulty[since] = tails.suspected_faults(worst[since])
        changed[np.median(unbent[since], axis=0).argmax()] = True
    return faulty, changed


def _departures(residuals: Floats, floor: Floats, healthy_share: float) -> Floats:
    means = recent_means(residuals - bn.nanmedian(residuals, axis=0))
    spread = magnitude(means, healthy_share) / NormalDist().inv_cdf((1 + healthy_share) / 2)
    departures: Floats = np.abs(known(means)) / np.sqrt(spread**2 + floor)
    return departures
