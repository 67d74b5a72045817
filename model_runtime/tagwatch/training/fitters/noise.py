"""Fits a Kalman filter's noise in torch, on the guard's loss, so that outliers do not inflate it.

A gradient through a whole history would take far too long. Short windows of every series are filtered
side by side instead.
"""

from dataclasses import dataclass
from itertools import pairwise

import bottleneck as bn
import numpy as np
import torch
from torch import Tensor

from tagwatch.detectors.kalman import alternative_of, filter_settings
from tagwatch.detectors.state_space import step
from tagwatch.errors import SpecError
from tagwatch.frame import Flags, Floats
from tagwatch.spec.detectors import Kalman
from tagwatch.training.fitters import Advance
from tagwatch.training.threads import one_torch_thread

_WINDOW_ROWS = 80
_MOST_WINDOWS = 256  # of one series
_SIDE_BY_SIDE = 12_000  # windows; this bounds the memory that autograd holds
_SETTLING_ROWS = 4  # at a window's start, which the loss leaves out
_ITERATIONS = 24
# The level's and the slope's noise stay above these shares of the noises before them. A filter with less
# would never forget its start, and a restarted server could not find the same state again.
_LEAST_SHARES = (1e-4, 1e-5)


@dataclass(frozen=True)
class Series:
    values: Floats
    breaks: Flags
    least_noise: float  # a standard deviation


def fit_noise(settings: Kalman, series: list[Series], advance: Advance) -> Floats:
    """For each series, the variances of its readings, its level's steps and, with a trend, its slope's."""
    per_series = min(-(-max(len(each.values) for each in series) // _WINDOW_ROWS), _MOST_WINDOWS)
    size = max(_SIDE_BY_SIDE // per_series, 1)
    groups = [series[start : start + size] for start in range(0, len(series), size)]
    with one_torch_thread():
        fitted = [_fit_group(settings, group, lambda done: advance(done / len(groups))) for group in groups]
    return np.concatenate(fitted)


def robust_deviation(values: Floats) -> float:
    """The standard deviation of the Gaussian with the same median absolute deviation."""
    present = values[~np.isnan(values)]
    return float(1.4826 * np.median(np.abs(present - np.median(present)))) if len(present) else 0.0


def _fit_group(settings: Kalman, series: list[Series], advance: Advance) -> Floats:
    units = np.array(
        [max(robust_deviation(np.diff(each.values)) / 2**0.5, each.least_noise) for each in series]
    )
    windows = [_windows(each) / unit for each, unit in zip(series, units, strict=True)]
    owners = torch.from_numpy(np.repeat(np.arange(len(series)), [each.shape[1] for each in windows]))
    readings = torch.from_numpy(np.concatenate(windows, axis=1).clip(-1e6, 1e6)).float()
    least = torch.tensor(
        [(each.least_noise / unit) ** 2 for each, unit in zip(series, units, strict=True)]
    ).float()

    def variances(logs: Tensor) -> Tensor:
        found = [least + logs[0].exp()]
        for share, own in zip(_LEAST_SHARES, logs[1:], strict=False):
            found.append(share * sum(found) + own.exp())
        return torch.stack(found)

    # Rprop: each parameter has its own step, which grows while its gradient keeps its sign. So no series'
    # result depends on its company, and a variance that belongs near zero gets there quickly.
    logs = torch.tensor([[0.0], [-2.0], [-8.0]][: 2 + settings.trend]).repeat(1, len(series))
    steps, last = torch.full_like(logs, 0.5), torch.zeros_like(logs)
    for _ in range(_ITERATIONS):
        leaf = logs.clone().requires_grad_()
        (gradient,) = torch.autograd.grad(_loss(settings, variances(leaf)[:, owners], readings), leaf)
        if not gradient.isfinite().all():
            raise SpecError("the alternative gave a density that is not finite; give one with heavy tails")
        turn = gradient.sign() * last
        steps = torch.where(turn > 0, steps * 1.2, torch.where(turn < 0, steps / 2, steps)).clamp(max=1.0)
        last = gradient.sign() * (turn >= 0)
        logs = logs - last * steps
        advance(1 / _ITERATIONS)
    fitted: Floats = variances(logs).double().numpy().T * units[:, None] ** 2
    return fitted


def _windows(series: Series) -> Floats:
    """Rows by windows, spread over the series. Each starts near zero, and is NaN past a break."""
    edges = np.append(np.flatnonzero(series.breaks), len(series.values))
    starts = np.concatenate([np.arange(start, stop, _WINDOW_ROWS) for start, stop in pairwise(edges)])
    starts = starts[np.unique(np.linspace(0, len(starts) - 1, _MOST_WINDOWS).round().astype(int))]
    rows = starts + np.arange(_WINDOW_ROWS)[:, None]
    inside = rows < edges[np.searchsorted(edges, starts, side="right")]
    windows = np.where(inside, series.values[np.minimum(rows, len(series.values) - 1)], np.nan)
    first = np.where(np.cumsum(~np.isnan(windows), axis=0) <= 3, windows, np.nan)
    centred: Floats = windows - bn.nanmedian(first, axis=0)
    return centred


def _loss(settings: Kalman, variances: Tensor, readings: Tensor) -> Tensor:
    reading_noise, *process_noise = variances.unbind()
    size, zeros = len(process_noise), torch.zeros_like(reading_noise)
    start = 10 * variances.sum(0)
    mean, spare, rejections = [zeros] * size, [zeros] * size, zeros
    covariance = [[start if i == j else zeros for j in range(size)] for i in range(size)]
    fixed, alternative = filter_settings(settings), alternative_of(settings)
    present, losses = (~readings.isnan()).float(), []
    for reading, there in zip(readings.nan_to_num(), present, strict=True):
        *_, loss, rejections = step(
            fixed, alternative, mean, covariance, spare, rejections,
            process_noise, reading_noise, (1.0, 0.0), reading, there,
        )  # fmt: skip
        losses.append(loss)
    return (torch.stack(losses) * present * (present.cumsum(0) > _SETTLING_ROWS)).sum()
