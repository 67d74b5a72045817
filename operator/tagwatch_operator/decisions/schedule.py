"""When training is next due: by the schedule, or after a failure."""

from datetime import datetime, timedelta

from cronsim import CronSim

from tagwatch_operator.records import Revision
from tagwatch_operator.resources import digest

_FIRST_RETRY = timedelta(seconds=15)
_LONGEST_RETRY = timedelta(hours=6)
_LONGEST_LEARNING = timedelta(days=1)  # so that "3d of 14d" moves on daily
_LONGEST_SPREAD = timedelta(hours=1)
_WAVES = 12  # few enough that machines still share Jobs


def next_scheduled(schedule: str, machine: str, after: datetime) -> datetime:
    """The schedule's next time, delayed by this machine's own share of up to an hour."""
    times = CronSim(schedule, after)
    first, second = next(times), next(times)
    spread = min((second - first) / 4, _LONGEST_SPREAD)
    wave = int(digest(machine), 16) % _WAVES
    return (first + spread * wave / _WAVES).replace(microsecond=0)


def next_attempt(failed: Revision) -> datetime:
    backoff = min(_FIRST_RETRY * 2 ** min(failed.spec.attempt - 1, 16), _LONGEST_RETRY)
    learning = min(timedelta(seconds=failed.status.wait_seconds or 0), _LONGEST_LEARNING)
    finished = failed.status.finished_at or failed.spec.requested_at
    return finished + max(backoff, learning)
