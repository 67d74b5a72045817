"""Runs the Kalman filter over rows. The loop is compiled, so only this module needs numba."""

import math
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable

from tagwatch.detectors import guard, state_space
from tagwatch.frame import Floats

overload(guard.log)(lambda value: lambda value: math.log(value))
overload(guard.sigmoid)(lambda value: lambda value: 1 / (1 + math.exp(min(-value, 700.0))))
overload(guard.alternative_log_density)(
    lambda alternative, error, variance: (
        lambda alternative, error, variance: guard.student_t(alternative, error, variance)
    )
)
for _function in (guard.student_t, guard.weigh, guard.interpolate):
    register_jitable(_function)
register_jitable(_nrt=False, error_model="numpy")(state_space.step)

_step = state_space.step


def filter_block(
    settings: state_space.Settings,
    alternative: Any,
    mean: Any,
    covariance: Any,
    rejections: Any,
    process_noise: Any,
    reading_noise: Any,
    design: Floats,
    readings: Any,
    present: Any,
    results: Any,
) -> Any:
    """Fills `results` with each row's prediction, variance, log odds and loss; returns `rejections`."""
    spare = mean.copy()
    for row in range(len(readings)):
        results[0][row], results[1][row], results[2][row], results[3][row], rejections = _step(
            settings, alternative, mean, covariance, spare, rejections,
            process_noise, reading_noise, design[row], readings[row], present[row],
        )  # fmt: skip
    return rejections


try:
    _compiled = numba.njit(cache=True, nogil=True)(filter_block)
except RuntimeError:  # there is no folder to keep the compiled code in
    _compiled = numba.njit(nogil=True)(filter_block)


def filter_rows(
    settings: state_space.Settings,
    alternative: Any,
    state: tuple[Floats, Floats, Floats],
    process_noise: Floats,
    reading_noise: Floats,
    design: Floats,
    readings: Floats,
) -> tuple[Floats, tuple[Floats, Floats, Floats]]:
    """`state` is the mean, covariance and rejections, by tag; `readings` is rows by tags.

    Returns the predictions, variances, log odds and losses, each rows by tags, and the new state.
    """
    mean, covariance, rejections = (part.copy() for part in state)
    missing = np.isnan(readings)
    values, present = np.where(missing, 0.0, readings).T.copy(), (~missing).T.astype(np.float64, order="C")
    results = np.empty((len(mean), 4, len(readings)))
    if isinstance(alternative, guard.StudentT):
        for tag in range(len(mean)):
            rejections[tag] = _compiled(
                settings, alternative, mean[tag], covariance[tag], rejections[tag],
                process_noise[tag], reading_noise[tag], design, values[tag], present[tag], results[tag],
            )  # fmt: skip
    else:  # a user's function cannot be compiled, so all tags run side by side instead
        rejections = filter_block(
            settings, alternative, mean.T, covariance.T, rejections,
            process_noise.T, reading_noise, design, values.T, present.T, results.transpose(1, 2, 0),
        )  # fmt: skip
    return results.transpose(1, 2, 0), (mean, covariance, rejections)
