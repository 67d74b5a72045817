"""The Kalman filter of one block of the state: a tag's level, its slope, and its seasons' coefficients.

`mean[i]` and `covariance[i][j]` are numbers for one block, or arrays that hold many blocks side by side.
They are replaced, never updated in place, so that torch can differentiate through lists of tensors.
"""

import math
from typing import Any, NamedTuple

from tagwatch.detectors.guard import alternative_log_density, interpolate, log, weigh

# After this many rejections in a row the level has truly moved, and the filter is let go to follow it.
PATIENCE = 10


class Settings(NamedTuple):
    trend: bool
    guard: bool
    prior: float
    scaling: float


def step(
    settings: Settings,
    alternative: Any,
    mean: Any,
    covariance: Any,
    spare: Any,
    rejections: Any,
    process_noise: Any,
    reading_noise: Any,
    design: Any,
    reading: Any,
    present: Any,
) -> tuple[Any, Any, Any, Any, Any]:
    """Take in one reading, and move the state on to the prediction for the next.

    `present` is 1, or 0 for a missing reading, whose value must still be finite. `spare` is scratch space
    as long as `mean`. Returns the prediction, its variance, the log odds, the loss and the new `rejections`.
    """
    size = len(mean)
    predicted, variance = mean[0], reading_noise  # the level's own entry in `design` is 1
    for i in range(size):
        shared = covariance[i][0]
        for j in range(1, size):
            shared = shared + covariance[i][j] * design[j]
        spare[i] = shared
        variance = variance + (shared * design[i] if i else shared)
        if i:
            predicted = predicted + mean[i] * design[i]
    error = reading - predicted
    normal = -0.5 * (math.log(2 * math.pi) + log(variance) + error * error / variance)
    anomalous = alternative_log_density(alternative, error, variance)
    odds, responsibility, loss = weigh(normal, anomalous, settings.prior, settings.scaling)
    taken = responsibility * present if settings.guard else present
    if not settings.guard:
        loss = -normal

    for i in range(size):
        gain = spare[i] / variance
        mean[i] = interpolate(taken, mean[i] + gain * error, mean[i])
        for j in range(i + 1):
            covariance[i][j] = interpolate(taken, covariance[i][j] - gain * spare[j], covariance[i][j])
            covariance[j][i] = covariance[i][j]

    if settings.guard:
        rejections = (rejections + present) * (present * odds >= 0)  # a missing reading leaves the count
        lost = rejections >= PATIENCE
        covariance[0][0] = covariance[0][0] + lost * error * error
        rejections = rejections * (rejections < PATIENCE)

    if settings.trend:
        mean[0] = mean[0] + mean[1]
        for j in range(size):
            covariance[0][j] = covariance[0][j] + covariance[1][j]
        for i in range(size):
            covariance[i][0] = covariance[i][0] + covariance[i][1]
    for i in range(size):
        covariance[i][i] = covariance[i][i] + process_noise[i]
    return predicted, variance, odds, loss, rejections
