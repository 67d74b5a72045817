"""Delays the expectation of tags that follow the others slowly, as a bearing's temperature follows load."""

import bottleneck as bn
import numpy as np

from tagwatch.detectors.contract import Tensors
from tagwatch.frame import Flags, Floats, Integers

WINDOWS = (1, 4, 16, 64)  # rows; a weighted sum of their means is close to any plain lag of up to 30
ROWS = WINDOWS[-1]


class Inertia:
    """All values are standardised. A row with too short a past keeps the expectation that it came with."""

    def __init__(self, tensors: Tensors) -> None:
        self.targets, self.step = tensors["targets"], int(tensors["step"][0])
        self.weights, self.bias, self.narrowing = tensors["weights"], tensors["bias"], tensors["narrowing"]

    def no_past(self) -> Floats:
        return np.full((ROWS, 2, len(self.targets)), np.nan)

    def delay(
        self, expected: Floats, doubts: Floats | float, steps: Integers, past: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The expectations, their doubts, the share of the usual variance that is left, and the new past."""
        both = np.stack(np.broadcast_arrays(expected, doubts))
        new = both[:, :, self.targets].transpose(1, 0, 2)
        recent = np.concatenate([past, np.where(off_beat(steps, self.step)[:, None, None], np.nan, new)])
        # Doubts add up whatever the sign of a weight.
        weights = np.stack([self.weights, np.abs(self.weights)], axis=1)
        delayed = (window_means(recent)[:, ROWS:] * weights[:, None]).sum(axis=0)
        settled = ~np.isnan(delayed[:, 0])
        both[0][:, self.targets] = np.where(settled, delayed[:, 0] + self.bias, new[:, 0])
        both[1][:, self.targets] += np.where(settled, delayed[:, 1], 0.0)
        left = np.ones_like(expected)
        left[:, self.targets] = np.where(settled, self.narrowing, 1.0)
        return both[0], both[1], left, recent[-ROWS:].copy()


def off_beat(steps: Integers, usual: int) -> Flags:
    """The lag is learnt in rows, so it only holds for rows that come as often as they did in training."""
    odd: Flags = np.abs(steps - usual) > usual / 2
    return odd


def window_means(values: Floats) -> Floats:
    """One array for each window, NaN wherever the window holds one."""
    return np.array([bn.move_mean(values, rows, axis=0) for rows in WINDOWS])
