"""Ridge regression."""

from typing import Any

from tagwatch.detectors.regression import Regression
from tagwatch.frame import Array, Floats


class Linear(Regression):
    def predict(self, inputs: Floats, state: Any) -> tuple[Array, Any]:
        return inputs @ self.tensors["weights"] + self.tensors["bias"], None
