from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tagwatch.scoring.events import find_events
from tests import making

TRAINED, ROWS = 8000, 16_000
TEMPERATURE = 4


def heated(lag, seed=0, running=None):
    """Four tags that follow a load at once and a temperature that lags it, with noise of 0.01."""
    random = np.random.default_rng(seed)
    load = np.repeat(random.uniform(0, 1, ROWS), random.integers(10, 120, ROWS))[:ROWS]
    load = pd.Series(load).ewm(span=3).mean().to_numpy()
    heat = pd.Series(load if running is None else (load + 1) * running)
    temperature = heat.ewm(alpha=1 - np.exp(-1 / lag)).mean()
    tags = np.column_stack([load, load**2, 1 - load / 2, load + load**2, temperature])
    return tags + random.normal(0, 0.01, tags.shape)


@pytest.fixture(scope="module")
def model():
    return making.trained(making.frame(heated(10)[:TRAINED]))


def later(model, values):
    return model.score(making.frame(values))[0].take(slice(TRAINED, None))


# From the same row alone, the errors are 0.024, 0.064 and 0.10, and none of these steps is found.
@pytest.mark.parametrize(("lag", "error", "step"), [(3, 0.015, 0.06), (10, 0.02, 0.2), (25, 0.03, 0.35)])
def test_a_lagging_tag_is_expected_closely_and_a_small_fault_in_it_is_found(lag, error, step):
    values = heated(lag)
    model = making.trained(making.frame(values[:TRAINED]))
    values[-2000:, TEMPERATURE] += step
    outputs = later(model, values)
    assert outputs["tag-anomaly-unscaled"][:-2000, TEMPERATURE].mean() < error
    assert outputs["alarm"][:-2000].mean() < 0.005
    assert outputs["alarm"][-1980:].mean() > 0.98
    assert find_events(model, outputs)[-1]["tags"][0]["tag"] == "t4"


def test_tags_that_do_not_lag_are_not_delayed(model):
    assert model.detector.inertia.targets.tolist() == [TEMPERATURE]
    assert making.trained(making.frame(making.coupled(4000, 6))).detector.inertia is None


def test_a_cold_start_raises_no_alarm():
    running = np.arange(ROWS) % 700 > 60
    frame = replace(making.frame(heated(10, running=running)), running=running)
    model = making.trained(frame.take(slice(TRAINED)))
    assert TEMPERATURE in model.detector.inertia.targets
    assert model.score(frame)[0]["alarm"][TRAINED:].mean() < 0.005


@pytest.mark.parametrize("every", [2, 6])
def test_rows_that_come_less_often_than_in_training_raise_no_alarm(model, every):
    frame = making.frame(heated(10)).take(slice(TRAINED, None, every))
    assert model.score(frame)[0]["alarm"].mean() < 0.005


def test_rows_that_come_twice_as_often_as_in_training_raise_no_alarm():
    frame = making.frame(heated(10))
    model = making.trained(frame.take(slice(0, TRAINED, 2)))
    assert model.score(frame)[0]["alarm"][TRAINED:].mean() < 0.005


@pytest.mark.parametrize("cycle", [90, 400])
def test_a_fault_in_a_lagging_tag_is_one_event_across_stops(cycle):
    running = np.arange(ROWS) % cycle >= 30
    values = heated(4, running=running)
    values[-3000:, TEMPERATURE] += 0.25
    frame = replace(making.frame(values), running=running)
    model = making.trained(frame.take(slice(TRAINED)))
    outputs = model.score(frame)[0]
    assert outputs["alarm"][TRAINED:-3000].mean() < 0.005
    assert outputs["alarm"][-2900:].all()
    assert find_events(model, outputs)[-1]["tags"][0]["tag"] == "t4"


def test_missing_and_rounded_readings_raise_no_alarm_and_do_not_blind(model):
    values = heated(10)
    values[np.random.default_rng(1).random(values.shape) < 0.02] = np.nan
    values[9000:10_000, 0] = values[11_000:11_100, :3] = np.nan
    values[12_000:13_000] = values[12_000:13_000].round(1)
    values[-2000:, TEMPERATURE] += 0.2
    alarm = later(model, values)["alarm"]
    assert alarm[:-2000].mean() < 0.005
    assert alarm[-1980:].mean() > 0.98


def test_a_faulty_driver_is_not_blamed_on_the_tag_that_lags_it(model):
    values = heated(10)
    values[9000:9300, 0] += 1
    outputs = later(model, values)
    event = max(find_events(model, outputs), key=lambda event: event["peak"])
    assert event["tags"][0]["tag"] == "t0"
    assert outputs["tag-anomaly-unscaled"][1000:1400, TEMPERATURE].max() < 0.1


def test_pieces_and_a_restart_after_the_warm_up_give_the_same_as_one_run(model):
    values = heated(10)[TRAINED : TRAINED + 400]
    values[150:160, 1] = np.nan
    frame = making.frame(values)
    whole, state, pieces = model.score(frame)[0], None, []
    for row in range(len(frame)):
        outputs, state = model.score(frame.take(slice(row, row + 1)), state)
        pieces.append(outputs)
    warm_up = model.detector.warm_up
    restarted = model.score(frame.take(slice(200 - warm_up, None)))[0]
    for name in ("model-output", "anomaly-score"):
        np.testing.assert_allclose(np.concatenate([piece[name] for piece in pieces]), whole[name], atol=1e-7)
        np.testing.assert_allclose(restarted[name][warm_up:], whole[name][200:], atol=1e-7)
