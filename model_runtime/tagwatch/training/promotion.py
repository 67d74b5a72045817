"""Whether a scheduled candidate may replace the current model.

Lower error alone would favour whichever model has absorbed a fault. So a candidate must also find
injected faults as well as its elders, and must still expect what the last accepted model expects.
"""

from dataclasses import dataclass, replace
from typing import Any

import bottleneck as bn
import numpy as np

from tagwatch.frame import Floats, Frame
from tagwatch.scoring.model import Model
from tagwatch.scoring.outputs import Outputs
from tagwatch.spec.alarm import Alarm

_MOST_ERROR = 1.25  # times the current model's; two fits of one network differ by about this much
_MOST_EXTRA_ALARM = 0.05  # of the held-out rows
# Times the smallest step that the older model finds. The other detectors' lines come from fits on a part
# of the rows, and differ more between two healthy periods than the default detector's do.
_MOST_DULLNESS, _MOST_DULLNESS_OF_OTHERS = 1.5, 2.5
_MOST_CREEP = 0.5  # of the smallest step that the accepted model finds
_PROBED_TAGS = 8
_PROBED_RATE = 0.01
_PROBE_ROWS, _PROBES = 16, 5
_FEWEST_ROWS = 24


@dataclass(frozen=True)
class Comparison:
    """The candidate beside an older model, at the tag where it does worst."""

    dullness: float
    dull_tag: str
    creep: float
    crept_tag: str


def judge(candidate: Model, current: Model, accepted: Model, frame: Frame, held_out: Frame) -> dict[str, Any]:
    """`frame` is the whole training window, and `held_out` its newest rows, which no model has seen."""
    current = current.with_settings(candidate.machine)
    new, old = (_score(model, frame, held_out) for model in (candidate, current))
    alarms = float(new["alarm"].mean()), float(old["alarm"].mean())
    error = _error_ratio(new, old, current)
    beside_current = _compare(candidate, current, frame, held_out)
    beside_accepted = beside_current
    if accepted.revision != current.revision:
        beside_accepted = _compare(candidate, accepted, frame, held_out) or beside_current
    compared = [comparison for comparison in (beside_current, beside_accepted) if comparison]
    dullest = max(compared, key=lambda comparison: comparison.dullness, default=None)

    most_dullness = _MOST_DULLNESS if candidate.spec.detector.kind == "standard" else _MOST_DULLNESS_OF_OTHERS

    reason, message = "Passed", "the candidate passed its comparison with the current model"
    if beside_accepted and beside_accepted.creep > _MOST_CREEP:
        reason = "Crept"
        message = (
            f"the candidate's normal for {beside_accepted.crept_tag[:80]!r} has moved "
            f"{beside_accepted.creep:.0%} of the way to an alarm; look for wear or, if this is the new "
            "normal, set training.notBefore"
        )
    elif dullest and dullest.dullness > most_dullness:
        reason = "LessSensitive"
        message = (
            f"the candidate needs a fault {dullest.dullness:.1f} times as large in {dullest.dull_tag[:80]!r} "
            "to alarm; look for a fault in its training rows, and add it to training.exclude"
        )
    elif error is not None and error > _MOST_ERROR:
        reason = "HigherError"
        message = f"the candidate's error on the newest rows is {error:.2f} times the current model's"
    elif alarms[0] > alarms[1] + _MOST_EXTRA_ALARM + 2 * candidate.spec.alarm.false_alarm_rate:
        reason, message = "MoreAlarms", f"the candidate is in alarm on {alarms[0]:.0%} of the newest rows"
    figures = {
        "errorRatio": error,
        "alarmShare": alarms[0],
        "faultSizeRatio": dullest.dullness if dullest else None,
        "creep": beside_accepted.creep if beside_accepted else None,
    }
    verdict = {
        "promote": reason == "Passed",
        "reason": reason,
        "message": message,
        "heldOutRows": len(held_out),
    }
    return verdict | {name: round(figure, 3) for name, figure in figures.items() if figure is not None}


def _score(model: Model, frame: Frame, rows: Frame) -> Outputs:
    """The outputs for `rows`, warmed up on the rows of `frame` before them."""
    before = frame.between(None, int(rows.time[0]))
    _, state = model.score(before.take(slice(max(len(before) - model.warm_up, 0), None)))
    return model.score(rows, state)[0]


def _error_ratio(new: Outputs, old: Outputs, current: Model) -> float | None:
    if not new.targets:
        return None
    errors = (
        np.array([outputs["tag-anomaly-unscaled"] for outputs in (new, old)])
        / current.tensors["outputs/range"]
    )
    both = ~np.isnan(errors).any(axis=0)
    return float((errors[0][both].mean() + 1e-9) / (errors[1][both].mean() + 1e-9)) if both.any() else None


def _compare(candidate: Model, older: Model, frame: Frame, held_out: Frame) -> Comparison | None:
    """None where nothing can be said: for text, or when the weather has left what the older model knows."""
    if not older.spec.targets:
        return None
    rows = frame.take(frame.running & (frame.time <= held_out.time[-1]))
    rows = rows.take(older.alarms.in_range(rows) & candidate.alarms.in_range(rows))
    rows = rows.take(slice(-max(len(held_out), 2 * older.detector.warm_up + _PROBE_ROWS), None))
    if len(rows) < _FEWEST_ROWS:
        return None
    candidate, older = _for_probing(candidate), _for_probing(older)
    new, old = candidate.score(rows)[0], older.score(rows)[0]
    shift = np.abs(bn.nanmean(new["model-output"] - old["model-output"], axis=0))
    noise = bn.nanstd(old.actual - old["model-output"], axis=0)
    known = np.flatnonzero(~np.isnan(shift + noise))
    if not len(known):
        return None
    # A fault that the candidate has learnt shows as a shifted expectation, so those tags are probed.
    probed = known[np.argsort(-shift[known] / (noise[known] + 1e-300))[:_PROBED_TAGS]]
    span = older.tensors["outputs/range"]
    new_steps = np.array([_smallest_step(candidate, rows, new, target, span[target]) for target in probed])
    old_steps = np.array([_smallest_step(older, rows, old, target, span[target]) for target in probed])
    dullness, creep = new_steps / old_steps, shift[probed] / old_steps
    dull_tag, crept_tag = (old.targets[probed[measure.argmax()]] for measure in (dullness, creep))
    return Comparison(float(dullness.max()), dull_tag, float(creep.max()), crept_tag)


def _for_probing(model: Model) -> Model:
    """A line for a rare rate rests on a few rows, and differs between two healthy fits by chance alone."""
    spec = model.spec.model_copy(update={"alarm": Alarm.model_validate({"falseAlarmRate": _PROBED_RATE})})
    return model.with_settings(model.machine.model_copy(update={"spec": spec}))


def _smallest_step(model: Model, rows: Frame, outputs: Outputs, target: int, span: float) -> float:
    """The smallest shift of one target from its expected value that crosses the line at most places tried."""
    column = rows.tags.index(outputs.targets[target])
    bias = bn.nanmean(outputs.actual[:, target] - outputs["model-output"][:, target])
    places = np.linspace(0, len(rows) - _PROBE_ROWS, _PROBES + 1).astype(int)[1:]
    states = [
        model.score(rows.take(slice(max(place - model.detector.warm_up, 0), place)))[1] for place in places
    ]

    def level(step: float, place: int, state: Any) -> float:
        probe = rows.take(slice(place, place + _PROBE_ROWS))
        values: Floats = probe.values.copy()
        values[:, column] += step - bias
        levels = model.score(replace(probe, values=values), state)[0]["alarm-level"]
        return float(np.sort(np.nan_to_num(levels))[-_PROBE_ROWS // 4])

    low, high = span * 1e-4, span * 100
    for _ in range(9):
        middle = float(np.sqrt(low * high))
        found = np.median([level(middle, *probe) for probe in zip(places, states, strict=True)]) > 1
        low, high = (low, middle) if found else (middle, high)
    return high
