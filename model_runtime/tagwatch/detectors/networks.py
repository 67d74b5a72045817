"""The networks, each written once, for NumPy arrays (scoring) and torch tensors (training) alike.

Activations are units by rows, which keeps the long axis innermost for the matrix products. Training adds
a leading axis to everything, with one network at each position.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from tagwatch.detectors.contract import Tensors
from tagwatch.frame import Array


class Operations(Protocol):
    def layer(self, weights: Any, bias: Any, inputs: Any, activation: str) -> Any: ...
    def activate(self, values: Any, activation: str) -> Any: ...
    def join(self, first: Any, second: Any, axis: int) -> Any: ...
    def quarters(self, values: Any) -> Sequence[Any]: ...


def dense(ops: Operations, parameters: Sequence[Any], inputs: Any, activation: str) -> list[Any]:
    """The inputs and every layer's activations. `parameters` are weights and biases in turn."""
    activations = [inputs]
    for index in range(0, len(parameters) - 2, 2):
        activations.append(ops.layer(parameters[index], parameters[index + 1], activations[-1], activation))
    return [*activations, ops.layer(parameters[-2], parameters[-1], activations[-1], "linear")]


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
                gates = ops.layer(weights, bias, ops.join(inputs, outputs[-1], -2), "linear")
            else:
                gates = ops.layer(from_input, bias, inputs, "linear")
            enter, keep, candidate, show = ops.quarters(gates)
            entering = ops.activate(enter, "sigmoid") * ops.activate(candidate, "tanh")
            cell = entering if cell is None else entering + ops.activate(keep, "sigmoid") * cell
            outputs.append(ops.activate(show, "sigmoid") * ops.activate(cell, "tanh"))
        window = outputs
    return ops.layer(parameters[-2], parameters[-1], window[-1], "linear")


class NumpyOperations:
    def layer(self, weights: Array, bias: Array, inputs: Array, activation: str) -> Array:
        return self.activate(weights @ inputs + bias, activation)

    def activate(self, values: Array, activation: str) -> Any:
        if activation == "tanh":
            return np.tanh(values)
        if activation == "sigmoid":
            return 0.5 + 0.5 * np.tanh(0.5 * values)  # unlike exp, this cannot overflow
        return np.maximum(values, 0) if activation == "relu" else values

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
