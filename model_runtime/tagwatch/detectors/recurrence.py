"""The LSTM, written once for NumPy arrays (scoring) and torch tensors (training).

It runs in buffers that are made once, and that keep what the written-out gradient needs. Activations are
units by rows. Training adds a leading axis to the parameters, with one network at each position.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol


class Operations(Protocol):
    """Each writes its result into its last argument."""

    def zeros(self, *shape: int) -> Any: ...
    def matmul(self, first: Any, second: Any, out: Any) -> None: ...
    def multiply(self, first: Any, second: Any, out: Any) -> None: ...
    def add(self, first: Any, second: Any, out: Any) -> None: ...
    def sigmoid(self, values: Any) -> None: ...
    def stretch(self, values: Any) -> None:
        """2x - 1, which turns sigmoid(2z) into tanh(z)."""


class Step(NamedTuple):
    joined: Any  # a row of ones, the inputs, and the last step's outputs
    gates: Any  # the next four, in torch's order
    enter: Any
    keep: Any
    candidate: Any
    show: Any
    cell_before: Any
    cell: Any
    squashed: Any
    output: Any


class Layer:
    def __init__(self, ops: Operations, from_input: Any, steps: int, rows: int) -> None:
        *stack, _, self.units, self.width = from_input.shape
        self.ops, self.hidden = ops, slice(1 + self.width, None)
        self.weights = ops.zeros(*stack, 4 * self.units, 1 + self.width + self.units)
        joined = ops.zeros(steps + 1, *stack, 1 + self.width + self.units, rows)
        joined[..., 0, :] = 1
        self.inputs, self.outputs = joined[:-1, ..., 1 : 1 + self.width, :], joined[1:, ..., self.hidden, :]
        gates = ops.zeros(steps, *stack, 4 * self.units, rows)
        cells, squashed = (ops.zeros(count, *stack, self.units, rows) for count in (steps + 1, steps))
        by_step = zip(
            joined, gates, *self.quarters(gates), cells, cells[1:], squashed, self.outputs, strict=False
        )
        self.steps = list(map(Step._make, by_step))

    def quarters(self, gates: Any) -> list[Any]:
        return [gates[..., n * self.units : (n + 1) * self.units, :] for n in range(4)]

    def parts(self, weights: Any) -> list[Any]:
        """Views of a joined matrix, shaped as the parameters are: input weights, recurrent weights, bias."""
        by_gate = weights.reshape(*weights.shape[:-2], 4, self.units, -1)
        return [by_gate[..., 1 : 1 + self.width], by_gate[..., self.hidden], by_gate[..., :1]]

    def run(self, parameters: Sequence[Any], window: Any) -> Any:
        ops = self.ops
        for part, parameter in zip(self.parts(self.weights), parameters, strict=True):
            part[...] = parameter
        self.inputs[...] = window
        for step in self.steps:
            ops.matmul(self.weights, step.joined, step.gates)
            ops.add(step.candidate, step.candidate, step.candidate)
            ops.sigmoid(step.gates)
            ops.stretch(step.candidate)
            ops.multiply(step.keep, step.cell_before, step.cell)
            ops.multiply(step.enter, step.candidate, step.squashed)
            ops.add(step.cell, step.squashed, step.cell)
            ops.add(step.cell, step.cell, step.squashed)
            ops.sigmoid(step.squashed)
            ops.stretch(step.squashed)
            ops.multiply(step.show, step.squashed, step.output)
        return self.outputs


class Network:
    """Three parameters a layer, with the gates as an axis before the units; then a dense layer's two."""

    def __init__(self, ops: Operations, parameters: Sequence[Any], steps: int, rows: int) -> None:
        self.parameters = parameters
        self.layers = [Layer(ops, from_input, steps, rows) for from_input in parameters[:-2:3]]

    def run(self, window: Any) -> Any:
        """The output after the window's last step. The window's first axis is its steps."""
        for index, layer in enumerate(self.layers):
            window = layer.run(self.parameters[3 * index : 3 * index + 3], window)
        return self.parameters[-2] @ window[-1] + self.parameters[-1]
