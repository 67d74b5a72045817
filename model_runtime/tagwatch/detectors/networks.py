"""The networks, each written once, for NumPy arrays (scoring) and torch tensors (training) alike.

Activations are units by rows, which keeps the long axis innermost for the matrix products. Training adds
a leading axis to everything, with one network at each position.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from tagwatch.detectors.contract import Tensors
from tagwatch.frame import Array

_FEW = 512  # values, below which the number of calls matters more than the arithmetic


class Operations(Protocol):
    def affine(self, weights: Any, bias: Any, inputs: Any) -> Any: ...
    def tanh(self, values: Any) -> Any: ...
    def sigmoid(self, values: Any) -> Any: ...
    def join(self, first: Any, second: Any, axis: int) -> Any: ...
    def quarters(self, values: Any) -> Sequence[Any]: ...


# (the layer's number, its matrix, its inputs, its activation or None for the output layer)
Layer = Callable[[int, Any, Any, str | None], Any]


def dense(layer: Layer, matrices: Sequence[Any], inputs: Any, activation: str) -> Any:
    """Each layer is one matrix, whose first column is its bias."""
    for index, matrix in enumerate(matrices):
        inputs = layer(index, matrix, inputs, activation if index < len(matrices) - 1 else None)
    return inputs


def lstm(ops: Operations, parameters: Sequence[Any], window: Sequence[Any]) -> Any:
    """The output after the last step of `window`.

    Each layer has input weights, recurrent weights and a bias, with the four gates as an axis before the
    units, in torch's order. A dense layer's weights and bias come last.
    """
    for index in range(0, len(parameters) - 2, 3):
        from_input, from_hidden, bias = (
            array.reshape(*array.shape[:-3], -1, array.shape[-1]) for array in parameters[index : index + 3]
        )
        weights = ops.join(from_input, from_hidden, -1)
        outputs: list[Any] = []
        cell = None
        for inputs in window:
            if outputs:
                gates = ops.affine(weights, bias, ops.join(inputs, outputs[-1], -2))
            else:
                gates = ops.affine(from_input, bias, inputs)
            enter, keep, candidate, show = ops.quarters(gates)
            entering = ops.sigmoid(enter) * ops.tanh(candidate)
            cell = entering if cell is None else entering + ops.sigmoid(keep) * cell
            outputs.append(ops.sigmoid(show) * ops.tanh(cell))
        window = outputs
    return ops.affine(parameters[-2], parameters[-1], window[-1])


class NumpyOperations:
    """NumPy's tanh in float64 takes twice the time of exp and a division."""

    def layer(self, index: int, matrix: Array, inputs: Array, activation: str | None) -> Any:
        sums = self.affine(matrix[:, 1:], matrix[:, :1], inputs)
        if activation == "tanh":
            return self.tanh(sums)
        if activation == "sigmoid":
            return self.sigmoid(sums)
        return np.maximum(sums, 0) if activation == "relu" else sums

    def affine(self, weights: Array, bias: Array, inputs: Array) -> Array:
        sums: Array = weights @ inputs
        sums += bias
        return sums

    def tanh(self, values: Array) -> Any:
        return np.tanh(values) if values.size < _FEW else 2 * self.sigmoid(2 * values) - 1

    def sigmoid(self, values: Array) -> Any:
        powers = np.exp(np.minimum(values, 40.0))
        powers /= powers + 1
        return powers

    def join(self, first: Array, second: Array, axis: int) -> Array:
        return np.concatenate([first, second], axis)

    def quarters(self, values: Array) -> Sequence[Array]:
        return list(values.reshape(4, -1, values.shape[-1]))


NUMPY = NumpyOperations()


def stored_parameters(tensors: Tensors) -> list[Array]:
    """In float64, so that rounding does not depend on how many rows are scored together."""
    return [tensors[name].astype(np.float64) for name in sorted(tensors) if name.startswith("parameter/")]


def as_tensors(parameters: Sequence[Array]) -> dict[str, Array]:
    return {f"parameter/{index:03}": array for index, array in enumerate(parameters)}
