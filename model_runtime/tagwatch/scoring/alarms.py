"""Turns a detector's scores into a rank, a level and an alarm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tagwatch.detectors import Detection, Tensors
from tagwatch.frame import Array, Flags, Frame
from tagwatch.spec import MachineSpec


@dataclass(frozen=True, slots=True)
class AlarmState:
    since: int | None = None  # when the open alarm began


class Alarms:
    warm_up = 0  # rows

    def __init__(self, spec: MachineSpec, tensors: Tensors, step: int) -> None:
        self.quantiles = tensors["quantiles"]
        self.line = max(
            self.quantiles[round((len(self.quantiles) - 1) * (1 - spec.alarm.false_alarm_rate))], 1e-12
        )

    def run(
        self, frame: Frame, breaks: Flags, detection: Detection, state: AlarmState | None
    ) -> tuple[dict[str, Array], AlarmState]:
        score = detection.score
        rank = np.where(
            np.isnan(score), np.nan, 100 * np.searchsorted(self.quantiles, score) / len(self.quantiles)
        )
        level = score / self.line
        alarm = (level > 1).astype(np.int8)
        since = (state and state.since) or int(frame.time[-1]) if len(frame) and alarm[-1] else None
        return {"percentile-rank": rank, "alarm-level": level, "alarm": alarm}, AlarmState(since)

    def describe(self) -> dict[str, Any]:
        """What `inspect` and the API say of the alarm setting."""
        return {"line": float(self.line)}
