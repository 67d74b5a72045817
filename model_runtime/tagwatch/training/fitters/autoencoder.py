"""Fits dense networks."""

from functools import partial
from itertools import pairwise

import numpy as np

from tagwatch.detectors import Tensors
from tagwatch.frame import Array
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.network import Design, fit_networks, glorot, layer_sizes
from tagwatch.training.gradients import dense_gradients
from tagwatch.training.stack import Recipe

STACKS = True


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    return fit_networks(tasks, _design, advance)


def _design(task: FitTask) -> Design:
    settings = task.spec.detector.autoencoder
    assert settings
    sizes = layer_sizes(task, settings)
    gradients = partial(dense_gradients, activation=settings.activation)
    # A padded sigmoid unit gives 0.5, not 0, so those networks stack only with their own shape.
    key = tuple(sizes) if settings.activation == "sigmoid" else settings.activation
    recipe = Recipe(gradients, settings.batch_size, settings.learning_rate)
    return Design(settings, recipe, key, _shapes(sizes), partial(initial_parameters, sizes))


def initial_parameters(sizes: list[int], random: np.random.Generator) -> list[Array]:
    return [
        np.zeros(shape) if index % 2 else glorot(random, shape) for index, shape in enumerate(_shapes(sizes))
    ]


def _shapes(sizes: list[int]) -> list[tuple[int, ...]]:
    return [shape for inputs, units in pairwise(sizes) for shape in ((units, inputs), (units, 1))]
