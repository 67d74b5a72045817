"""A recurrent network over a window of rows, which reconstructs the last row or forecasts the next."""

import numpy as np

from tagwatch.detectors import networks
from tagwatch.detectors.contract import Tensors
from tagwatch.detectors.regression import Regression
from tagwatch.frame import Array, Floats
from tagwatch.spec import MachineSpec

_BLOCK = 512  # windows at a time, so that the activations stay in the cache


class Lstm(Regression):
    def __init__(self, spec: MachineSpec, tensors: Tensors) -> None:
        super().__init__(spec, tensors)
        assert spec.detector.lstm
        self.lookback = spec.detector.lstm.lookback
        self.warm_up = spec.detector.lstm.offset
        self.parameters = networks.stored_parameters(tensors)

    def predict(self, inputs: Floats, state: Floats | None) -> tuple[Array, Floats]:
        """The state is the rows just before. Rows with too few before them get no prediction."""
        rows = inputs if state is None else np.concatenate([state, inputs])
        by_tag = np.ascontiguousarray(rows.T)
        predicted = np.full((len(rows), len(self.parameters[-1])), np.nan)
        windows = len(rows) - self.warm_up
        for start in range(0, windows, _BLOCK):
            stop = min(start + _BLOCK, windows)
            window = [by_tag[:, start + step : stop + step] for step in range(self.lookback)]
            outputs = networks.lstm(networks.NUMPY, self.parameters, window)
            predicted[start + self.warm_up : stop + self.warm_up] = outputs.T
        return predicted[len(rows) - len(inputs) :], rows[max(windows, 0) :].copy()
