"""One machine under live scoring: its place in the source, its scoring state and what they say of it."""

from dataclasses import replace

import numpy as np

from tagwatch import data
from tagwatch.data.binning import Read
from tagwatch.data.feed import Feed
from tagwatch.data.source import Query
from tagwatch.errors import TagwatchError
from tagwatch.frame import SECOND, Floats
from tagwatch.scoring.model import Model, State
from tagwatch.scoring.outputs import Outputs
from tagwatch.server import history, status
from tagwatch.server.fleet import Served
from tagwatch.server.status import Status

_MINUTE = 60 * SECOND
_QUIET_LOG = 86_400 * SECOND  # events have no rhythm, so only this long a silence counts as stale


class Follower:
    """Used by one thread at a time."""

    def __init__(self, served: Served, model: Model, source: data.Source) -> None:
        self.served, self.model, self.source = served, model, source
        self.interval = self.shortest_interval = min(max(model.step, SECOND), _MINUTE)  # between polls
        self._lateness = min(model.step, _MINUTE) if source.lateness is None else source.lateness
        self._patience = history.longest_range(model) // 2
        self._feed: Feed | None = None
        self._polled = 0
        self._state = State()
        self._blame: Floats | None = None  # summed over the open alarm
        self._status = Status()

    def adopt(self, served: Served) -> bool:
        """Go on with a machine that was put again, if nothing that its state rests on has changed."""
        model = served.model
        if model is None or served.source is not self.source:
            return False
        if (model.revision, model.created, model.spec.alarm) != (
            self.model.revision,
            self.model.created,
            self.model.spec.alarm,
        ):
            return False
        self.served, self.model = served, model
        return True

    def is_behind(self, now: int) -> bool:
        """At the start, and after an outage too long to read in one poll."""
        return self._feed is None or now - self._polled > self._patience

    def catch_up(self, now: int) -> None:
        model, source = self.model, self.source
        end = now - self._lateness
        frame = history.with_past(model, source, end, end)
        if not len(frame):  # perhaps an old export, whose last rows are all that there is to show
            last = min(end, model.trained_period[1] + self._patience)
            frame = history.with_past(model, source, last, last)
        start = end - self._patience
        if len(frame) and frame.time[-1] >= start:
            # The newest row is left to the feed, which knows whether the source has all of it.
            start = int(frame.time[-1])
            frame = frame.between(None, start)
        outputs, state = model.score(frame)
        self._feed = Feed(source, start, self._lateness, self._patience)
        self._blame, self._state, self._polled = None, state, now
        self._status = Status(fresh_until=0)
        self._note(outputs)

    def query(self, now: int) -> Query | None:
        query = self._feed.query(self.model.machine, now) if self._feed else None
        if query is None:
            self.served.status = self._status
        return query

    def advance(self, query: Query, read: Read) -> Outputs | None:
        assert self._feed and query.end
        feed, self._feed = (
            self._feed,
            None,
        )  # should scoring fail, the feed is ahead of the state: start again
        try:
            frame = feed.advance(self.model.machine, query, read)
        except TagwatchError:
            self._feed = feed
            raise
        outputs = None
        if len(frame):
            outputs, self._state = self.model.score(frame, self._state)
            self._note(outputs)
        self._feed, self._polled = feed, query.end
        self.served.status = self._status
        return outputs

    def fail(self, message: str) -> None:
        self.served.status = replace(self.served.status, state=status.SOURCE_ERROR, message=message)

    def _note(self, outputs: Outputs) -> None:
        if not len(outputs):
            return
        model, alarm = self.model, self._state.alarm
        since = alarm.since if alarm else None
        blame = outputs.blame[-1]
        if since is None:
            self._blame = None
        else:
            own = np.nansum(outputs.blame[np.searchsorted(outputs.time, since) :], axis=0)
            blame = self._blame = (
                own if self._blame is None or since >= outputs.time[0] else self._blame + own
            )
        level, total = (float(outputs[name][-1]) for name in ("alarm-level", "total-anomaly-confidence"))
        missing: tuple[str, ...] = ()
        if outputs.targets:
            readings = zip(
                outputs.inputs + outputs.targets,
                (*outputs["model-input"][-1].tolist(), *outputs.actual[-1].tolist()),
                strict=True,
            )
            missing = tuple(dict.fromkeys(tag for tag, reading in readings if reading != reading))
        message = (
            f"no readings from {', '.join(missing[:5])}{', ...' * (len(missing) > 5)}" if missing else ""
        )
        if not outputs.running[-1]:
            state = status.STOPPED
        elif since is not None:
            state = status.ALARM
        elif alarm and alarm.out_of_range:
            state, message = (
                status.OUT_OF_RANGE,
                f"{alarm.out_of_range} is outside the range that it was trained on, so faults may be missed",
            )
        elif outputs.targets and set(missing) >= set(outputs.targets):
            state = status.STALE
        else:
            state = status.WARMING_UP if level != level else status.NORMAL
        newest = int(outputs.time[-1])
        self._status = Status(
            state=state,
            message=message,
            time=newest,
            alarm_level=level if level == level else None,
            alarm_since=since,
            top_tag=outputs.targets[int(np.nanargmax(blame))] if (blame > 0).any() else None,
            total_confidence=total if total == total else None,
            targets=outputs.targets,
            confidence=outputs["anomaly-confidence"][-1].copy() if outputs.targets else None,
            missing_tags=missing,
            fresh_until=newest
            + (model.max_gap or _QUIET_LOG)
            + model.step
            + self._lateness
            + 2 * self.interval,
        )
