"""The periods in which a machine is known to have been faulty."""

import numpy as np

from tagwatch import data
from tagwatch.errors import SpecError, suggestion
from tagwatch.scoring import tails
from tagwatch.spec import Machine, MachineSpec
from tagwatch.spec.durations import nanoseconds
from tagwatch.training.backtest.replay import read_time
from tagwatch.training.history import usual_step

Period = tuple[int, int]
FOREVER = 2**62


def given(texts: list[str], names: list[str]) -> dict[str, list[Period]]:
    """Each machine's periods, from `START/END` or `MACHINE=START/END`."""
    periods: dict[str, list[Period]] = {name: [] for name in names}
    for text in texts:
        name, _, interval = text.rpartition("=")
        if name and name not in names:
            raise SpecError(f"--fault: there is no Machine {name!r}; {suggestion(name, names)}")
        if interval.count("/") != 1:
            raise SpecError(f"--fault {text!r} is not a period; write it like 2026-03-02/2026-03-09T12:00")
        start, end = map(read_time, interval.split("/"))
        if start >= end:
            raise SpecError(f"--fault {text!r}: the start must come before the end")
        for each in [name] if name else names:
            periods[each].append((start, end))
    return periods


def simulated(machine: Machine) -> list[Period]:
    """A dead sensor is left out: it is reported as such, and raises no alarm."""
    return [
        (nanoseconds(fault.start), nanoseconds(fault.end) if fault.end else FOREVER)
        for fault in machine.spec.source.faults
        if fault.kind != "dead"
    ]


def labelled(
    machine: Machine, source: data.Source, column: str, start: int | None, end: int | None
) -> list[Period]:
    """The periods in which `column` is neither zero nor empty."""
    if column.casefold() in (tag.casefold() for tag in machine.spec.numeric_columns):
        raise SpecError(
            f"--labels {column!r} is one of the tags, so the model would read the answer; remove it there"
        )
    own = machine.spec
    fields = {"source": own.source, "resolution": own.resolution, "aggregation": "max"}
    spec = MachineSpec.model_validate(
        fields | {"tags": [column]} | ({"hold": "0s"} if own.resolution else {})
    )
    frame = data.read_range(machine.model_copy(update={"spec": spec}), source, start, end)
    faulty = np.nan_to_num(frame.values[:, 0]) != 0
    if not faulty.any():
        return []
    step, stretches = usual_step(spec, frame), tails.stretches(faulty)
    if faulty.all():  # only the faulty rows are marked, so it is the gaps between marks that part them
        edges = np.flatnonzero(np.diff(frame.time) > 2 * step) + 1
        stretches = np.column_stack([[0, *edges], [*edges, len(frame)]])
    following = np.minimum(np.append(frame.time[1:], FOREVER), frame.time + step)
    return [(int(frame.time[first]), int(following[after - 1])) for first, after in stretches]
