import numpy as np
import pandas as pd
import pytest

import tagwatch
from tests.product.running import readings

ROWS = readings(3000)


@pytest.fixture(scope="module")
def model():
    return tagwatch.train(ROWS[:2000], name="pump")


def test_a_period_index_gives_the_same_outputs(model):
    periods = ROWS.tz_localize(None).to_period("10min")
    pd.testing.assert_frame_equal(model.score(periods), model.score(ROWS))


def test_two_machines_in_one_index_are_refused():
    with pytest.raises(tagwatch.TagwatchError, match="pump"):
        tagwatch.train(pd.concat({"a": ROWS, "b": ROWS + 1}, names=["pump"]))


def test_rows_with_no_times_keep_their_index():
    rows = ROWS.reset_index(drop=True)
    assert tagwatch.train(rows).score(rows[100:]).index.equals(rows.index[100:])


def test_events_have_times_like_the_outputs_even_when_there_are_none(model):
    faulty = ROWS[2000:2300].copy()
    assert model.events(faulty[:50])["start"].empty
    faulty.iloc[100:, 1] += 1
    last = model.events(faulty).iloc[-1]
    assert model.score(faulty).loc[last["start"], "alarm"] == 1
    assert pd.isna(last["end"])


def test_healthy_rows_that_are_further_apart_raise_no_alarm_or_are_refused(model):
    assert model.score(ROWS[2000::6])["alarm"].mean() < 0.05
    with pytest.raises(tagwatch.TagwatchError, match="1h apart"):
        tagwatch.train(ROWS[:300], {"detector": {"lstm": {"epochs": 1, "layers": [2]}}}).score(ROWS[::6])


def test_events_keep_their_own_step_whatever_the_resolution():
    codes = pd.DataFrame({"code": ["a b"] * 100}, pd.date_range("2026-01-01", periods=100, freq="min"))
    model = tagwatch.train(codes, {"resolution": "10m", "detector": {"sequence": {}}})
    assert model.describe()["data"]["stepNanoseconds"] == 60 * 10**9


@pytest.mark.parametrize("arguments", [(np.ones((99, 2)),), ("pump.csv",), (ROWS, "kalman")])
def test_other_kinds_of_argument_get_a_message(arguments):
    with pytest.raises(tagwatch.TagwatchError, match="should be a"):
        tagwatch.train(*arguments)
