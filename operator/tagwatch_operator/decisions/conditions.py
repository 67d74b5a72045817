"""Conditions, as kstatus, Flux and Argo CD read them."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from tagwatch_operator.records import Condition, Observed, Problem, shorten

Status = TypeVar("Status", bound=Observed)


@dataclass(frozen=True)
class Summary:
    ready: bool
    reason: str
    message: str
    stalled: bool = False  # nothing will change until someone acts
    working: Problem | None = None  # what is under way

    @classmethod
    def waiting(cls, problem: Problem) -> "Summary":
        return cls(False, problem.reason, problem.message, working=problem)

    @classmethod
    def stuck(cls, problem: Problem) -> "Summary":
        return cls(False, problem.reason, problem.message, stalled=True)


def summarize(
    status: Status, summary: Summary, generation: int, now: datetime, **others: tuple[bool, Problem]
) -> Status:
    """Set the conditions. Reconciling and Stalled are present only while they are true."""
    ready = Problem(summary.reason, summary.message)
    wanted = {"Ready": (summary.ready, ready)} | others
    if summary.stalled:
        wanted["Stalled"] = (True, ready)
    elif summary.working:
        wanted["Reconciling"] = (True, summary.working)
    conditions, now = [], now.replace(microsecond=0)
    for type, (holds, why) in sorted(wanted.items()):
        before = status.condition(type)
        conditions.append(
            Condition(
                type=type,
                status="True" if holds else "False",
                reason=why.reason,
                message=shorten(why.message),
                last_transition_time=before.last_transition_time
                if before and before.status == str(holds)
                else now,
                observed_generation=generation,
            )
        )
    settled = summary.ready or not summary.working
    return status.but(
        conditions=conditions, observed_generation=generation if settled else status.observed_generation
    )
