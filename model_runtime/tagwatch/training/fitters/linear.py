"""Ridge regression in closed form."""

import numpy as np

from tagwatch.detectors import Tensors
from tagwatch.scoring.residuals import target_range
from tagwatch.training.fitters import Advance, FitTask
from tagwatch.training.fitters.regression import standardise, with_usual_error


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    fitted = [_fit_one(task) for task in tasks]
    advance(len(tasks))
    return fitted


def _fit_one(task: FitTask) -> Tensors:
    assert task.spec.detector.linear
    scaled = standardise(task)
    inputs, targets = len(task.spec.tags), task.spec.target_columns
    mean = scaled.values.mean(axis=0)
    products = scaled.values.T @ scaled.values - len(scaled.values) * np.outer(mean, mean)
    # `alpha` is defined on inputs in [0, 1]; this is the same penalty on standardised ones.
    spread = scaled.tensors["spread"]
    penalty = (
        task.spec.detector.linear.alpha * (target_range(task.inputs) / np.where(spread > 0, spread, 1)) ** 2
    )
    weights = np.linalg.lstsq(products[:inputs, :inputs] + np.diag(penalty), products[:inputs, targets])[0]
    bias = mean[targets] - mean[:inputs] @ weights
    return with_usual_error(task, scaled.tensors | {"weights": weights, "bias": bias})
