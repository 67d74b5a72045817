"""Tells readings that arrive with fewer decimals than in training, and how much error that excuses.

A stuck sensor often reads a round value too, so no step is believed that an export would not have.
"""

import bottleneck as bn
import numpy as np

from tagwatch.detectors.contract import Tensors
from tagwatch.detectors.measures import less_leeway
from tagwatch.detectors.sensors import ROUND_ROWS, resolution
from tagwatch.frame import Array, Flags, Floats

_DECADES = 5
_AVERAGED_ROWS, _FEWEST_ROUND = 48, 4


class Rounding:
    def __init__(self, tensors: Tensors) -> None:
        self.ladder, self.least, self.telling = tensors["ladder"], tensors["least"], tensors["telling"]
        self.averaged = len(self.telling) > 0
        self.past_rows = _AVERAGED_ROWS if self.averaged else ROUND_ROWS

    def steps(self, recent: Floats) -> Floats | None:
        """The step to which each reading seems rounded, or 0. None if no reading does.

        `recent` starts with `past_rows` earlier rows, which get no result.
        """
        steps, is_round = None, np.ones(recent.shape, dtype=bool)
        for decade, rung in enumerate(self.ladder):
            at_finer, is_round = is_round, is_round & _is_round(recent, rung, self.least)
            rounded = _count(is_round, ROUND_ROWS) == ROUND_ROWS
            if self.averaged:
                # A tag that merely passes a round value is as often just beside it.
                beside = at_finer & ~is_round & (np.abs(recent / rung - np.rint(recent / rung)) < 0.11)
                rounded |= _count(is_round - 2.0 * beside, _AVERAGED_ROWS) >= self.telling[decade]
            if rounded[self.past_rows :].any():
                steps = np.where(rounded[self.past_rows :], rung, 0.0 if steps is None else steps)
            elif not (self.averaged and is_round.any()):
                break
        return steps


def learn(values: Floats, noise: Floats, averaged: bool) -> Tensors:
    """`ladder` has, decades by tags, the powers of ten to which rounding would be new and would matter."""
    finest = 10 ** np.ceil(np.log10(np.maximum(1.5 * resolution(values), noise / 3)))
    ladder = finest * 10.0 ** np.arange(_DECADES)[:, None]
    least, most = bn.nanmin(np.abs(values), axis=0), bn.nanmax(np.abs(values), axis=0)
    usual = (_count(_is_round(values, finest, least), ROUND_ROWS) == ROUND_ROWS).mean(axis=0) > 0.01
    # An export drops decimals, or keeps three significant digits. It never drops them all.
    believable = (ladder < np.maximum(1.5, most / 100)) & (ladder < most) & ~usual
    ladder = np.where(believable, ladder, np.nan)[believable.any(axis=1)]
    # A mean of rounded readings is round only now and then, but far more often than it ever was.
    telling, is_round = np.empty((len(ladder) * averaged, len(finest))), np.ones(values.shape, dtype=bool)
    for decade in range(len(telling)):
        is_round &= _is_round(values, ladder[decade], least)
        telling[decade] = _FEWEST_ROUND + 1.5 * _count(is_round, _AVERAGED_ROWS).max(axis=0)
    return {"ladder": ladder, "least": least, "telling": telling}


def unexcused(residuals: Floats, readings: Floats, steps: Floats) -> Floats:
    """Less half a step, or a whole one where the decimals may have been cut off."""
    return less_leeway(residuals, steps * np.where(residuals * readings < 0, 1.0, 0.5))


def _is_round(values: Floats, step: Floats, least: Floats) -> Flags:
    """Zero is no rounding of a tag that never came near it."""
    multiples = values / step
    nearest = np.rint(multiples)
    is_round: Flags = (np.abs(multiples - nearest) < 0.01) & ((nearest != 0) | (least < step / 2))
    return is_round


def _count(flags: Array, rows: int) -> Floats:
    counts: Floats = bn.move_sum(flags.astype(np.float32), min(rows, len(flags)), 1, axis=0)
    return counts
