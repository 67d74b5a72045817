"""What every fitted detector is: named arrays, and a way to run them over rows with NumPy alone."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tagwatch.frame import Array, Floats, Frame
from tagwatch.spec import MachineSpec

Tensors = Mapping[str, Array]


@dataclass(slots=True)
class Detection:
    """One row out for each row in. NaN (None in a text column) is what cannot be computed."""

    expected: Floats  # rows by targets, in the targets' own units
    score: Floats  # larger is worse
    blame: Floats  # rows by targets: how much each target adds to the score
    extras: dict[str, Array] = field(default_factory=dict)  # further outputs, by their public names
    # The score and the blame that no new load explains. Its score is NaN where no new load is in sight.
    firm: "Detection | None" = None


def join(parts: list[Detection]) -> Detection:
    """Of a detector with no extras."""
    columns = zip(*((part.expected, part.score, part.blame) for part in parts), strict=True)
    expected, score, blame = map(np.concatenate, columns)
    firm = [part.firm for part in parts if part.firm]
    return Detection(expected, score, blame, firm=join(firm) if firm else None)


class SmallestFault(NamedTuple):
    size: float  # the lasting distance from its expected value at which a tag alarms, in its own units
    dulled: bool  # by drift, steps or spikes in training


class Detector(ABC):
    # The rows of history after which a fresh start gives the same outputs as a long run.
    warm_up: int = 0
    # The rows after a stop or a gap in which a fault may not yet show, if that is more than a few.
    settling_rows: int = 0
    # A training row that scores above this is a fault by the detector's own account, however many there are.
    certain_score: float = math.inf
    # The further outputs that `run` gives, each with its null: NaN, or None for text.
    extras: Mapping[str, float | None] = {}
    # Whether the machine was given to bursts and changes of habit in training. Only then is there a `firm`.
    erratic: bool = False

    def __init__(self, spec: MachineSpec, tensors: Tensors) -> None:
        self.spec = spec
        self.tensors = tensors  # all that was learnt; saving these saves the detector
        columns = spec.target_columns
        # A slice, where one will do, spares a copy of every row.
        self.target_columns = slice(len(columns)) if columns == list(range(len(columns))) else columns

    @abstractmethod
    def run(self, frame: Frame, state: Any) -> tuple[Detection, Any]:
        """Score one or more running rows with no gap among them.

        `state` is None at a fresh start, or else what the call for the rows just before returned. It
        must not be changed in place. A row's outputs never depend on later rows.
        """

    def after_gap(self, state: Any) -> Any:
        """What is left of the state after a stop or a gap."""
        return None

    def strangeness(self, readings: Floats) -> Floats | float:
        """By how much each target's blame counts in an event with these readings of the targets."""
        return 1.0

    def smallest_faults(self, line: float) -> dict[str, SmallestFault]:
        """By target, for a line at this score. Empty if the detector cannot say."""
        return {}


def section(tensors: Tensors, prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}


def prefixed(prefix: str, tensors: Tensors) -> dict[str, Array]:
    return {prefix + name: array for name, array in tensors.items()}
