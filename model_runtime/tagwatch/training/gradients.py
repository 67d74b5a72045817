"""The networks in torch, and their gradients, for a stack of networks at once.

Each gradient is that of half the sum of squared errors. Adam ignores the factor to the mean.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from tagwatch.detectors import networks

_MINUS_ONE = torch.tensor(-1.0)


class TorchOperations:
    """tanh(x) is computed as 2·sigmoid(2x) - 1: torch's own tanh costs several times more on many CPUs."""

    def layer(self, weights: Tensor, bias: Tensor, inputs: Tensor, activation: str) -> Tensor:
        if activation == "tanh":
            return torch.add(
                _MINUS_ONE, torch.baddbmm(bias, weights, inputs, beta=2, alpha=2).sigmoid_(), alpha=2
            )
        return self.activate(torch.baddbmm(bias, weights, inputs), activation)

    def activate(self, values: Tensor, activation: str) -> Tensor:
        if activation == "tanh":
            return torch.add(_MINUS_ONE, (values + values).sigmoid_(), alpha=2)
        if activation == "sigmoid":
            return values.sigmoid()
        return values.relu() if activation == "relu" else values

    def join(self, first: Tensor, second: Tensor, axis: int) -> Tensor:
        return torch.cat([first, second], axis)

    def quarters(self, values: Tensor) -> Sequence[Tensor]:
        return values.chunk(4, -2)


TORCH = TorchOperations()

_BACKWARD = {
    "tanh": torch.ops.aten.tanh_backward.default,
    "sigmoid": torch.ops.aten.sigmoid_backward.default,
    "relu": lambda gradient, output: gradient * (output > 0),
    "linear": lambda gradient, output: gradient,
}


def dense_gradients(
    parameters: list[Tensor], gradients: list[Tensor], window: Tensor, targets: Tensor, *, activation: str
) -> None:
    """Written out, which takes a third of autograd's time on networks this small."""
    *activations, outputs = networks.dense(TORCH, parameters, window[0], activation)
    gradient = outputs.sub_(targets)
    for layer in reversed(range(len(activations))):
        torch.bmm(gradient, activations[layer].mT, out=gradients[2 * layer])
        torch.sum(gradient, -1, keepdim=True, out=gradients[2 * layer + 1])
        if layer:
            gradient = _BACKWARD[activation](
                torch.bmm(parameters[2 * layer].mT, gradient), activations[layer]
            )


def lstm_gradients(
    parameters: list[Tensor], gradients: list[Tensor], window: Tensor, targets: Tensor
) -> None:
    leaves = [parameter.detach().requires_grad_() for parameter in parameters]
    outputs = networks.lstm(TORCH, leaves, window.unbind())
    found = torch.autograd.grad(outputs, leaves, outputs.detach() - targets, materialize_grads=True)
    for gradient, value in zip(gradients, found, strict=True):
        gradient.copy_(value)
