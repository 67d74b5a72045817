"""Simulated machines with a row every ten minutes, counted from the first of January."""

from dataclasses import replace

from tagwatch import data
from tagwatch.frame import format_time
from tagwatch.spec import FleetSpec, parse, resolve
from tests.making import START, STEP

DAY = 144
WEEK = 7 * DAY
TAGS = ["flow", "head", "current", "vibration", "bearing temp", "speed", "power", "torque"]
FLEET = parse(FleetSpec, {"sources": [{"name": "plant", "simulated": {}}]})
SOURCE = data.open_source(FLEET.sources[0], data.Access())


def at(row):
    return format_time(START + row * STEP)


def fault(kind, start, end=None, tag="vibration", **more):
    return {"kind": kind, "tag": tag, "start": at(start), **({"end": at(end)} if end else {}), **more}


def pump(*faults, name="pump", tags=TAGS, **fields):
    spec = {"tags": tags, "resolution": "10m", "source": {"faults": list(faults)}, **fields}
    return resolve({"metadata": {"name": name}, "spec": spec}, FLEET)


def rows(machine, first, after):
    return data.read_range(machine, SOURCE, START + first * STEP, START + after * STEP)


def changed(frame, change):
    """A copy of the frame, after `change` has altered its values in place."""
    values = frame.values.copy()
    change(values)
    return replace(frame, values=values)
