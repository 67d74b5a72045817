"""What the alarm setting means for one model, in figures and in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tagwatch.frame import SECOND, format_time
from tagwatch.scoring import calibration
from tagwatch.scoring.alarms import Alarms
from tagwatch.scoring.model import Model
from tagwatch.scoring.summary import number

_YEAR = 365 * 86_400 * SECOND
_EPISODES_TO_TELL, _RECURRING = 3, 5
_NAMED = 5


def describe_alarm(model: Model) -> dict[str, Any]:
    """The alarm setting, with the size of fault that it takes in each tag."""
    described = describe_setting(model.alarms)
    faults = model.detector.smallest_faults(model.alarms.line.score)
    described["smallestFaults"] = {tag: fault.size for tag, fault in faults.items()}
    if model.detector.erratic:
        described["summary"].append(
            "The machine was erratic in training, so a new load may settle as out of range."
        )
    if dulled := [f"{tag} (±{number(fault.size)})" for tag, fault in faults.items() if fault.dulled]:
        described["summary"].append(
            f"These tags drifted, stepped or spiked in training, so only large faults in them alarm: "
            f"{_some(dulled)}. If that was a fault or a repair, train without it "
            "(training.exclude, training.notBefore)."
        )
    return described


def describe_setting(alarms: Alarms) -> dict[str, Any]:
    spec, timed = alarms.spec, alarms.timed
    rows, per_row = int(alarms.tensors["below"][-1]), spec.alarm.false_alarm_rate / alarms.line.alarm_rows
    faults = [
        {"start": format_time(first, timed), "end": format_time(last + alarms.step, timed)}
        for first, last in alarms.tensors["faults"].tolist()
    ]
    ranges = {
        spec.tags[column]: bounds
        for column, bounds in zip(spec.explaining_columns, alarms.tensors["range"].T.tolist(), strict=True)
        if np.isfinite(bounds).all()
    }
    return {
        "line": alarms.line.score,
        "falseAlarmRate": spec.alarm.false_alarm_rate,
        "falseAlarmsPerYear": per_row * _YEAR / alarms.step if timed else None,
        "healthyRows": rows,
        "enoughHistory": rows * per_row >= _EPISODES_TO_TELL,
        "suspectedFaults": faults,
        "trainedRanges": ranges,
        "summary": list(_sentences(alarms, per_row, rows, faults)),
    }


def _sentences(alarms: Alarms, per_row: float, rows: int, faults: list[dict[str, Any]]) -> Iterator[str]:
    rate = alarms.spec.alarm.false_alarm_rate
    about = "at most about" if alarms.waiting_rows else "about"  # a wait lowers the line only so far
    hours = f", {_roughly(rate * 365 * 24)} hours in all" if alarms.timed else ""
    yield f"A falseAlarmRate of {rate:g} means {about} {_how_often(alarms, per_row)}{hours}."
    if rows * per_row < _EPISODES_TO_TELL:
        yield (
            f"The history is too short to tell: checking that rate takes about "
            f"{_roughly(_EPISODES_TO_TELL / per_row)} healthy rows and there are {rows:,}, so the "
            "line is extrapolated."
        )
    if not alarms.spec.detector.sequence:
        bursts = calibration.past_alarms(alarms.tensors, alarms.line, alarms.waiting_rows)
        # The largest of such bursts were taken for faults.
        seen = bursts / len(alarms.tensors["series"]) + len(faults) / rows
        if bursts > 1 and bursts + len(faults) >= _RECURRING and seen > 4 * per_row:
            yield (
                "The training period has bursts that cross the line. If they are healthy, expect "
                f"{_how_often(alarms, seen)} or more, unless alarm.for outlasts them."
            )
    if periods := [f"{fault['start']} to {fault['end']}" for fault in faults]:
        yield f"These training periods look like faults, and do not count as healthy: {_some(periods)}."


def _how_often(alarms: Alarms, per_row: float) -> str:
    if alarms.timed:
        return f"{_roughly(per_row * _YEAR / alarms.step)} false alarms a year of running"
    return f"{_roughly(per_row * 1e6)} false alarms in a million rows"


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _roughly(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"
