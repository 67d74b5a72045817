"""Fits recurrent networks."""

from functools import partial
from itertools import pairwise

import numpy as np

from tagwatch.detectors import Tensors
from tagwatch.frame import Array
from tagwatch.spec import MachineSpec
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.network import Design, fit_networks, glorot, layer_sizes
from tagwatch.training.lstm_gradients import LstmGradients
from tagwatch.training.stack import Recipe

STACKS = True


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    return fit_networks(tasks, _design, advance)


def rows_needed(spec: MachineSpec) -> int:
    assert spec.detector.lstm
    return spec.detector.lstm.offset + 2


def _design(task: FitTask) -> Design:
    settings = task.spec.detector.lstm
    assert settings
    *sizes, targets = layer_sizes(task, settings)
    shapes: list[tuple[int, ...]] = [
        (4, units, columns) for inputs, units in pairwise(sizes) for columns in (inputs, units, 1)
    ]
    shapes += [(targets, sizes[-1]), (targets, 1)]

    def initialise(random: np.random.Generator) -> list[Array]:
        parameters = []
        for inputs, units in pairwise(sizes):
            orthogonal = np.linalg.qr(random.normal(size=(4 * units, units))).Q.reshape(4, units, units)
            bias = np.zeros((4, units, 1))
            bias[1] = 1.0  # the forget gate starts open, so that gradients reach the first rows
            parameters += [glorot(random, (4, units, inputs)), orthogonal, bias]
        return [*parameters, glorot(random, shapes[-2]), np.zeros(shapes[-1])]

    gradients = partial(LstmGradients, lookback=settings.lookback)
    recipe = Recipe(
        gradients, settings.batch_size, settings.learning_rate, settings.lookback, settings.offset
    )
    # A step makes so many small calls that a larger stack pays, until long windows fill the memory.
    bulk = settings.lookback / 36
    return Design(settings, recipe, "lstm", shapes, initialise, lambda rows: rows, _rescale, bulk)


def _rescale(parameters: list[Array], unit: float) -> None:
    parameters[0] /= unit
    parameters[-2] *= unit
    parameters[-1] *= unit
