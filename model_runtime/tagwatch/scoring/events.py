"""Each alarm as an event: when, how bad, and which tags are behind it."""

import math
from typing import Any

import numpy as np

from tagwatch.detectors import sensors
from tagwatch.frame import Floats, format_time
from tagwatch.scoring.model import Model
from tagwatch.scoring.outputs import Outputs
from tagwatch.scoring.tails import latest, stretches

_NAMED_TAGS = 5
_TELLING_ROWS, _PEAK_ROWS = 48, 12
_RISING = 0.5  # the level from which rows lead up to an alarm


def find_events(model: Model, outputs: Outputs, from_row: int = 0) -> list[dict[str, Any]]:
    """One event for each stretch of alarm from `from_row` on. `end` is the next row's time, or None."""
    events, spans = [], stretches(outputs["alarm"])
    for first, after in spans[spans[:, 1] > from_row].tolist():
        during = outputs.take(slice(first, after))
        peak = int(np.nan_to_num(during["alarm-level"], nan=-1).argmax())
        tags = (
            _rank_tags(model, outputs, first, first + peak, after)
            if outputs.targets
            else [_tokens(during, peak)]
        )
        events.append(
            {
                "start": format_time(during.time[0], outputs.timed),
                "end": format_time(outputs.time[after], outputs.timed) if after < len(outputs) else None,
                "peak": _number(during["alarm-level"][peak]),
                "peakTime": format_time(during.time[peak], outputs.timed),
                "tags": tags,
            }
        )
    return events


def _rank_tags(model: Model, outputs: Outputs, first: int, peak: int, after: int) -> list[dict[str, Any]]:
    """The tags with the most blame, each with its reading and expected value at its worst near the peak."""
    before = outputs["alarm-level"][max(first - _TELLING_ROWS, 0) : first]
    start = first - len(before) + 1 + latest(~(before > _RISING)).max(initial=-1)
    rows, to_peak = outputs.take(slice(start, after)), peak + 1 - start
    near_peak = slice(max(to_peak - _PEAK_ROWS, 0), to_peak)
    total = _shares(rows, near_peak) * model.detector.strangeness(rows.actual)
    limits = model.alarms.tensors["freeze_limits"]
    stood = sensors.longest_repeats(
        outputs.actual[max(first - sensors.LONGEST_FREEZE, 0) : after], after - first
    )
    frozen = stood >= limits
    # Until it was known to be frozen, such a sensor misled the tags that are expected from it.
    misleading = frozen & (np.ptp(rows.actual[near_peak][-2:], axis=0) == 0) & (total > total.sum() / 10)
    total = total + total.sum() * misleading
    ranked = np.argsort(-total, kind="stable")
    named = [
        column
        for place, column in enumerate(ranked)
        if frozen[column] or (place < _NAMED_TAGS and total[column] > 0)
    ]

    def entry(column: int) -> dict[str, Any]:
        tag = outputs.targets[column]
        errors = np.nan_to_num(np.abs(rows.actual[:, column] - rows["model-output"][:, column]), nan=-1)
        # A smoothed level peaks after a short spike is over. The tag may also have had no part in the peak.
        row = near_peak.start + errors[near_peak].argmax()
        if errors[row] < errors.max() / 4:
            row = errors.argmax()
        options = model.spec.tag_options.get(tag)
        return {
            "tag": tag,
            "share": float(total[column] / (total.sum() or 1.0)),
            "reading": _number(rows.actual[row, column]),
            "expected": _number(rows["model-output"][row, column]),
            "unit": options.unit if options else None,
            "frozen": bool(frozen[column]),
        }

    return [entry(column) for column in named]


def _shares(rows: Outputs, near_peak: slice) -> Floats:
    # Rows that only hysteresis keeps in the event say little about its cause.
    weights, blame = np.nan_to_num(rows["alarm-level"]) ** 2, np.nan_to_num(rows.blame)
    # In a long event, what came first and what made it worst would be lost in the whole.
    sums = [weights[part] @ blame[part] for part in (slice(None), slice(_TELLING_ROWS), near_peak)]
    shares: Floats = np.average([each / (each.sum() or 1.0) for each in sums], axis=0, weights=(2, 1, 1))
    return shares


def _tokens(during: Outputs, peak: int) -> dict[str, Any]:
    """For a text tag: the worst row, with whatever the detector says of its tokens."""
    said = {
        name: column[peak]
        for name, column in during.columns.items()
        if column.ndim == 1 and column.dtype == object
    }
    reading = during["model-input"][peak, 0]
    entry = {"tag": during.inputs[0], "share": 1.0, "reading": reading, "expected": None, "unit": None}
    return entry | {"frozen": False} | said


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
