"""Trains many networks as one: each is a position on the leading axis of the same tensors.

Every network keeps its own start, order of rows, optimiser state and number of steps. A smaller one is
padded with units whose weights are zero. Their activations and gradients are zero too, so they stay so.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tagwatch.frame import Array, Integers
from tagwatch.training.fitters import Advance

# From the parameters, the gradients to fill and the batch size: what fills them from a window and its targets.
Gradients = Callable[[list[Tensor], list[Tensor], int], Callable[[Tensor, Tensor], None]]

_ROWS_AHEAD = 8192  # row numbers drawn for each network at a time


@dataclass(frozen=True)
class Recipe:
    """What the networks of one stack have in common."""

    gradients: Gradients
    batch_size: int
    learning_rate: float
    lookback: int = 1
    offset: int = 0  # from a window's first row to the row that it predicts


@dataclass(frozen=True)
class Member:
    parameters: list[Array]
    inputs: Array  # rows by tags
    targets: Array  # the very same array, where a network reconstructs its inputs
    starts: Integers  # the first row of each window to train on
    epochs: int
    random: np.random.Generator

    def steps(self, batch_size: int) -> int:
        return self.epochs * -(-len(self.starts) // batch_size)


def train_stack(
    recipe: Recipe, members: Sequence[Member], device: str, advance: Advance
) -> list[list[Array]]:
    """Each member's trained parameters."""
    # Longest first, so that those still training are always a prefix of the stack.
    order = sorted(range(len(members)), key=lambda index: -members[index].steps(recipe.batch_size))
    ranked = [members[index] for index in order]
    lengths = [member.steps(recipe.batch_size) for member in ranked]
    rows = _Rows(recipe, ranked, device)
    layers = zip(*(member.parameters for member in ranked), strict=True)
    optimiser = _Adam([_pad_and_stack(layer).to(device) for layer in layers], recipe.learning_rate)

    trained: dict[int, list[Array]] = {}
    step, active = 0, len(ranked)
    while active:
        count = min(lengths[active - 1] - step, max(_ROWS_AHEAD // recipe.batch_size, 1))
        find_gradients = recipe.gradients(optimiser.parameters, optimiser.gradients, recipe.batch_size)
        for window, targets in rows.batches(active, count):
            find_gradients(window, targets)
            optimiser.step()
        step += count
        advance(sum(count / length for length in lengths[:active]))
        while active and lengths[active - 1] == step:
            active -= 1
            trained[order[active]] = [
                stacked[active][_corner(own)].cpu().numpy().copy()
                for stacked, own in zip(optimiser.parameters, ranked[active].parameters, strict=True)
            ]
        optimiser.keep(active)
    return [trained[index] for index in range(len(members))]


class _Rows:
    """Every member's rows in one tensor, so that a whole stack's batch is one gather."""

    def __init__(self, recipe: Recipe, members: Sequence[Member], device: str) -> None:
        self.recipe, self.device = recipe, device
        self.inputs = _pad_and_join([member.inputs for member in members]).to(device)
        self.targets = self.inputs
        if any(member.targets is not member.inputs for member in members):
            self.targets = _pad_and_join([member.targets for member in members]).to(device)
        first_rows = np.cumsum([0] + [len(member.inputs) for member in members[:-1]])
        self.starts = [member.starts + first for member, first in zip(members, first_rows, strict=True)]
        self.randoms = [member.random for member in members]
        self.queued = [starts[:0] for starts in self.starts]

    def batches(self, members: int, steps: int) -> Iterator[tuple[Tensor, Tensor]]:
        recipe = self.recipe
        drawn = np.stack([self._draw(member, steps) for member in range(members)], axis=1)
        lags = torch.arange(recipe.lookback, device=self.device)[:, None]
        for starts in torch.from_numpy(drawn).to(self.device).flatten(1):
            rows = (starts + lags).view(-1) if recipe.lookback > 1 else starts
            window = (
                self.inputs.index_select(0, rows).view(recipe.lookback, members, recipe.batch_size, -1).mT
            )
            if self.targets is self.inputs and recipe.offset < recipe.lookback:
                yield window, window[recipe.offset]
            else:
                targets = self.targets.index_select(0, starts + recipe.offset)
                yield window, targets.view(members, recipe.batch_size, -1).mT

    def _draw(self, member: int, steps: int) -> Integers:
        """Each epoch is shuffled anew, and its last batch is filled up from its first."""
        batch_size, starts = self.recipe.batch_size, self.starts[member]
        parts, have = [self.queued[member]], len(self.queued[member])
        while have < steps * batch_size:
            parts.append(
                np.resize(self.randoms[member].permutation(starts), len(starts) + -len(starts) % batch_size)
            )
            have += len(parts[-1])
        queued = np.concatenate(parts) if len(parts) > 1 else parts[0]
        self.queued[member] = queued[steps * batch_size :]
        return queued[: steps * batch_size].reshape(steps, batch_size)


class _Adam:
    """Adam on one flat buffer, so that a step is one kernel whatever the number of layers.

    `torch.optim` would do the same, but importing it for the first step takes over a second.
    """

    def __init__(self, parameters: list[Tensor], learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self.steps = torch.zeros((), device=parameters[0].device)
        zeros = [torch.zeros_like(parameter) for parameter in parameters]
        self._lay_out([parameters, zeros, zeros, zeros])

    def _lay_out(self, groups: list[list[Tensor]]) -> None:
        """The groups are the parameters, their gradients and the two moments."""
        self.flat = [torch.cat([tensor.flatten() for tensor in group]) for group in groups]
        sizes = [tensor.numel() for tensor in groups[0]]
        self.groups = [
            [part.view(like.shape) for part, like in zip(flat.split(sizes), groups[0], strict=True)]
            for flat in self.flat
        ]
        self.parameters, self.gradients = self.groups[:2]

    def keep(self, members: int) -> None:
        if 0 < members < len(self.parameters[0]):
            self._lay_out([[tensor[:members] for tensor in group] for group in self.groups])

    def step(self) -> None:
        parameters, gradients, means, squares = self.flat
        self.steps += 1
        torch._fused_adam_(
            [parameters], [gradients], [means], [squares], [], [self.steps],
            lr=self.learning_rate, beta1=0.9, beta2=0.999, eps=1e-7,
            weight_decay=0.0, amsgrad=False, maximize=False,
        )  # fmt: skip


def _corner(array: Array) -> tuple[slice, ...]:
    return tuple(slice(size) for size in array.shape)


def _pad_and_stack(arrays: Sequence[Array]) -> Tensor:
    stacked = np.zeros((len(arrays), *np.max([array.shape for array in arrays], axis=0)), dtype=np.float32)
    for padded, array in zip(stacked, arrays, strict=True):
        padded[_corner(array)] = array
    return torch.from_numpy(stacked)


def _pad_and_join(arrays: Sequence[Array]) -> Tensor:
    joined = np.zeros((sum(map(len, arrays)), max(array.shape[1] for array in arrays)), dtype=np.float32)
    start = 0
    for array in arrays:
        joined[start : start + len(array), : array.shape[1]] = array
        start += len(array)
    return torch.from_numpy(joined)
