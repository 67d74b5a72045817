"""What the operator last saw of a Fleet, as far as its Machines are concerned."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tagwatch.spec import FleetSpec
from tagwatch_operator.records import Problem
from tagwatch_operator.resources import Json


class Served(NamedTuple):
    """One server's word on one machine."""

    artifact: str | None = None
    state: str | None = None
    refused: str | None = None  # the artifact that it failed to load, for this reason and with this message
    reason: str = ""
    message: str = ""
    alarm_since: str | None = None
    alarm_tag: str | None = None

    @classmethod
    def read(cls, report: Json) -> "Served":
        problem = report["problem"] or {"reason": "", "message": ""}
        refused = problem["message"].partition(": ")[0]  # the loader names the artifact first
        alarm = (report["alarmSince"], report["topTag"]) if report["alarmSince"] else (None, None)
        return cls(
            report["revision"], report["state"], refused, problem["reason"], problem["message"], *alarm
        )


@dataclass
class FleetView:
    spec: FleetSpec | Problem
    version: str = ""  # changes with the spec
    blocked: Problem | None = None  # keeps every new pod from starting
    store: Problem | None = None  # the claim is not as asked, and is used as it is
    sources: dict[str, Problem] = field(default_factory=dict)
    training: Problem | None = None  # keeps a Job from starting
    serving: Problem | None = None  # keeps a server from starting
    servers: dict[str, dict[str, Served]] = field(default_factory=dict)  # by ready pod, then by machine

    def served(self, machine: str) -> list[Served]:
        return [machines.get(machine, Served()) for machines in self.servers.values()]
