"""Sorts networks into stacks, and spreads the stacks over the cores or puts them on a GPU."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch

from tagwatch.errors import TagwatchError
from tagwatch.frame import Array
from tagwatch.training.fitters import Advance
from tagwatch.training.stack import Member, Recipe, train_stack
from tagwatch.training.threads import one_torch_thread

# A stack's cost is its multiplications in one pass over a batch. Small stacks waste their time on calls, and
# large ones fall out of the cache.
_FULL_COST = {"cpu": 7_000_000, "cuda": 400_000_000}
_SMALL_STACK = 32  # below this many networks, calls cost more than padding does
_MOST_PADDING = 1.5  # times a network's own cost


@dataclass(frozen=True)
class Plan:
    """A network to train. Its rows are prepared only when its stack's turn comes, to save memory."""

    key: Hashable  # equal keys may share a stack
    recipe: Recipe
    cost: int
    rows: int
    prepare: Callable[[], Member]


def train_networks(plans: Sequence[Plan], advance: Advance) -> list[list[Array]]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    stacks = _sort_into_stacks(plans, _FULL_COST[device])
    stacks.sort(key=lambda stack: -sum(plans[index].cost * plans[index].rows for index in stack))
    stopping = threading.Event()

    def report(done: float) -> None:
        if stopping.is_set():
            raise InterruptedError
        advance(done)

    def train(stack: list[int]) -> list[list[Array]]:
        torch.set_flush_denormal(True)  # moments that decay to nothing would slow every step
        return train_stack(
            plans[stack[0]].recipe, [plans[index].prepare() for index in stack], device, report
        )

    # Each core takes whole stacks.
    with one_torch_thread() as cores, ThreadPoolExecutor(cores if device == "cpu" else 1) as pool:
        try:
            results = list(pool.map(train, stacks))
        finally:
            stopping.set()
    trained = dict(zip(chain(*stacks), chain(*results), strict=True))
    if not all(np.isfinite(array).all() for parameters in trained.values() for array in parameters):
        raise TagwatchError("the network diverged in training; lower the detector's learningRate")
    return [trained[index] for index in range(len(plans))]


def _sort_into_stacks(plans: Sequence[Plan], full_cost: int) -> list[list[int]]:
    by_key: dict[Hashable, list[list[int]]] = {}
    for index in sorted(range(len(plans)), key=lambda index: (-plans[index].cost, -plans[index].rows)):
        stacks = by_key.setdefault(plans[index].key, [[]])
        stack = stacks[-1]
        widest = plans[stack[0]].cost if stack else 0
        wasteful = len(stack) >= _SMALL_STACK and widest > _MOST_PADDING * plans[index].cost
        if wasteful or (len(stack) + 1) * widest > full_cost:
            stacks.append([])
        stacks[-1].append(index)
    return [stack for stacks in by_key.values() for stack in stacks]
