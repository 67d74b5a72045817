"""What the detectors share that predict the targets from the tags and score the error."""

from abc import abstractmethod
from typing import Any

import bottleneck as bn
import numpy as np

from tagwatch.detectors.contract import Detection, Detector, Tensors
from tagwatch.detectors.scaling import Scaling
from tagwatch.frame import Array, Floats, Frame
from tagwatch.spec import MachineSpec


class Regression(Detector):
    """The score is the targets' mean of (error / usual error)², with more room where inputs are missing."""

    def __init__(self, spec: MachineSpec, tensors: Tensors) -> None:
        super().__init__(spec, tensors)
        self.inputs = Scaling(tensors["centre"], tensors["spread"], tensors["precision"])

    @abstractmethod
    def predict(self, inputs: Floats, state: Any) -> tuple[Array, Any]:
        """Standardised targets from standardised tags, one row for each."""

    def run(self, frame: Frame, state: Any) -> tuple[Detection, Any]:
        readings = frame.values[:, : len(self.spec.tags)]
        predicted, state = self.predict(self.inputs.apply(readings), state)
        expected = predicted * self.tensors["target_spread"] + self.tensors["target_centre"]
        variance = self.tensors["usual_error"] ** 2
        if bn.anynan(readings):
            expected[bn.allnan(readings, axis=1)] = np.nan
            variance = variance + np.isnan(readings) @ self.tensors["missing_shift"]
        blame = (frame.values[:, self.target_columns] - expected) ** 2 / variance
        return Detection(expected, bn.nanmean(blame, axis=1), blame), state
