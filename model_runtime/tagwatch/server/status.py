"""What live scoring last found for a machine."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Status:
    state: str = "warming up"
    message: str = ""
    time: int | None = None  # of the newest scored row
    alarm_level: float | None = None
    alarm_since: int | None = None
    top_tag: str | None = None
