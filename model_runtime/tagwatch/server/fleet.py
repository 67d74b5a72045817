"""The machines that a server holds. Changed only from the event loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tagwatch import data
from tagwatch.errors import Learning, NotFound, TagwatchError, suggestion
from tagwatch.scoring.model import Model
from tagwatch.server.status import Status
from tagwatch.spec import Machine


@dataclass(slots=True)
class Served:
    name: str
    labels: dict[str, str]
    model: Model | None  # read rows with `model.machine`: the spec may have moved on since it was trained
    source: data.Source | None  # None: only posted rows are scored
    problem: TagwatchError | None = None  # why there is no model, or why a newer one could not be loaded
    status: Status = field(default_factory=Status)

    def require_model(self) -> Model:
        if self.model is None:
            raise (self.problem or Learning("it has no model yet; wait until it is Ready")).with_traceback(
                None
            )
        return self.model

    def require_source(self) -> data.Source:
        if self.source is None:
            raise NotFound("its model has no source to read from; post the rows instead")
        return self.source


class ServedFleet:
    def __init__(self, name: str = "default", metric_labels: Sequence[str] = ()) -> None:
        self.name = name
        self.metric_labels = tuple(metric_labels)
        self.ready = False  # set once the first machines are loaded; no single model or source clears it
        self.machines: dict[str, Served] = {}

    def put(
        self,
        machine: Machine | str,
        model: Model | None,
        source: data.Source | None,
        problem: TagwatchError | None = None,
    ) -> None:
        """Add a machine or swap its model. Each call makes a new `Served`, which keeps the last status."""
        name, labels = (machine, {}) if isinstance(machine, str) else (machine.name, machine.labels)
        served = Served(name, labels, model, source, problem)
        if model and (before := self.machines.get(name)):
            served.status = before.status
        self.machines[name] = served

    def remove(self, name: str) -> None:
        self.machines.pop(name, None)

    def find(self, name: str) -> Served:
        if served := self.machines.get(name):
            return served
        alike = [other for other in self.machines if other[:2] == name[:2].lower()][:200] or list(
            self.machines
        )[:200]
        raise NotFound(f"there is no such machine in the Fleet {self.name!r}; {suggestion(name[:80], alike)}")

    def __iter__(self) -> Iterator[Served]:
        return iter(list(self.machines.values()))

    def __len__(self) -> int:
        return len(self.machines)
