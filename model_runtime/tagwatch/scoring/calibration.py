"""What a model keeps of its out-of-fold scores, so that alarms can be set without retraining."""

import numpy as np

from tagwatch.detectors import Detection, Tensors
from tagwatch.frame import Flags, Frame
from tagwatch.spec import MachineSpec

_KEPT = 2001


def summarise(spec: MachineSpec, frame: Frame, breaks: Flags, held_out: Detection, step: int) -> Tensors:
    """`held_out` has a row for each row of `frame`, and NaN in those that no fold validated."""
    scores = held_out.score[np.isfinite(held_out.score)]
    return {"quantiles": np.quantile(scores, np.linspace(0, 1, _KEPT))}
