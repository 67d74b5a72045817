"""The written-out gradient of half the sum of squared errors, for a stack of LSTMs."""

import torch
from torch import Tensor

from tagwatch.detectors.recurrence import Layer, Network
from tagwatch.training.gradients import BACKWARD, MINUS_ONE


class TorchOperations:
    def __init__(self, like: Tensor) -> None:
        self.like = like

    def zeros(self, *shape: int) -> Tensor:
        return self.like.new_zeros(shape)

    def matmul(self, first: Tensor, second: Tensor, out: Tensor) -> None:
        torch.bmm(first, second, out=out)

    def multiply(self, first: Tensor, second: Tensor, out: Tensor) -> None:
        torch.mul(first, second, out=out)

    def add(self, first: Tensor, second: Tensor, out: Tensor) -> None:
        torch.add(first, second, out=out)

    def sigmoid(self, values: Tensor) -> None:
        values.sigmoid_()

    def stretch(self, values: Tensor) -> None:
        torch.add(MINUS_ONE, values, alpha=2, out=values)


class LstmGradients:
    def __init__(
        self, parameters: list[Tensor], gradients: list[Tensor], batch_size: int, *, lookback: int
    ) -> None:
        self.gradients = gradients
        self.network = Network(TorchOperations(parameters[0]), parameters, lookback, batch_size)
        self.backward = [_Backward(layer, first=not index) for index, layer in enumerate(self.network.layers)]
        self.from_top = torch.zeros_like(self.network.layers[-1].outputs).unbind()

    def __call__(self, window: Tensor, targets: Tensor) -> None:
        error = self.network.run(window).sub_(targets)
        torch.bmm(error, self.network.layers[-1].outputs[-1].mT, out=self.gradients[-2])
        torch.sum(error, -1, keepdim=True, out=self.gradients[-1])
        torch.bmm(self.network.parameters[-2].mT, error, out=self.from_top[-1])
        from_above = self.from_top
        for index in reversed(range(len(self.backward))):
            from_above = self.backward[index](from_above, self.gradients[3 * index : 3 * index + 3])


class _Backward:
    """One layer, from its last step to its first. A buffer holds the gradient of its namesake."""

    def __init__(self, layer: Layer, first: bool) -> None:
        self.steps = [(step, step.joined.mT) for step in layer.steps]
        self.weights, self.gates = torch.zeros_like(layer.weights), torch.zeros_like(layer.steps[0].gates)
        self.parts, self.quarters = layer.parts(self.weights), layer.quarters(self.gates)
        self.cell, self.output = (torch.zeros_like(layer.steps[0].cell) for _ in range(2))
        # Nothing lies below the first layer, so the gradient of its inputs is not needed.
        self.backwards = layer.weights[..., layer.hidden if first else slice(1, None)].mT
        joined = self.cell.new_zeros(len(self.steps) + 1, *self.backwards.shape[:2], self.cell.shape[-1])
        self.joined, self.recurrent = joined.unbind(), joined[1:, :, -layer.units :].unbind()
        self.inputs = joined[:-1, :, : -layer.units].unbind()

    def __call__(self, from_above: tuple[Tensor, ...], gradients: list[Tensor]) -> tuple[Tensor, ...]:
        through_sigmoid, through_tanh = BACKWARD["sigmoid"], BACKWARD["tanh"]
        (enter, keep, candidate, show), cell, output = self.quarters, self.cell.zero_(), self.output
        self.weights.zero_()
        for index, (step, joined_by_row) in reversed(list(enumerate(self.steps))):
            torch.add(from_above[index], self.recurrent[index], out=output)
            through_sigmoid(torch.mul(output, step.squashed, out=show), step.show, grad_input=show)
            cell.addcmul_(through_tanh(output, step.squashed, grad_input=output), step.show)
            through_sigmoid(torch.mul(cell, step.candidate, out=enter), step.enter, grad_input=enter)
            through_sigmoid(torch.mul(cell, step.cell_before, out=keep), step.keep, grad_input=keep)
            through_tanh(torch.mul(cell, step.enter, out=candidate), step.candidate, grad_input=candidate)
            cell.mul_(step.keep)
            self.weights.baddbmm_(self.gates, joined_by_row)
            torch.bmm(self.backwards, self.gates, out=self.joined[index])
        for gradient, part in zip(gradients, self.parts, strict=True):
            gradient.copy_(part)
        return self.inputs
