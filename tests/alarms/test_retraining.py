import json

import numpy as np
import pytest

from tagwatch.errors import InAlarm, NotEnoughData
from tagwatch.training import promotion, retraining
from tagwatch.training.backtest.replay import replay
from tagwatch.training.models import train_model
from tests.alarms.plant import DAY, SOURCE, TAGS, WEEK, changed, fault, pump, rows
from tests.making import START, STEP

WEEKLY = {"lookback": "28d", "schedule": "0 3 * * 0"}
# A week adds less than the noise of one reading, so each retraining sees almost nothing.
SLOW_WEAR = fault("wear", 5 * WEEK, size=0.06, over="60d")


@pytest.fixture(scope="module")
def current():
    return train_model(pump(), rows(pump(), 0, 4 * WEEK))


def replayed(machine):
    return replay(machine, SOURCE, START, START + 14 * WEEK * STEP)


def judged(current, frame, spoil=lambda train: train):
    train, held_out = retraining.divide(current, frame)
    return promotion.judge(train_model(pump(), spoil(train)), current, current, frame, held_out)


def test_wear_over_two_months_still_alarms_under_weekly_retraining():
    machine = pump(SLOW_WEAR, training=WEEKLY)
    result = replayed(machine)
    assert result.outputs["alarm"][-2 * WEEK :].all()
    assert result.retrainings[-1][1]["reason"] == "HeldInAlarm"
    unguarded = train_model(machine, rows(machine, 9 * WEEK, 13 * WEEK))
    assert unguarded.score(rows(machine, 13 * WEEK, 14 * WEEK))[0]["alarm"].mean() < 0.05


@pytest.mark.parametrize("detector", ["standard", "linear"])
def test_a_healthy_machines_candidates_are_promoted(detector):
    result = replayed(pump(training=WEEKLY, detector={detector: {}}))
    assert [verdict["reason"] for _, verdict in result.retrainings] == ["Passed"] * 10
    assert result.outputs["alarm"].mean() < 0.005


def test_the_newest_rows_are_held_out_from_both_models_and_alarms_are_left_out(current):
    frame = rows(pump(fault("step", 4 * WEEK + DAY, 4 * WEEK + 2 * DAY)), WEEK, 5 * WEEK)
    train, held_out = retraining.divide(current, frame)
    assert START + 4 * WEEK * STEP < train.time[-1] < held_out.time[0]
    assert held_out.time[-1] == frame.time[frame.running][-1]
    assert not len(train.between(START + (4 * WEEK + DAY) * STEP, START + (4 * WEEK + 2 * DAY) * STEP))
    assert len(train) + len(held_out) > frame.running.sum() - 1.5 * DAY


def test_retraining_holds_while_the_machine_is_in_alarm(current):
    with pytest.raises(InAlarm, match=r"in alarm since 2026-01-30T00.*notBefore"):
        retraining.divide(current, rows(pump(fault("step", 4 * WEEK + DAY)), WEEK, 5 * WEEK))


def test_retraining_waits_for_rows_that_the_current_model_has_not_seen(current):
    with pytest.raises(NotEnoughData, match="too few new rows"):
        retraining.divide(current, rows(pump(), 0, 4 * WEEK + 10))


def test_a_verdict_is_small_json_with_its_figures(current):
    verdict = judged(current, rows(pump(), WEEK, 5 * WEEK))
    assert verdict["promote"]
    assert {"errorRatio", "faultSizeRatio", "creep"} < verdict.keys()
    assert len(json.dumps(verdict, allow_nan=False)) < 1000


def test_a_candidate_that_has_become_dull_is_refused(current):
    def blur(values):
        values[:, TAGS.index("vibration")] += np.random.default_rng(0).normal(0, 0.06, len(values))

    verdict = judged(current, rows(pump(), WEEK, 5 * WEEK), lambda train: changed(train, blur))
    assert (verdict["promote"], verdict["reason"]) == (False, "LessSensitive")
    assert "'vibration'" in verdict["message"]


def test_small_steps_that_each_pass_cannot_add_up_to_a_new_normal(current):
    def shifted(size, first, after):
        return rows(pump(fault("step", 0, size=size)), first, after)

    latest, frame = train_model(pump(), shifted(0.03, WEEK, 5 * WEEK)), shifted(0.033, 2 * WEEK, 6 * WEEK)
    train, held_out = retraining.divide(latest, frame)
    candidate = train_model(pump(), train)
    assert promotion.judge(candidate, latest, latest, frame, held_out)["promote"]
    verdict = promotion.judge(candidate, latest, current, frame, held_out)
    assert (verdict["promote"], verdict["reason"]) == (False, "Crept")
    assert verdict["errorRatio"] < 1.05


def test_a_candidate_that_fits_worse_is_refused():
    machine = pump(detector={"linear": {}})
    current, frame = train_model(machine, rows(machine, 0, 4 * WEEK)), rows(machine, WEEK, 5 * WEEK)
    train, held_out = retraining.divide(current, frame)
    candidate = train_model(pump(detector={"linear": {"alpha": 3}}), train)
    verdict = promotion.judge(candidate, current, current, frame, held_out)
    assert not verdict["promote"]
    assert verdict["errorRatio"] > 1.25


def test_a_text_machines_candidate_is_judged_by_its_alarms():
    machine = pump(tags=["code"], resolution=None, detector={"sequence": {}})
    current, frame = train_model(machine, rows(machine, 0, DAY)), rows(machine, 0, 2 * DAY)
    train, held_out = retraining.divide(current, frame)
    assert promotion.judge(train_model(machine, train), current, current, frame, held_out)["promote"]
