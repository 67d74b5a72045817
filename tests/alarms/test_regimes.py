"""A machine with an erratic history may settle into a new way of running. Its faults must not."""

import numpy as np
import pytest

from tagwatch.scoring.events import find_events
from tests import making

TRAINED, CHANGE, ROWS = 6000, 6500, 9000
LOADED = slice(0, 4)  # the tags that follow one load


def history(erratic=True):
    """Four tags of one load, two of another, and four of their own that burst now and then."""
    random = np.random.default_rng(0)
    loads = np.sin(np.arange(ROWS)[:, None] / [23, 37]) + random.normal(0, 0.2, (ROWS, 2))
    values = np.column_stack([np.repeat(loads, [4, 2], axis=1), random.normal(size=(ROWS, 4))])
    values[:, :6] += random.normal(0, 0.1, (ROWS, 6))
    if erratic:
        values[:, 6:] += 40 * (random.random((ROWS, 1)) < 0.004) * random.exponential(size=(ROWS, 4))
    return values


@pytest.fixture(scope="module")
def model():
    return making.trained(making.frame(history()[:TRAINED]))


def after_adding(size, columns, erratic=True):
    values = history(erratic)
    values[CHANGE:, columns] += size
    return making.frame(values)


def test_a_new_load_alarms_for_500_rows_and_is_then_out_of_range(model):
    outputs, state = model.score(after_adding(8, LOADED))
    assert outputs["alarm"][CHANGE + 6 : CHANGE + 500].all()
    assert outputs["alarm"][CHANGE + 600 :].mean() < 0.05
    assert outputs["out-of-range"][CHANGE + 600 :].all()
    assert not outputs["out-of-range"][: CHANGE + 490].any()
    assert state.alarm.out_of_range in ("t0", "t1", "t2", "t3")


def test_a_load_that_creeps_up_alarms_before_it_settles(model):
    outputs = model.score(after_adding(np.linspace(0, 10, ROWS - CHANGE)[:, None], LOADED))[0]
    assert outputs["alarm"][: outputs["out-of-range"].argmax()].sum() >= 500


@pytest.mark.parametrize(("size", "columns"), [(8, [0]), (8, [4, 5]), (1000, [0, 1, 2, 3, 4, 5])])
def test_a_fault_in_one_or_two_tags_or_a_vast_one_never_settles(model, size, columns):
    assert model.score(after_adding(size, columns))[0]["alarm"][CHANGE + 6 :].all()


def test_a_fault_under_a_settled_load_alarms_for_as_long_as_it_lasts(model):
    frame = after_adding(8, LOADED)
    frame.values[CHANGE + 1000 :, 4] += 8
    outputs = model.score(frame)[0]
    assert outputs["alarm"][CHANGE + 1006 :].all()
    assert "t4" in [entry["tag"] for entry in find_events(model, outputs)[-1]["tags"][:3]]


@pytest.mark.parametrize(("size", "column"), [(1, 4), (5, 6)])
def test_a_small_lasting_fault_in_another_tag_is_not_excused_by_a_load(model, size, column):
    frame = after_adding(8, LOADED)
    frame.values[CHANGE + 1000 :, column] += size
    assert model.score(frame)[0]["alarm"][CHANGE + 1080 :].mean() > 0.95


@pytest.mark.parametrize("start", [CHANGE - 300, CHANGE + 1000])
@pytest.mark.parametrize("size", [8, -8])
def test_a_faulty_sensor_that_follows_the_load_is_not_excused_by_it(model, start, size):
    frame = after_adding(6, LOADED)
    frame.values[start:, 0] += size
    assert model.score(frame)[0]["alarm"][start + 6 :].all()


def test_a_dead_sensor_does_not_unsettle_a_load(model):
    frame = after_adding(8, LOADED)
    frame.values[CHANGE + 1000 :, 0] = np.nan
    assert model.score(frame)[0]["alarm"][CHANGE + 1000 :].mean() < 0.05


def test_a_machine_that_was_always_calm_stays_in_alarm():
    frame = after_adding(8, LOADED, erratic=False)
    outputs = making.trained(frame.take(slice(TRAINED))).score(frame)[0]
    assert outputs["alarm"][CHANGE + 6 :].all()
    assert "out-of-range" not in outputs.columns


def test_pieces_and_a_restart_after_the_warm_up_give_the_same_as_one_run(model):
    frame = after_adding(8, LOADED)
    frame.running[7300:7340] = False
    whole, state, pieces = model.score(frame)[0], None, []
    for first in range(0, ROWS, 37):
        outputs, state = model.score(frame.take(slice(first, first + 37)), state)
        pieces.append(outputs)
    restarted = model.score(frame.take(slice(8800 - model.warm_up, None)))[0]
    for name in ("alarm-level", "alarm", "out-of-range"):
        np.testing.assert_allclose(np.concatenate([piece[name] for piece in pieces]), whole[name], atol=1e-7)
        np.testing.assert_allclose(restarted[name][-200:], whole[name][-200:], atol=1e-7)
