"""The dense network, written once for NumPy arrays (scoring) and torch tensors (training).

Activations are units by rows, which keeps the long axis innermost for the matrix products. Training adds
a leading axis to everything, with one network at each position.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tagwatch.detectors.contract import Tensors
from tagwatch.frame import Array

_FEW = 512  # values, below which the number of calls matters more than the arithmetic

# (the layer's number, its matrix, its inputs, its activation or None for the output layer)
Layer = Callable[[int, Any, Any, str | None], Any]


def dense(layer: Layer, matrices: Sequence[Any], inputs: Any, activation: str) -> Any:
    """Each layer is one matrix, whose first column is its bias."""
    for index, matrix in enumerate(matrices):
        inputs = layer(index, matrix, inputs, activation if index < len(matrices) - 1 else None)
    return inputs


class NumpyOperations:
    def layer(self, index: int, matrix: Array, inputs: Array, activation: str | None) -> Array:
        sums: Array = matrix[:, 1:] @ inputs
        sums += matrix[:, :1]
        if activation == "tanh" and sums.size < _FEW:
            np.tanh(sums, out=sums)
        elif activation == "tanh":  # in float64, NumPy's own takes twice the time of this
            sums *= 2
            self.sigmoid(sums)
            self.stretch(sums)
        elif activation == "sigmoid":
            self.sigmoid(sums)
        elif activation == "relu":
            np.maximum(sums, 0, out=sums)
        return sums

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape)

    def matmul(self, first: Array, second: Array, out: Array) -> None:
        np.matmul(first, second, out)

    def multiply(self, first: Array, second: Array, out: Array) -> None:
        np.multiply(first, second, out)

    def add(self, first: Array, second: Array, out: Array) -> None:
        np.add(first, second, out)

    def sigmoid(self, values: Array) -> None:
        np.exp(np.minimum(values, 40.0, out=values), out=values)
        values /= values + 1

    def stretch(self, values: Array) -> None:
        values *= 2
        values -= 1


NUMPY = NumpyOperations()


def stored_parameters(tensors: Tensors) -> list[Array]:
    """In float64, so that rounding does not depend on how many rows are scored together."""
    return [tensors[name].astype(np.float64) for name in sorted(tensors) if name.startswith("parameter/")]


def as_tensors(parameters: Sequence[Array]) -> dict[str, Array]:
    return {f"parameter/{index:03}": array for index, array in enumerate(parameters)}
