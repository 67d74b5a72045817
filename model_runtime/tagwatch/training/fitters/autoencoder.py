"""Fits dense networks."""

from functools import partial
from itertools import pairwise

import numpy as np

from tagwatch.detectors import Tensors
from tagwatch.frame import Array
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.network import Design, fit_networks, glorot, layer_sizes
from tagwatch.training.gradients import DenseGradients
from tagwatch.training.stack import Recipe

STACKS = True


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    return fit_networks(tasks, _design, advance)


def _design(task: FitTask) -> Design:
    settings = task.spec.detector.autoencoder
    assert settings
    sizes = layer_sizes(task, settings)
    # A padded sigmoid unit gives 0.5, not 0, so those networks stack only with their own shape.
    key = tuple(sizes) if settings.activation == "sigmoid" else settings.activation
    recipe = dense_recipe(settings.activation, settings.batch_size, settings.learning_rate)
    shapes: list[tuple[int, ...]] = [(units, 1 + inputs) for inputs, units in pairwise(sizes)]
    return Design(settings, recipe, key, shapes, partial(initial_parameters, sizes), with_ones, _rescale)


def dense_recipe(activation: str, batch_size: int, learning_rate: float) -> Recipe:
    # BLAS takes up to twice as long over 11 or 14 columns as over 16.
    return Recipe(
        partial(DenseGradients, activation=activation), batch_size, learning_rate, columns_multiple=8
    )


def initial_parameters(sizes: list[int], random: np.random.Generator) -> list[Array]:
    return [np.insert(glorot(random, (units, inputs)), 0, 0.0, axis=1) for inputs, units in pairwise(sizes)]


def with_ones(rows: Array) -> Array:
    """A first column of ones, which meets each matrix's column of biases."""
    padded = np.ones((len(rows), 1 + rows.shape[1]), dtype=rows.dtype)
    padded[:, 1:] = rows
    return padded


def _rescale(matrices: list[Array], unit: float) -> None:
    matrices[0][:, 1:] /= unit
    matrices[-1] *= unit
