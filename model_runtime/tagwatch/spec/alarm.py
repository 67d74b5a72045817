"""The `alarm` section of a Machine. Changing it never retrains."""

from pydantic import Field

from tagwatch.spec.base import Spec
from tagwatch.spec.durations import Duration


class Alarm(Spec):
    false_alarm_rate: float = Field(
        0.001, gt=0, le=0.5, description="The share of healthy running time that may be spent in alarm."
    )
    for_: Duration | None = Field(
        None,
        alias="for",
        description="How long the level must stay over the line before the alarm is raised; a bare number "
        "counts rows.",
    )
