"""Keeps an outlier from dragging a filter's state. It is a step of its own, which any filter can be given.

A reading is explained either by the filter's Gaussian prediction or by a heavy-tailed alternative. The
state moves to the filtered one only as far as the filter is responsible for the reading.

These functions, like the filter's, are plain arithmetic: they run on torch tensors when fitting, on NumPy
arrays, and compiled on single numbers when scoring.
"""

import math
from typing import Any, NamedTuple

import numpy as np


def log(value: Any) -> Any:
    return value.log() if hasattr(value, "log") else np.log(value)


def sigmoid(value: Any) -> Any:
    return value.sigmoid() if hasattr(value, "sigmoid") else 0.5 + 0.5 * np.tanh(0.5 * value)


class StudentT(NamedTuple):
    """Student's t with the entropy of the Gaussian beside it. One degree of freedom is Cauchy."""

    power: float
    width: float  # degrees of freedom times the squared scale, for a Gaussian of variance 1
    constant: float

    @classmethod
    def of(cls, freedom: float) -> "StudentT":
        half = freedom / 2
        log_beta = math.lgamma(half) + math.lgamma(0.5) - math.lgamma(half + 0.5)
        unit_entropy = (half + 0.5) * (_digamma(half + 0.5) - _digamma(half)) + log_beta
        log_width = math.log(2 * math.pi * math.e) - 2 * unit_entropy
        return cls(half + 0.5, math.exp(log_width), -log_beta - log_width / 2)


def student_t(shape: StudentT, error: Any, variance: Any) -> Any:
    return (
        shape.constant - 0.5 * log(variance) - shape.power * log(1 + error * error / (shape.width * variance))
    )


def alternative_log_density(alternative: Any, error: Any, variance: Any) -> Any:
    """`alternative` is a `StudentT`, or any function of the error and the expected standard deviation."""
    if isinstance(alternative, StudentT):
        return student_t(alternative, error, variance)
    return alternative(error, variance**0.5)


def weigh(normal: Any, anomalous: Any, prior: float, scaling: float) -> tuple[Any, Any, Any]:
    """From two log densities: the log odds of an anomaly, the filter's responsibility and the loss."""
    as_normal = normal + math.log(1 - prior)
    as_anomaly = anomalous + math.log(prior)
    odds = as_anomaly - as_normal
    responsibility = sigmoid(-scaling * odds)
    return odds, responsibility, -(responsibility * as_normal + (1 - responsibility) * as_anomaly)


def interpolate(responsibility: Any, filtered: Any, predicted: Any) -> Any:
    return responsibility * filtered + (1 - responsibility) * predicted


def _digamma(x: float) -> float:
    steps = sum(1 / (x + k) for k in range(12))
    x += 12
    return math.log(x) - 1 / (2 * x) - 1 / (12 * x**2) + 1 / (120 * x**4) - 1 / (252 * x**6) - steps
