"""Cuts rows into unbroken runs, so that no window reaches across a stop or a gap."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tagwatch.detectors import Detection, Detector
from tagwatch.frame import Array, Flags, Frame


def find_breaks(frame: Frame, max_gap: int | None, last_time: int | None = None) -> Flags:
    """True at each row that does not carry on from the one before.

    `last_time` is the time of the row before the frame, if there was one and the machine ran then.
    """
    breaks = np.empty(len(frame), dtype=bool)
    if len(frame):
        breaks[0] = last_time is None or (max_gap is not None and frame.time[0] - last_time > max_gap)
    if len(frame) > 1:
        breaks[1:] = ~frame.running[:-1]
        if max_gap is not None:
            breaks[1:] |= frame.time[1:] - frame.time[:-1] > max_gap
    return breaks


def runs(running: Flags, breaks: Flags) -> Iterator[slice]:
    """Each stretch of running rows with no break inside it."""
    if len(running) == 1 or (running.all() and not breaks[1:].any()):
        yield from [slice(0, len(running))] if running.any() else []
        return
    edges = np.flatnonzero(breaks[1:] | (running[1:] != running[:-1])) + 1
    for start, stop in zip([0, *edges.tolist()], [*edges.tolist(), len(running)], strict=True):
        if running[start]:
            yield slice(start, stop)


def detect(detector: Detector, frame: Frame, breaks: Flags, state: Any = None) -> tuple[Detection, Any]:
    """Run a detector over any rows. Stopped rows get no outputs."""
    whole = None
    for run in runs(frame.running, breaks):
        if breaks[run.start] and state is not None:
            state = detector.after_gap(state)
        if run.stop - run.start == len(frame):
            return detector.run(frame, state)
        part, state = detector.run(frame.take(run), state)
        whole = whole or blank(len(frame), len(detector.spec.targets))
        place(whole, run, part)
    if whole is None:
        whole = blank(len(frame), len(detector.spec.targets))
        whole.extras = {name: np.full(len(frame), null) for name, null in detector.extras.items()}
    return whole, state


def blank(rows: int, targets: int) -> Detection:
    return Detection(
        np.full((rows, targets), np.nan), np.full(rows, np.nan), np.full((rows, targets), np.nan)
    )


def place(
    whole: Detection, rows: slice | Array, part: Detection, picked: slice | Array = slice(None)
) -> None:
    """Copy the `picked` rows of `part` into `rows` of `whole`."""
    whole.expected[rows] = part.expected[picked]
    whole.score[rows] = part.score[picked]
    whole.blame[rows] = part.blame[picked]
    if part.firm:
        whole.firm = whole.firm or blank(*whole.blame.shape)
        place(whole.firm, rows, part.firm, picked)
    for name, column in part.extras.items():
        if name not in whole.extras:
            missing = None if column.dtype == object else np.nan
            whole.extras[name] = np.full((len(whole.score), *column.shape[1:]), missing)
        whole.extras[name][rows] = column[picked]
