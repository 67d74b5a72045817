"""One machine's training rows, and the folds that they are cut into."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagwatch.errors import NotEnoughData
from tagwatch.frame import SECOND, Flags, Frame, Integers, format_time
from tagwatch.scoring.runs import find_breaks
from tagwatch.spec import Machine, MachineSpec
from tagwatch.training.fitters import FitTask, Split, fitter_for
from tagwatch.training.screening import screen

HELD_ROWS = 6  # `rollingMin` marks the highest error that is held for this many rows
_GAP_STEPS = 10


@dataclass(frozen=True)
class History:
    machine: Machine
    frame: Frame  # running rows that hold at least one reading
    breaks: Flags
    step: int
    max_gap: int | None
    splits: list[Split]
    screened: dict[str, str]  # by tag: what was taken out of its readings

    @classmethod
    def of(cls, machine: Machine, frame: Frame, splits: list[Split] | None = None) -> "History":
        """Raises `NotEnoughData` before any time is spent on fitting."""
        spec = machine.spec
        step = usual_step(spec, frame)
        frame, screened = screen(frame, spec.detector.kind)
        # Events come when they come: a quiet hour in a log is not a gap.
        max_gap = spec.max_gap.ns if spec.max_gap else None if frame.text else _GAP_STEPS * step
        usable = frame.running & (bool(frame.text) | ~np.isnan(frame.values).all(axis=1))
        run_numbers = np.cumsum(find_breaks(frame, max_gap))[usable]
        kept = frame if usable.all() else frame.take(usable)
        _check_rows(spec, len(kept))
        breaks = find_breaks(kept, max_gap) | (np.diff(run_numbers, prepend=0) > 0)
        splits = splits or getattr(fitter_for(spec), "split", time_series_splits)(spec, len(kept))
        return cls(machine, kept, breaks, step, max_gap, splits, screened)

    def tasks(self) -> list[FitTask]:
        """A fit for each fold, then the final fit on every row."""
        selections = [split.train for split in self.splits] + [np.arange(len(self.frame))]
        return [self._task(rows) for rows in selections]

    def _task(self, rows: Integers) -> FitTask:
        breaks = self.breaks[rows] | (np.diff(rows, prepend=-2) > 1)
        spec = self.machine.spec
        return FitTask(spec, self.frame.take(as_slice(rows)), breaks, self.step, spec.training.seed)

    def describe(self) -> dict[str, Any]:
        frame = self.frame
        return {
            **self.period(np.arange(len(frame))),
            "timed": frame.timed,
            "stepNanoseconds": self.step,
            "maxGapNanoseconds": self.max_gap,
            "screened": self.screened,
            "folds": [
                {"train": self.period(split.train), "validate": self.period(split.validate)}
                for split in self.splits
            ],
        }

    def period(self, rows: Integers) -> dict[str, Any]:
        first, last = (format_time(self.frame.time[rows[end]], self.frame.timed) for end in (0, -1))
        return {"start": first, "end": last, "rows": len(rows)}


def time_series_splits(spec: MachineSpec, rows: int) -> list[Split]:
    """Each fold validates on one block of rows, and trains on all the rows before it."""
    folds = spec.detector.thresholds.folds
    size = rows // (folds + 1)
    starts = [rows - (folds - fold) * size for fold in range(folds)]
    return [Split(np.arange(start), np.arange(start, start + size)) for start in starts]


def usual_step(spec: MachineSpec, frame: Frame) -> int:
    if spec.resolution and not frame.text:  # events are never resampled
        return spec.resolution.ns
    steps = np.diff(frame.time)
    return int(np.median(steps[steps > 0])) if steps.any() else SECOND


def as_slice(rows: Integers) -> slice | Integers:
    """Consecutive rows as a slice, which selects without copying."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows


def fingerprint(frame: Frame) -> str:
    digest = hashlib.sha256()
    for array in (frame.time, frame.values, frame.running):
        digest.update(np.ascontiguousarray(array).data.cast("B") if array.size else b"")
    for column in frame.text.values():
        digest.update(repr(column.tolist()).encode())
    return digest.hexdigest()[:16]


def _check_rows(spec: MachineSpec, rows: int) -> None:
    if not rows:
        raise NotEnoughData(
            "there are no rows to train on; check that the source has readings in the training period "
            "(training.lookback counts back from now), and that runningWhen and training.exclude leave some"
        )
    folds, smoothing = spec.detector.thresholds.folds, spec.detector.smoothing
    fitter = fitter_for(spec)
    needs = [(HELD_ROWS, "", "")]
    if smoothing:
        needs.append((smoothing.window, f" and a smoothing window of {smoothing.window}", " or the window"))
    if hasattr(fitter, "rows_needed"):
        needs.append((fitter.rows_needed(spec), f" of the {spec.detector.kind} detector", ""))
    fold_rows, cause, remedy = max(needs)
    if rows < (folds + 1) * fold_rows:
        fewer = f", or lower detector.thresholds.folds{remedy}" if remedy or rows >= 2 * fold_rows else ""
        raise NotEnoughData(
            f"too few rows to train on: {rows:,}, where {folds} folds{cause} need "
            f"{(folds + 1) * fold_rows:,}; train on a longer period or at a finer resolution{fewer}"
        )
