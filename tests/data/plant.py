"""One small plant's readings, and short ways to make Machines that read them."""

import numpy as np
import pandas as pd

from tagwatch import data
from tagwatch.spec.base import parse
from tagwatch.spec.fleet import FleetSpec
from tagwatch.spec.resolve import resolve

TAGS = ["flow", "motor current", "temp"]
MINUTE = 60 * 10**9


def ns(moment):
    return pd.Timestamp(moment, tz="UTC").value


def readings(rows=600, start="2026-03-12 20:00", step="1min", seed=0):
    """Coupled tags with three decimals, so that text holds them exactly. The machine stops once."""
    random = np.random.default_rng(seed)
    load = 0.6 + 0.3 * np.sin(np.arange(rows) / 9 + seed)
    columns = np.array([2000 * load, 80 * load**2, 30 * load - 20]).T + random.normal(0, 0.3, (rows, 3))
    columns[200:230, :2] = 0
    index = pd.date_range(start, periods=rows, freq=step, tz="UTC", name="time").as_unit("ns")
    return pd.DataFrame(columns.round(3), index, TAGS)


def long_form(wide):
    return wide.rename_axis(columns="tag").stack().dropna().rename("value").reset_index()


def machine_of(connection=None, name="pump", **spec):
    """`connection` is the Fleet's source, and `spec` the Machine's."""
    fleet = parse(FleetSpec, {"sources": [{"name": "plant", **connection}]}) if connection else None
    spec = {"tags": TAGS, "detector": {"linear": {}}} | spec
    if connection is None:
        spec["source"] = {"path": "*"} | spec.get("source", {})
    return resolve({"metadata": {"name": name}, "spec": spec}, fleet)


def prepare(folder, **spec):
    machine = machine_of(**spec)
    return data.read_training(machine, data.open_source(machine.source, data.Access(folder)), None, None)


def as_table(frame):
    index = pd.to_datetime(frame.time, utc=True).rename("time")
    return pd.DataFrame(frame.values, index, list(frame.tags))


def assert_same_rows(frame, expected):
    assert frame.tags == expected.tags
    np.testing.assert_array_equal(frame.time, expected.time)
    np.testing.assert_array_equal(frame.values, expected.values)
    np.testing.assert_array_equal(frame.running, expected.running)


def mount(folder, secret):
    folder.mkdir(exist_ok=True)
    for key, value in secret.items():
        (folder / key).write_text(value)
    return folder
