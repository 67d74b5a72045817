"""One module for each detector, named after it, which learns that detector's tensors.

A fitter has `fit(tasks, advance) -> list[Tensors]`. It gets the folds and final fits of many machines
at once, and calls `advance` with each share of a task that it finishes. It may also have:

- `STACKS = True`, if it gains from company. Other fitters get one machine at a time.
- `split(spec, rows) -> list[Split]`, if it needs other folds than the time-series ones.
- `rows_needed(spec) -> int`, if it needs more than two rows to fit on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from tagwatch.frame import Flags, Floats, Frame, Integers
from tagwatch.spec import MachineSpec

Advance = Callable[[float], None]


@dataclass(frozen=True)
class Split:
    train: Integers  # ascending row numbers
    validate: Integers


@dataclass(frozen=True)
class FitTask:
    """One fit, on running rows alone."""

    spec: MachineSpec
    frame: Frame
    breaks: Flags  # True at each row that does not carry on from the one before
    step: int  # the usual time between rows, in nanoseconds
    seed: int

    @property
    def inputs(self) -> Floats:
        return self.frame.values[:, : len(self.spec.tags)]


def fitter_for(spec: MachineSpec) -> ModuleType:
    return import_module(f"{__name__}.{spec.detector.kind}")
