"""What live scoring last found for a machine."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tagwatch.errors import Learning
from tagwatch.frame import Floats, format_time

if TYPE_CHECKING:
    from tagwatch.server.fleet import Served

NORMAL = "normal"
ALARM = "alarm"
OUT_OF_RANGE = "out of range"
STOPPED = "stopped"
LEARNING = "learning"
WARMING_UP = "warming up"
STALE = "stale"
SOURCE_ERROR = "source error"


@dataclass(frozen=True, slots=True)
class Status:
    state: str = WARMING_UP
    message: str = ""
    time: int | None = None  # of the newest scored row
    alarm_level: float | None = None
    alarm_since: int | None = None  # an open alarm outlasts a stop, stale data and a source error
    top_tag: str | None = None  # what adds most to the open alarm, or else to the newest row's score
    total_confidence: float | None = None
    targets: tuple[str, ...] = ()
    confidence: Floats | None = None  # by target
    missing_tags: tuple[str, ...] = ()
    fresh_until: int | None = None


def current(served: "Served", now: int) -> Status:
    """The status as it stands now. Staleness is judged here, so that it shows even when polling hangs."""
    status = served.status
    if served.model is None:
        waiting = served.problem is None or isinstance(served.problem, Learning)
        return Status(LEARNING if waiting else STALE, str(served.problem or "it has no model yet"))
    if served.source is None or not served.model.timed:
        reason = "it has no source" if served.source is None else "its readings have no times"
        return Status(STALE, f"{reason}, so only posted rows are scored")
    if status.state != SOURCE_ERROR and status.fresh_until is not None and now > status.fresh_until:
        newest = (
            "there are no recent rows"
            if status.time is None
            else f"the newest row is from {format_time(status.time)}"
        )
        return replace(status, state=STALE, message=newest)
    return status
