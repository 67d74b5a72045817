"""Turns a detector's scores into a rank, a level and an alarm."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import bottleneck as bn
import numpy as np

from tagwatch.detectors import Detection, Tensors
from tagwatch.errors import SpecError
from tagwatch.frame import SECOND, Array, Flags, Floats, Frame, Integers
from tagwatch.scoring import calibration, regime
from tagwatch.scoring.tails import latest
from tagwatch.spec import Duration, MachineSpec

_LINGER_ROWS = 72  # the longest that an alarm stays open under the line, which bounds a restart's replay
_SETTLE_ROWS = 12  # for a detector's windows to refill after a gap, or to empty after a spell out of range
_LASTING_ROWS, _LASTING_TIME = 24, 3600 * SECOND
_LASTING_UNTIMED_ROWS, _LASTING_ERRATIC_ROWS = 60, 240
_RARE_ENOUGH = 0.02


class Latch(NamedTuple):
    """What is carried through an episode: alarms with no long quiet between them. Ages count scored rows."""

    over_since: int | None = None  # when the level went over the line, if it still is
    fired_age: int = _LINGER_ROWS  # since the level had last been over the line for long enough
    high_age: int = 0  # since the level was last high enough to keep an alarm open
    resumed_age: int = _LINGER_ROWS  # since a stop or a gap in this episode
    is_open: bool = False  # by hysteresis alone
    openings: int = 0
    open_rows: int = 0


@dataclass(frozen=True, slots=True)
class AlarmState:
    since: int | None = None  # when the open alarm began
    out_of_range: str | None = None  # a tag that is outside its trained range
    in_range_rows: int = _SETTLE_ROWS
    latch: Latch | None = None
    regime: Floats | None = field(default=None, compare=False)  # recent levels beyond the trained ranges


_QUIET = AlarmState()


class Alarms:
    def __init__(
        self,
        spec: MachineSpec,
        tensors: Tensors,
        step: int,
        settling_rows: int = 0,
        erratic: bool = False,
    ) -> None:
        self.spec, self.tensors, self.step = spec, tensors, step
        self.timed = bool(tensors["timed"][0])
        self._refill_rows = min(max(settling_rows, _SETTLE_ROWS), _LINGER_ROWS - 1)
        self.wait = _wait(spec.alarm.for_, step, self.timed)
        self.waiting_rows = waiting_rows = -(-self.wait // step)
        rate = spec.alarm.false_alarm_rate
        if spec.detector.sequence:
            self.line, self.release = calibration.line_for_events(tensors, rate), 1.0
            self.warm_up = waiting_rows
        else:
            shaped = spec.detector.kind == "standard"
            self.line = calibration.line_for_series(tensors, rate, waiting_rows, shaped)
            self.release, self.warm_up = calibration.RELEASE, waiting_rows + _LINGER_ROWS + self._refill_rows
        self._regime_rows = erratic * regime.window_rows(step, self.timed)
        self.warm_up += self._regime_rows
        # At a high rate, or on an erratic machine, false alarms would soon chain into an intermittent fault.
        lasting = max(_LASTING_ROWS, _LASTING_TIME / step) if self.timed else _LASTING_UNTIMED_ROWS
        lasting = max(lasting, erratic * _LASTING_ERRATIC_ROWS)
        self._lasting_rows = lasting if rate <= _RARE_ENOUGH and not spec.detector.sequence else math.inf
        self._explaining = spec.explaining_columns
        self._percent = 100 / int(tensors["below"][-1])

    def run(
        self, frame: Frame, breaks: Flags, detection: Detection, state: AlarmState | None
    ) -> tuple[dict[str, Array], AlarmState]:
        """A row with no score, such as a stopped one, neither raises an alarm nor ends one.

        A row out of range raises none either. It lets an open alarm linger, so that a cold night does not cut
        a real fault into daily events.
        """
        state, score = state or _QUIET, detection.score
        rank = self.tensors["below"][self.tensors["values"].searchsorted(score)] * self._percent
        if bn.anynan(score):
            rank[np.isnan(score)] = np.nan
        level, settled = self.line.level(score), None
        if self._regime_rows:
            firm = self.line.level(detection.firm.score) if detection.firm else np.full(len(score), np.nan)
            level, settled, past = regime.discount(level, firm, self._regime_rows, state.regime)
            state = replace(state, regime=past)
        columns: dict[str, Array] = {
            "percentile-rank": rank,
            "alarm-level": level,
            "alarm": np.zeros(len(score), np.int8),
        }
        outside = self._outside(frame) if self._explaining else None
        away = np.zeros(len(score), dtype=bool) if outside is None else np.asarray(outside.any(axis=1))
        out_of_range = away if settled is None else away | settled
        if self._explaining or self._regime_rows:
            columns["out-of-range"] = out_of_range.astype(np.int8)
        if not len(score) or (state == _QUIET and not out_of_range.any() and not bn.nanmax(level) > 1):
            return columns, state

        in_range_rows = np.arange(len(score)) - latest(away, -1 - state.in_range_rows)
        over = (level > 1) & (in_range_rows > _SETTLE_ROWS)
        alarm, latch = self._latch(frame.time, breaks, level, over, state.latch or Latch())
        columns["alarm"] = alarm.view(np.int8)

        calm = int(latest(~alarm)[-1])
        since = state.since if calm < 0 and state.since is not None else None
        if alarm[-1] and since is None:
            since = int(frame.time[calm + 1])
        tag = None
        if outside is not None and away[-1] and since is None:
            tag = self.spec.tags[self._explaining[outside[-1].argmax()]]
        elif settled is not None and settled[-1] and since is None:
            tag = self.spec.targets[int(bn.nanargmax(detection.blame[-1]))]
        return columns, AlarmState(since, tag, min(int(in_range_rows[-1]), _SETTLE_ROWS), latch, state.regime)

    def has_settled(self, alarm: Array, warm_up: int) -> bool:
        """Whether a replay that gave this `alarm` for its running rows began early enough to be exact."""
        quiet_rows = np.arange(len(alarm)) - latest(alarm > 0)
        return bool((quiet_rows[warm_up:] >= (1 if self.spec.detector.sequence else _LINGER_ROWS)).any())

    def in_range(self, frame: Frame) -> Flags:
        """The rows at which every tag that only explains the others is within its trained range."""
        return np.logical_not(self._outside(frame).any(axis=1))

    def _outside(self, frame: Frame) -> Flags:
        readings, (low, high) = frame.values[:, self._explaining], self.tensors["range"]
        outside: Flags = ((readings < low) | (readings > high)) & frame.running[:, None]
        return outside

    def _latch(
        self, time: Integers, breaks: Flags, level: Floats, over: Flags, before: Latch
    ) -> tuple[Flags, Latch | None]:
        """Whether an alarm is open at each row. Row -1 stands for everything before these rows."""
        scored = ~np.isnan(level)
        count = np.cumsum(scored)

        begins = over & (breaks | ~np.append(before.over_since is not None, over[:-1]))
        over_since = np.append(time, before.over_since or 0)[latest(begins)]
        fired = latest(over & (time - over_since >= self.wait))
        fired_age = count - np.append(count, -before.fired_age)[fired]

        in_episode = fired_age < _LINGER_ROWS
        quiet, resumed = latest(~in_episode), latest(breaks & in_episode)
        resumed_age = count - np.append(count - scored, -before.resumed_age)[resumed]
        resumed_age = np.where(resumed >= quiet, np.minimum(resumed_age, _LINGER_ROWS), _LINGER_ROWS)
        high_age = count - np.append(count, -before.high_age)[latest(level > self.release)]
        settling = (np.maximum(resumed_age, high_age) <= self._refill_rows) & (self.release < 1)
        ended = latest((level <= self.release) & ~settling, -2 if before.is_open else -1)
        is_open = (fired > ended) & in_episode

        # A fault that has lasted, gone and come back is intermittent: its dips no longer end the alarm.
        openings = _since(is_open & ~np.append(before.is_open, is_open[:-1]), quiet, before.openings)
        open_rows = _since(is_open & scored, quiet, before.open_rows)
        alarm = is_open | (in_episode & (openings > 1) & (open_rows >= self._lasting_rows))

        since = int(over_since[-1]) if over[-1] else None
        if not in_episode[-1]:
            return alarm, None if since is None else Latch(since)
        carried = fired_age, high_age, resumed_age, is_open, openings, open_rows
        return alarm, Latch(since, *(column[-1].item() for column in carried))


def _wait(duration: Duration | None, step: int, timed: bool) -> int:
    if duration is None or duration.counts_rows:
        return duration.ns // SECOND * step if duration else 0
    if duration.ns and not timed:
        raise SpecError(f"spec.alarm.for is {duration}, but these rows have no times; give a count of rows")
    return duration.ns


def _since(flags: Flags, restart: Integers, before: int) -> Integers:
    """How many flags are true since each row's `restart`, where -1 carries on from the count `before`."""
    counts = np.cumsum(flags)
    since: Integers = counts - np.append(counts, -before)[restart]
    return since
