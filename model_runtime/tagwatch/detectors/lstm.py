"""A recurrent network over a window of rows, which reconstructs the last row or forecasts the next."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tagwatch.detectors import networks
from tagwatch.detectors.contract import Tensors
from tagwatch.detectors.recurrence import Network
from tagwatch.detectors.regression import Regression
from tagwatch.frame import Array, Floats
from tagwatch.spec import MachineSpec

_BLOCK = 3072  # steps of all windows at a time, so that the activations stay in the cache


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
        network, block = None, max(_BLOCK // self.lookback, 1)
        for start in range(0, windows, block):
            count = min(block, windows - start)
            if network is None or count < block:
                network = Network(networks.NUMPY, self.parameters, self.lookback, count)
            window = sliding_window_view(by_tag[:, start : start + count + self.lookback - 1], count, axis=1)
            predicted[start + self.warm_up :][:count] = network.run(window.swapaxes(0, 1)).T
        return predicted[len(rows) - len(inputs) :], rows[max(windows, 0) :].copy()
