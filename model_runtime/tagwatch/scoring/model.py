"""A trained model: a detector with its thresholds and alarms, and the report of its training."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import orjson

from tagwatch import detectors
from tagwatch.detectors.contract import Tensors, section
from tagwatch.errors import DataError
from tagwatch.frame import SECOND, Array, Flags, Frame
from tagwatch.scoring import residuals, smoothing
from tagwatch.scoring.alarms import Alarms, AlarmState
from tagwatch.scoring.outputs import Outputs
from tagwatch.scoring.runs import detect, find_breaks
from tagwatch.spec import Duration, Machine, nanoseconds

_ROWS_TO_TELL_STEP = 12


@dataclass(frozen=True, slots=True)
class State:
    """What scoring carries from one piece of a history to the next."""

    last_time: int | None = None  # None when the machine was stopped at the last row
    detector: Any = None
    smoothing: Any = None
    alarm: AlarmState | None = None


class Model:
    def __init__(self, machine: Machine, revision: str, tensors: Tensors, report: dict[str, Any]) -> None:
        self.machine = machine  # as it was trained, but for `with_settings`
        self.spec = machine.spec
        self.revision = revision
        self.tensors = tensors
        self.created: str = report["created"]
        self.folder: str | None = report.get("folder")  # where its files lay, for serving without a cluster
        self.timed: bool = report["data"]["timed"]
        self.step: int = report["data"]["stepNanoseconds"]  # the usual time between rows
        self.max_gap: int | None = report["data"]["maxGapNanoseconds"]
        self.detector = detectors.restore(self.spec, section(tensors, "detector/"))
        self.alarms = Alarms(
            self.spec,
            section(tensors, "alarms/"),
            self.step,
            self.detector.settling_rows,
            self.detector.erratic,
        )
        # Whether a few rows take so little time that handing them to a thread would cost more.
        self.quick = not self.spec.detector.lstm and sum(array.nbytes for array in tensors.values()) < 2**20
        self._inputs, self._targets = tuple(self.spec.tags), self.spec.targets
        # As JSON the report takes a tenth of the memory, and a server holds thousands. The copy sheds
        # the spare capacity of orjson's buffer.
        self._report = bytearray(orjson.dumps(report, option=orjson.OPT_SERIALIZE_NUMPY))

    @property
    def report(self) -> dict[str, Any]:
        """`created`, `data`, `thresholds`, `scores` and `quality`; and `verdict` after a comparison."""
        report: dict[str, Any] = orjson.loads(self._report)
        return report

    @property
    def trained_period(self) -> tuple[int, int]:
        """The times of the first and the last training row."""
        period = self.report["data"]
        start, end = (
            nanoseconds(datetime.fromisoformat(period[edge])) if self.timed else int(period[edge]) * SECOND
            for edge in ("start", "end")
        )
        return start, end

    @property
    def warm_up(self) -> int:
        """The rows of history after which a fresh start gives the same outputs as a long run."""
        settings = self.spec.detector.smoothing
        return self.detector.warm_up + max(
            smoothing.warm_up(settings) if settings else 0, self.alarms.warm_up
        )

    def with_settings(self, current: Machine) -> "Model":
        """This model under the settings of `current` that need no retraining, such as labels and `alarm`."""
        options = dict(self.spec.tag_options)
        for tag, own in current.spec.tag_options.items():
            options[tag] = options.get(tag, type(own)()).model_copy(update={"unit": own.unit})
        source = self.spec.source.model_copy(update={"faults": current.spec.source.faults})
        spec = self.spec.model_copy(
            update={"alarm": current.spec.alarm, "tag_options": options, "source": source}
        )
        machine = self.machine.model_copy(update={"spec": spec, "labels": current.labels})
        return Model(machine, self.revision, self.tensors, self.report)

    def score(self, frame: Frame, state: State | None = None) -> tuple[Outputs, State]:
        """Every output for every row. In pieces, with the state passed on, they are the same as at once."""
        state = state or State()
        breaks = find_breaks(frame, self.max_gap, state.last_time)
        detection, detector_state = detect(self.detector, frame, breaks, state.detector)
        actual = frame.values[:, self.detector.target_columns]
        smoothing_state = state.smoothing
        if self._targets:
            errors = residuals.errors(actual, detection.expected, self.tensors["outputs/range"])
            columns = {
                "model-input": frame.values[:, : len(self._inputs)],
                "model-output": detection.expected,
            }
            columns |= errors
            if self.spec.detector.smoothing:
                smoothed, smoothing_state = self._smooth(errors, frame.running, breaks, state.smoothing)
                columns |= smoothed
            columns["anomaly-confidence"] = (
                errors["tag-anomaly-unscaled"] / self.tensors["outputs/thresholds"]
            )
            total = errors["total-anomaly-scaled"]
        else:
            columns = {"model-input": frame.text[self._inputs[0]][:, None]}
            total = detection.score
        columns["total-anomaly-confidence"] = total / self.tensors["outputs/aggregate_threshold"]
        columns["anomaly-score"] = detection.score
        alarm_columns, alarm_state = self.alarms.run(frame, breaks, detection, state.alarm)
        columns |= alarm_columns | detection.extras
        blame = detection.blame
        if detection.firm:
            # The tags of a load that has settled are no longer to blame for being where they are.
            settled = (columns["out-of-range"] > 0) & ~np.isnan(detection.firm.score)
            blame = np.where(settled[:, None], detection.firm.blame, blame)
        outputs = Outputs(
            frame.time,
            frame.timed,
            frame.running,
            self._inputs,
            self._targets,
            columns,
            actual,
            blame,
        )
        if not len(frame):
            return outputs, state
        last_time = int(frame.time[-1]) if frame.running[-1] else None
        return outputs, State(last_time, detector_state, smoothing_state, alarm_state)

    def score_given(self, frame: Frame) -> Outputs:
        """Rows that a caller brings, which need not be as far apart as the source's are."""
        counts_rows = self.spec.detector.kind in ("lstm", "kalman")
        if counts_rows and self.timed and frame.timed and len(frame) >= _ROWS_TO_TELL_STEP:
            steps = np.diff(frame.time)
            if steps.min() >= 2 * self.step or 2 * steps.max() <= self.step:
                raise DataError(
                    f"these rows are {Duration(int(np.median(steps)))} apart, but the model learnt from rows "
                    f"{Duration(self.step)} apart; resample them, or train on rows like these"
                )
        return self.score(frame)[0]

    def _smooth(
        self, errors: dict[str, Array], running: Flags, breaks: Flags, state: Any
    ) -> tuple[dict[str, Array], Any]:
        assert self.spec.detector.smoothing
        names = ("tag-anomaly-unscaled", "total-anomaly-scaled", "total-anomaly-unscaled")
        joined = np.column_stack([errors[name] for name in names])
        smoothed, state = smoothing.smooth(self.spec.detector.smoothing, joined, running, breaks, state)
        return {
            "smooth-tag-anomaly-scaled": smoothed[:, :-2] / self.tensors["outputs/range"],
            "smooth-total-anomaly-scaled": smoothed[:, -2],
            "smooth-tag-anomaly-unscaled": smoothed[:, :-2],
            "smooth-total-anomaly-unscaled": smoothed[:, -1],
        }, state
