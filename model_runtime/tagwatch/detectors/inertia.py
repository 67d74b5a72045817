"""Delays the expectation of tags that follow the others slowly, as a bearing's temperature follows load."""

import bottleneck as bn
import numpy as np

from tagwatch.detectors.contract import Tensors
from tagwatch.frame import Flags, Floats, Integers

WINDOWS = (1, 4, 16, 64)  # rows; a weighted sum of their means is close to any plain lag of up to 25
ROWS = WINDOWS[-1]


class Inertia:
    """All values are standardised. What is not known of the past, as after a stop, becomes doubt."""

    def __init__(self, tensors: Tensors) -> None:
        self.targets, self.step = tensors["targets"], int(tensors["step"][0])
        self.weights, self.bias = tensors["weights"], tensors["bias"]
        self.start_variance = tensors["start_variance"]  # of the error, with nothing known of the past

    def no_past(self) -> Floats:
        return np.full((ROWS, 2, len(self.targets)), np.nan)

    def delay(
        self, expected: Floats, doubts: Floats | float, elapsed: Integers, past: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The expectations, their doubts, and the new past."""
        both = np.stack(np.broadcast_arrays(expected, doubts))
        new = both[:, :, self.targets].transpose(1, 0, 2)
        recent = np.concatenate([past, np.where(off_beat(elapsed, self.step)[:, None, None], np.nan, new)])
        means, unknown = window_means(recent, new)
        # Doubts add up whatever the sign of a weight.
        reach = np.abs(self.weights)
        both[0][:, self.targets] = np.einsum("wrt,wt->rt", means[:, :, 0], self.weights) + self.bias
        both[1][:, self.targets] += np.einsum("wrt,wt->rt", means[:, :, 1], reach)
        both[1][:, self.targets] += self.start_variance * (unknown.T @ reach) ** 2
        return both[0], both[1], recent[-ROWS:].copy()

    def settling_rows(self, variance: Floats) -> int:
        """For how long after a start the doubt of some tag is larger than this variance."""
        unknown = np.maximum(1 - np.arange(ROWS)[:, None] / WINDOWS, 0)
        doubts = self.start_variance * (unknown @ np.abs(self.weights)) ** 2
        return int((doubts > variance[self.targets]).any(axis=1).sum())


def off_beat(elapsed: Integers, usual: int) -> Flags:
    """The lag is learnt in rows, so it only holds for rows that come as often as they did in training."""
    odd: Flags = np.abs(elapsed - usual) > usual / 4
    return odd


def window_means(recent: Floats, now: Floats) -> tuple[Floats, Floats]:
    """Each window's mean at the rows of `now`, and how much of the window is unknown.

    `recent` has `ROWS` earlier rows first, and NaN where a row is unknown. Those count as the same as now.
    """
    absent = np.isnan(recent)
    present, rows_absent = np.where(absent, 0.0, recent), absent.reshape(len(recent), -1)[:, 0] * 1.0
    unknown = np.array([bn.move_mean(rows_absent, rows)[ROWS:] for rows in WINDOWS])
    means = np.array([bn.move_mean(present, rows, axis=0)[ROWS:] for rows in WINDOWS])
    return means + np.einsum("wr,r...->wr...", unknown, now), unknown
