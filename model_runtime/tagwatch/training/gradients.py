"""The dense network in torch, and its gradient, for a stack of networks at once.

The gradient is that of half the sum of squared errors. Adam ignores the factor to the mean.

tanh(x) is computed as 2·sigmoid(2x) - 1, since torch's own tanh costs several times more on many CPUs.
"""

import torch
from torch import Tensor

from tagwatch.detectors import networks

MINUS_ONE = torch.tensor(-1.0)
BACKWARD = {
    "tanh": torch.ops.aten.tanh_backward.grad_input,
    "sigmoid": torch.ops.aten.sigmoid_backward.grad_input,
}


class DenseGradients:
    """Written out, into buffers that are made once: a third of autograd's time on networks this small.

    Every layer's inputs start with a row of ones, so that one product gives a weight's gradient and a bias's.
    The rows that it is called with must too.
    """

    def __init__(
        self, parameters: list[Tensor], gradients: list[Tensor], batch_size: int, *, activation: str
    ) -> None:
        self.gradients, self.activation = gradients, activation
        stack, units = len(parameters[0]), [matrix.shape[1] for matrix in parameters]
        # A matrix may have spare columns of zeros, which speed up its gradient and are otherwise unused.
        widths = [parameters[0].shape[2], *(1 + count for count in units[:-1])]
        self.parameters = [matrix[:, :, :width] for matrix, width in zip(parameters, widths, strict=True)]
        spacious = [matrix.new_zeros(stack, matrix.shape[2], batch_size) for matrix in parameters[1:]]
        self.padded = [buffer[:, :width].fill_(1) for buffer, width in zip(spacious, widths[1:], strict=True)]
        self.hidden = [padded[:, 1:] for padded in self.padded]
        self.by_row = [buffer.mT for buffer in spacious]
        self.backwards = [matrix[:, :, 1:].mT for matrix in self.parameters]
        # A layer's sums are needed only beside its neighbour's, so two buffers serve them all.
        pair = parameters[0].new_zeros(2, stack * max(units) * batch_size)
        self.sums = [
            pair[layer % 2, : stack * count * batch_size].view(stack, count, batch_size)
            for layer, count in enumerate(units)
        ]

    def layer(self, index: int, matrix: Tensor, inputs: Tensor, activation: str | None) -> Tensor:
        sums = self.sums[index].baddbmm_(matrix, inputs, beta=0, alpha=2 if activation == "tanh" else 1)
        if activation is None:
            return sums
        if activation == "tanh":
            torch.add(MINUS_ONE, sums.sigmoid_(), alpha=2, out=self.hidden[index])
        elif activation == "sigmoid":
            self.hidden[index].copy_(sums.sigmoid_())
        else:
            self.hidden[index].copy_(sums.relu_() if activation == "relu" else sums)
        return self.padded[index]

    def __call__(self, window: Tensor, targets: Tensor) -> None:
        inputs = window[0]
        gradient = networks.dense(self.layer, self.parameters, inputs, self.activation).sub_(targets[:, 1:])
        for below in reversed(range(len(self.hidden))):
            torch.bmm(gradient, self.by_row[below], out=self.gradients[below + 1])
            gradient = torch.bmm(self.backwards[below + 1], gradient, out=self.sums[below])
            if self.activation == "relu":
                gradient.mul_(self.hidden[below] > 0)
            elif self.activation != "linear":
                BACKWARD[self.activation](gradient, self.hidden[below], grad_input=gradient)
        torch.bmm(gradient, inputs.mT, out=self.gradients[0])
