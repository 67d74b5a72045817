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
_LONG = 0.05  # of the history; less is too little to learn a way of running from
_RELATED = 3.5  # standard errors, within which the worst tag usually lies while the relations hold
_MENDED_ROWS, _MENDED = 24, 1.5  # and the standard errors within which a mended tag usually lies


def find_faults(relations: Fitted, floor: Floats) -> tuple[Flags, Flags]:
    """The rows of faults, and the target, if any, that changed for good.

    A brief fault shows best to a fit that never saw it, and a long one to a fit that it could not bend.
    """
    held_out, unbent = _departures(relations.residuals, floor, 0.7), _departures(relations.unbent, floor, 0.5)
    worst, worst_unbent = held_out.max(axis=1), unbent.max(axis=1)
    faulty = tails.suspected_faults(worst)
    for first, after in tails.stretches(faulty):
        # A long spell in which the relations held was only new to the other folds: another way of running.
        if after - first >= _LONG * len(faulty) and np.median(worst_unbent[first:after]) < _RELATED:
            faulty[first:after] = tails.suspected_faults(worst_unbent)[first:after]
    faulty |= tails.mild_faults(worst_unbent)

    changed = np.zeros(len(floor), dtype=bool)
    if lasting := _lasting_change(faulty, unbent):
        start, target = lasting
        faulty[start:], changed[target] = tails.suspected_faults(worst[start:]), True
    return faulty, changed


def _lasting_change(faulty: Flags, departures: Floats) -> tuple[int, int] | None:
    """The start and the target of a long change that was never undone, in which the model has to start."""
    share_from_here = np.cumsum(faulty[::-1])[::-1] / np.arange(len(faulty), 0, -1)
    starts = np.flatnonzero(faulty & (share_from_here > _NEVER_UNDONE))
    if not len(starts) or len(faulty) - starts[0] < _LONG * len(faulty):
        return None
    start, after = int(starts[0]), tails.latest(faulty)[-1] + 1
    target = int(np.median(departures[start:after], axis=0).argmax())
    mended = len(faulty) - after >= _MENDED_ROWS and np.median(departures[after:, target]) < _MENDED
    return None if mended else (start, target)


def _departures(residuals: Floats, floor: Floats, healthy_share: float) -> Floats:
    means = recent_means(residuals - bn.nanmedian(residuals, axis=0))
    spread = magnitude(means, healthy_share) / NormalDist().inv_cdf((1 + healthy_share) / 2)
    departures: Floats = np.abs(known(means)) / np.sqrt(spread**2 + floor)
    return departures
