"""What the fitters of the dense and the recurrent network share."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tagwatch.detectors import Tensors, networks
from tagwatch.errors import LimitError, NotEnoughData
from tagwatch.frame import Array, Integers
from tagwatch.spec.detectors import Network
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.regression import standardise, with_usual_error
from tagwatch.training.stack import Member, Recipe
from tagwatch.training.stacking import Plan, train_networks

MAX_PARAMETERS = 50_000_000
# Rows enter at this many standard deviations to the unit, which keeps tanh near its linear range.
_SPREADS_PER_UNIT = 2.0


@dataclass(frozen=True)
class Design:
    settings: Network
    recipe: Recipe
    key: Hashable  # beyond the recipe's numbers and the depth, what two networks must share to be stacked
    shapes: list[tuple[int, ...]]
    initialise: Callable[[np.random.Generator], list[Array]]
    arrange: Callable[[Array], Array]  # rows, as the gradients take them
    rescale: Callable[[list[Array], float], None]  # makes the network take and give rows this much larger
    bulk: float = 1.0  # the share of its size that counts towards filling a stack


def layer_sizes(task: FitTask, settings: Network) -> list[int]:
    return [len(task.spec.tags), *settings.hidden_sizes(len(task.spec.tags)), len(task.spec.targets)]


def glorot(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    limit = math.sqrt(6 / (math.prod(shape[:-1]) + shape[-1]))
    return random.uniform(-limit, limit, shape)


def fit_networks(
    tasks: list[FitTask], design_of: Callable[[FitTask], Design], advance: Advance
) -> list[Tensors]:
    scalings: list[dict[str, Array]] = [{} for _ in tasks]
    designs = [design_of(task) for task in tasks]
    trained = train_networks(list(map(_plan, tasks, designs, scalings)), advance)
    for design, parameters in zip(designs, trained, strict=True):
        design.rescale(parameters, _SPREADS_PER_UNIT)
    return [
        with_usual_error(task, scaling | networks.as_tensors(parameters))
        for task, scaling, parameters in zip(tasks, scalings, trained, strict=True)
    ]


def _plan(task: FitTask, design: Design, scaling: dict[str, Array]) -> Plan:
    recipe = design.recipe
    size = sum(map(math.prod, design.shapes))
    if size > MAX_PARAMETERS:
        raise LimitError(
            f"the network has {size:,} parameters, and the limit is {MAX_PARAMETERS:,}; use smaller layers"
        )
    key = (
        design.key,
        len(design.shapes),
        recipe.batch_size,
        recipe.learning_rate,
        recipe.lookback,
        recipe.offset,
    )
    prepare = partial(_member, task, design, scaling)
    cost = math.ceil(size * recipe.batch_size * design.bulk)
    return Plan(key, recipe, cost, len(task.frame) * design.settings.epochs, prepare)


def _member(task: FitTask, design: Design, scaling: dict[str, Array]) -> Member:
    """Also fills in `scaling`, the tensors that bring new rows to the same scale."""
    scaled = standardise(task)
    scaling |= scaled.tensors
    values = np.multiply(scaled.values, 1 / _SPREADS_PER_UNIT, dtype=np.float32)
    inputs = design.arrange(values[:, : len(task.spec.tags)])
    targets = (
        inputs
        if task.spec.targets == tuple(task.spec.tags)
        else design.arrange(values[:, task.spec.target_columns])
    )
    random = np.random.default_rng(task.seed)
    starts = _window_starts(task, design.recipe.offset)
    return Member(design.initialise(random), inputs, targets, starts, design.settings.epochs, random)


def _window_starts(task: FitTask, offset: int) -> Integers:
    run = np.cumsum(task.breaks)
    starts = np.flatnonzero(run[: len(run) - offset] == run[offset:])
    if not len(starts):
        raise NotEnoughData(
            f"a fold has no {offset + 1} rows without a stop or a gap; shorten lookback, or raise maxGap"
        )
    return starts
