"""Trains many networks as one: each is a position on the leading axis of the same tensors.

Every network keeps its own start, order of rows, optimiser state and number of steps. A smaller one is
padded with units whose weights are zero. Their activations and gradients are zero too, so they stay so.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tagwatch.frame import Array, Integers
from tagwatch.training.fitters import Advance

# Given the parameters, their gradients and the batch size: what fills the gradients from a batch.
Gradients = Callable[[list[Tensor], list[Tensor], int], Callable[[Tensor, Tensor], None]]

_STEPS_AHEAD = 256
_READINGS_AHEAD = 8_000_000


@dataclass(frozen=True)
class Recipe:
    """What the networks of one stack have in common."""

    gradients: Gradients
    batch_size: int
    learning_rate: float
    lookback: int = 1
    offset: int = 0  # from a window's first row to the row that it predicts
    columns_multiple: int = 1  # to which every matrix but the first is padded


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


@torch.inference_mode()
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
    stacked = [
        _pad_and_stack(layer, recipe.columns_multiple if index else 1) for index, layer in enumerate(layers)
    ]
    optimiser = _Adam([tensor.to(device) for tensor in stacked], recipe.learning_rate)

    trained: dict[int, list[Array]] = {}
    step, active = 0, len(ranked)
    find_gradients = recipe.gradients(optimiser.parameters, optimiser.gradients, recipe.batch_size)
    while active:
        count = min(lengths[active - 1] - step, rows.most_steps)
        for window, targets in rows.batches(active, count):
            find_gradients(window, targets)
            optimiser.step()
        step += count
        advance(sum(count / length for length in lengths[:active]))
        while active and lengths[active - 1] == step:
            active -= 1
            trained[order[active]] = [
                tensor[active][_corner(own)].cpu().numpy().copy()
                for tensor, own in zip(optimiser.parameters, ranked[active].parameters, strict=True)
            ]
        if 0 < active < len(optimiser.parameters[0]):
            optimiser.keep(active)
            find_gradients = recipe.gradients(optimiser.parameters, optimiser.gradients, recipe.batch_size)
    return [trained[index] for index in range(len(members))]


class _Rows:
    """Lays out the next steps' batches, tags by rows. One member at a time, so its rows stay in the cache."""

    def __init__(self, recipe: Recipe, members: Sequence[Member], device: str) -> None:
        self.recipe, self.members, self.device = recipe, members, device
        self.queued = [member.starts[:0] for member in members]
        tags = max(member.inputs.shape[1] for member in members)
        window = (recipe.lookback, len(members), tags, recipe.batch_size)
        self.most_steps = min(max(_READINGS_AHEAD // math.prod(window), 1), _STEPS_AHEAD)
        self.windows = np.zeros((self.most_steps, *window), dtype=np.float32)
        self.own_targets = recipe.offset >= recipe.lookback or any(
            each.targets is not each.inputs for each in members
        )
        if self.own_targets:
            targets = max(member.targets.shape[1] for member in members)
            self.targets = np.zeros(
                (self.most_steps, len(members), targets, recipe.batch_size), dtype=np.float32
            )
        else:
            self.targets = self.windows[:, recipe.offset]

    def batches(self, members: int, steps: int) -> Iterator[tuple[Tensor, Tensor]]:
        lags = np.arange(self.recipe.lookback)[:, None]
        for index, member in enumerate(self.members[:members]):
            starts = self._draw(index, steps)
            self.windows[:steps, :, index, : member.inputs.shape[1]] = member.inputs.take(
                starts[:, None] + lags, 0
            ).mT
            if self.own_targets:
                targets = member.targets.take(starts + self.recipe.offset, 0)
                self.targets[:steps, index, : targets.shape[-1]] = targets.mT
        laid_out = self.windows[:steps, :, :members], self.targets[:steps, :members]
        return zip(*(torch.from_numpy(array).to(self.device) for array in laid_out), strict=True)

    def _draw(self, index: int, steps: int) -> Integers:
        """Each epoch is shuffled anew, and its last batch is filled up from its first."""
        batch_size, member, queued = self.recipe.batch_size, self.members[index], self.queued[index]
        epoch = len(member.starts) + -len(member.starts) % batch_size
        if (short := steps * batch_size - len(queued)) > 0:
            shuffled = (member.random.permutation(member.starts) for _ in range(-(-short // epoch)))
            queued = np.concatenate([queued, *(np.resize(starts, epoch) for starts in shuffled)])
        self.queued[index] = queued[steps * batch_size :]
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
            [part.view(like.shape) for part, like in zip(torch.split(flat, sizes), groups[0], strict=True)]
            for flat in self.flat
        ]
        self.parameters, self.gradients = self.groups[:2]

    def keep(self, members: int) -> None:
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


def _pad_and_stack(arrays: Sequence[Array], multiple: int) -> Tensor:
    *shape, columns = np.max([array.shape for array in arrays], axis=0)
    stacked = np.zeros((len(arrays), *shape, columns + -columns % multiple), dtype=np.float32)
    for padded, array in zip(stacked, arrays, strict=True):
        padded[_corner(array)] = array
    return torch.from_numpy(stacked)
