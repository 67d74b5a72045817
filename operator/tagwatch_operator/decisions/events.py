"""The Events that a change of a Machine's status is worth. Only changes count, so nothing repeats."""

from collections.abc import Iterator
from typing import NamedTuple

from tagwatch_operator.records import Condition, MachineStatus


class Event(NamedTuple):
    type: str
    reason: str
    message: str


def events(before: MachineStatus, after: MachineStatus) -> Iterator[Event]:
    old, new = before.model, after.model
    if new and new.revision != before.revision:
        reason = "RolledBack" if old and new.number < old.number else "Promoted"
        yield Event(
            "Normal",
            reason,
            f"{new.revision} " + (f"replaces {old.revision}" if old else "is the first model"),
        )
    if after.alarm and not before.alarm:
        lead = f", led by {after.alarm.tag}" if after.alarm.tag else ""
        yield Event("Warning", "AlarmRaised", f"in alarm since {after.alarm.since:%Y-%m-%dT%H:%M:%SZ}{lead}")
    if before.alarm and not after.alarm and new:
        yield Event("Normal", "AlarmCleared", "the alarm has ended")
    trained, stalled = after.condition("Trained"), after.condition("Stalled")
    if trained and trained.status == "False" and _is_news(trained, before):
        expected = trained.reason in ("Learning", "Suspended")
        yield Event("Normal" if expected else "Warning", trained.reason, trained.message)
    elif stalled and _is_news(stalled, before):
        yield Event("Warning", stalled.reason, stalled.message)


def _is_news(condition: Condition, before: MachineStatus) -> bool:
    earlier = before.condition(condition.type)
    return earlier is None or earlier.message != condition.message
