import numpy as np
import pytest

from tagwatch import data
from tagwatch.frame import concatenate
from tests.data.plant import MINUTE, as_table, assert_same_rows, machine_of, ns

TAGS = ["flow", "head", "motor current", "bearing temp", "vibration", "speed"]
START, FAULT, END = ns("2026-01-01"), ns("2026-02-01"), ns("2026-04-02")


def simulate(start=START, end=END, **spec):
    machine = machine_of({"simulated": {}}, **{"tags": TAGS, "resolution": "10m"} | spec)
    return data.read_range(machine, data.open_source(machine.source, data.Access()), start, end)


def with_fault(kind, **settings):
    fault = {"kind": kind, "tag": "head", "start": "2026-02-01T00:00:00Z", **settings}
    healthy, faulty = simulate(), simulate(source={"faults": [fault]})
    assert_same_rows(faulty.between(None, FAULT), healthy.between(None, FAULT))
    after = healthy.running & (healthy.time >= FAULT)
    healthy, faulty = as_table(healthy)[after], as_table(faulty)[after]
    assert faulty.drop(columns="head").equals(healthy.drop(columns="head"))
    return healthy, faulty


def test_readings_depend_on_name_and_time_alone():
    whole, cuts = simulate(), [START, START + 10 * MINUTE, START + 70 * MINUTE, FAULT, END]
    assert_same_rows(concatenate([simulate(*cuts[place : place + 2]) for place in range(4)]), whole)
    assert as_table(simulate(tags=["speed", "flow"])).equals(as_table(whole)[["speed", "flow"]])
    assert not np.allclose(simulate(name="other").values, whole.values)


def test_a_machine_with_nothing_but_tags_stops_as_its_current_says():
    frame = simulate()
    assert 0.005 < 1 - frame.running.mean() < 0.06
    np.testing.assert_array_equal(frame.running, simulate(runningWhen="`motor current` > 5").running)


def test_tags_are_coupled_and_not_by_straight_lines():
    frame = simulate(tags=[f"tag {number}" for number in range(12)])
    values = frame.values[frame.running]
    load = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[0][:, 0]

    def unexplained(degree):
        return np.polyfit(load, values, degree, full=True)[1] / len(load) / values.var(axis=0)

    assert np.median(unexplained(3)) < 0.1
    assert (unexplained(1) > 2 * unexplained(3)).any()


def test_the_ambient_temperature_has_seasons():
    ambient = as_table(simulate(end=ns("2027-01-01"), tags=["flow", "ambient"]))["ambient"]
    assert ambient["2026-07"].mean() > ambient["2026-01"].mean() + 12


def test_a_step_shifts_its_tag_until_it_is_repaired():
    healthy, faulty = with_fault("step", end="2026-03-01T00:00:00Z")
    shift = faulty["head"] - healthy["head"]
    assert shift["2026-02"].min() == pytest.approx(shift.max()) and shift.max() > healthy["head"].std() / 2
    assert not shift["2026-03":].any()


def test_wear_grows():
    healthy, faulty = with_fault("wear", over="60d")
    shift = faulty["head"] - healthy["head"]
    assert shift.is_monotonic_increasing and shift.iloc[144] < shift.iloc[-1] / 30


def test_a_frozen_sensor_repeats_one_value_and_a_dead_one_has_none():
    assert with_fault("frozen")[1]["head"].nunique() == 1
    assert with_fault("dead")[1]["head"][10:].isna().all()


def test_a_broken_relation_keeps_the_tag_in_its_usual_range():
    healthy, faulty = with_fault("relation")
    assert faulty["head"].between(healthy["head"].min(), healthy["head"].max()).mean() > 0.995
    assert (faulty["head"] - healthy["head"]).std() > healthy["head"].std() / 2
