"""Takes out of the training rows the readings that would teach a model something false."""

from dataclasses import replace

import bottleneck as bn
import numpy as np

from tagwatch.frame import Flags, Floats, Frame

_FEWEST_READINGS = 64
_AMPLE_READINGS = 1000
_WILD_RANGES = 20  # beyond the range that holds 98% of a tag's readings
_ISOLATED_SPIKES, _ISOLATED_READINGS = 2, 6


def screen(frame: Frame, detector: str) -> tuple[Frame, dict[str, str]]:
    """The frame with those readings missing, and for each tag that lost some, why."""
    if frame.text or not frame.running.any():
        return frame, {}
    running = frame.values if frame.running.all() else frame.values[frame.running]
    scarce = _scarce(running)
    wild = np.zeros((1, len(scarce)), dtype=bool)
    if detector != "kalman":  # which is robust by itself
        wild = _wild(frame.values, running) & frame.running[:, None]
    if detector == "standard":
        wild &= _isolated(wild)
    if not (scarce.any() or wild.any()):
        return frame, {}
    counts = wild.sum(axis=0)
    notes = {
        frame.tags[column]: f"{counts[column]:,} wild readings left out" for column in np.flatnonzero(counts)
    }
    notes |= {frame.tags[column]: "left out: too few readings" for column in np.flatnonzero(scarce)}
    return replace(frame, values=np.where(wild | scarce, np.nan, frame.values)), notes


def _scarce(values: Floats) -> Flags:
    """A sensor that was fitted last week has not shown its usual range, and would alarm on it."""
    if not bn.anynan(values):
        return np.zeros(values.shape[1], dtype=bool)
    present, rows = ~np.isnan(values), len(values)
    counts = present.sum(axis=0)
    span = rows - present[::-1].argmax(axis=0) - present.argmax(axis=0)
    few = (counts < min(_FEWEST_READINGS, rows / 4)) | ((span < rows / 10) & (counts < _AMPLE_READINGS))
    scarce: Flags = few & (counts > 0)
    return scarce


def _isolated(wild: Flags) -> Flags:
    """By tag. The default detector learns from spikes that recur, and finds longer faults itself."""
    spikes = wild[0] + (wild[1:] & ~wild[:-1]).sum(axis=0)
    isolated: Flags = (spikes <= _ISOLATED_SPIKES) & (wild.sum(axis=0) <= _ISOLATED_READINGS)
    return isolated


def _wild(values: Floats, running: Floats) -> Flags:
    """One -99999 from a logger would shrink all real movement to nothing in the scale."""
    ordered = np.sort(running[:: max(len(running) // 2000, 1)], axis=0)
    counts, columns = (~np.isnan(ordered)).sum(axis=0), np.arange(values.shape[1])
    tail = np.minimum(counts // 100 + 1, counts // 4)
    low, high = ordered[tail, columns], ordered[counts - 1 - tail, columns]
    margin = np.where(high > low, _WILD_RANGES * (high - low), np.inf)
    wild: Flags = (values < low - margin) | (values > high + margin)
    return wild
