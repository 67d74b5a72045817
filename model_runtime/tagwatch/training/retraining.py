"""Which rows a scheduled retraining may learn from, so that it does not learn a fault as normal."""

import bottleneck as bn
import numpy as np

from tagwatch.errors import InAlarm, NotEnoughData
from tagwatch.frame import Flags, Frame, format_time
from tagwatch.scoring import tails
from tagwatch.scoring.calibration import RELEASE
from tagwatch.scoring.model import Model
from tagwatch.scoring.outputs import Outputs

_HELD_OUT_SHARE = 0.1
_FEWEST_HELD_OUT = 24
_ONSET_ROWS = 12  # a fault begins some rows before a smoothed score shows it


def healthy_rows(current: Model, frame: Frame) -> Frame:
    """The running rows, less the alarms that `current` finds. Raises `InAlarm` while one is open."""
    outputs, state = current.score(frame)
    # Text rows are events of their own: the last one's being odd says nothing of the rest.
    if outputs.targets and state.alarm and state.alarm.since is not None:
        since = format_time(state.alarm.since, frame.timed)
        raise InAlarm(
            f"retraining is held: the machine has been in alarm since {since}; mend the fault or, if this is "
            "the new normal, set training.notBefore to its start"
        )
    return frame.take(frame.running & ~_alarm_periods(outputs))


def divide(current: Model, frame: Frame) -> tuple[Frame, Frame]:
    """The healthy rows to train a candidate on, and the newest ones, which neither model will have seen."""
    healthy = healthy_rows(current, frame)
    unseen = len(healthy.between(current.trained_period[1] + 1, None))
    # Half of the new rows are left to learn from, or the candidate would only repeat the current model.
    held_out = min(max(int(_HELD_OUT_SHARE * len(healthy)), _FEWEST_HELD_OUT), unseen // 2)
    if held_out < _FEWEST_HELD_OUT:
        raise NotEnoughData(
            f"too few new rows: the machine has run for {unseen:,} healthy rows since the current model's "
            f"last, and a comparison needs {2 * _FEWEST_HELD_OUT}; wait for more, or retrain less often"
        )
    return healthy.take(slice(-held_out)), healthy.take(slice(-held_out, None))


def _alarm_periods(outputs: Outputs) -> Flags:
    """The rows in alarm, with the rise that led to each alarm."""
    alarm = outputs["alarm"] > 0
    if not outputs.targets or not alarm.any():
        return alarm
    rising = tails.episodes_with(alarm | (outputs["alarm-level"] > RELEASE), alarm)
    widened: Flags = bn.move_max(rising[::-1].astype(np.float32), min(_ONSET_ROWS, len(alarm)), 1)[::-1] > 0
    return widened
