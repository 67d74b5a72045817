"""A dense network that reconstructs each row's targets from its tags."""

from typing import Any

import numpy as np

from tagwatch.detectors import networks
from tagwatch.detectors.contract import Tensors
from tagwatch.detectors.regression import Regression
from tagwatch.frame import Array, Floats
from tagwatch.spec import MachineSpec

_BLOCK = 768  # rows at a time, so that the activations stay in the cache


class Autoencoder(Regression):
    def __init__(self, spec: MachineSpec, tensors: Tensors) -> None:
        super().__init__(spec, tensors)
        assert spec.detector.autoencoder
        self.activation = spec.detector.autoencoder.activation
        self.parameters = networks.stored_parameters(tensors)

    def predict(self, inputs: Floats, state: Any) -> tuple[Array, Any]:
        predicted = np.empty((len(inputs), len(self.parameters[-1])))
        for start in range(0, len(inputs), _BLOCK):
            rows = slice(start, start + _BLOCK)
            predicted[rows] = networks.dense(
                networks.NUMPY.layer, self.parameters, inputs[rows].T, self.activation
            ).T
        return predicted, None
