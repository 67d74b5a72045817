"""A fault in the training period must not dull the default detector, or else the user must be told."""

import numpy as np
import pytest

from tagwatch.scoring.alarm_description import describe_alarm
from tagwatch.training.models import train_model
from tests import making
from tests.alarms.plant import DAY, TAGS, WEEK, at, fault, pump, rows

TRAINED = 5 * WEEK
VIBRATION = TAGS.index("vibration")


def trained(*faults):
    return train_model(pump(), rows(pump(*faults), 0, TRAINED))


def level_at_step(model, size):
    outputs = model.score(rows(pump(fault("step", TRAINED, size=size)), TRAINED, TRAINED + WEEK))[0]
    return np.nanmedian(outputs["alarm-level"])


@pytest.fixture(scope="module")
def clean():
    return trained()


@pytest.mark.parametrize(
    ("days", "size"),
    [(0.2, 0.15), (2, 0.15), (6, 0.15), (0.2, 1), (2, 1), (6, 1), (3, 0.03), (6, 0.04), (9, 0.05), (9, 0.15)],
)
def test_a_fault_is_reported_and_does_not_dull_the_model(clean, days, size):
    start, end = 2 * WEEK, 2 * WEEK + int(days * DAY)
    spoiled = trained(fault("step", start, end, size=size))
    suspected = describe_alarm(spoiled)["suspectedFaults"]
    assert any(period["start"] <= at(start + 12) and period["end"] >= at(end) for period in suspected)
    assert level_at_step(spoiled, 0.05) > 0.8 * level_at_step(clean, 0.05) > 1


@pytest.mark.parametrize(
    "kept",
    [
        fault("step", 4 * WEEK, size=0.15),
        fault("step", WEEK, 3 * WEEK, size=0.15),
        fault("wear", 0, size=0.3, over="35d"),
    ],
)
def test_a_fault_that_cannot_be_told_from_health_is_named_as_dulling_its_tag(clean, kept):
    assert "only large faults in them alarm: vibration (±" in describe_alarm(trained(kept))["summary"][-1]
    assert "only large faults" not in " ".join(describe_alarm(clean)["summary"])


def test_faults_that_recur_all_through_training_are_named_as_dulling_their_tag():
    model = trained(*(fault("step", start, start + 30, size=0.5) for start in range(300, TRAINED, 600)))
    assert "only large faults in them alarm: vibration (±" in describe_alarm(model)["summary"][-1]


@pytest.mark.parametrize(("start", "end"), [(50, 0), (200, 0), (400, 100)])
def test_a_late_fault_that_is_short_or_was_mended_is_no_new_normal(clean, start, end):
    spoiled = trained(fault("step", TRAINED - start, TRAINED - end, size=0.3))
    assert level_at_step(spoiled, 0.05) > 0.8 * level_at_step(clean, 0.05) > 1


def test_a_long_change_that_was_never_undone_is_learnt_and_dulls_no_other_tag(clean):
    model = trained(fault("step", 4 * WEEK, TRAINED - 10, size=0.3))
    assert level_at_step(model, 0.3) < 0.8
    sizes, usual = (describe_alarm(each)["smallestFaults"] for each in (model, clean))
    assert all(sizes[tag] < 1.5 * usual[tag] for tag in TAGS if tag != "vibration")


def test_a_higher_load_that_came_once_and_kept_the_relations_is_no_fault():
    random = np.random.default_rng(0)
    load = np.sin(np.arange(7000) / 23) + random.normal(0, 0.1, 7000)
    load[2500:3300] += 4
    load[6500:] += 4
    frame = making.frame(load[:, None] + random.normal(0, 0.03, (7000, 5)))
    model = making.trained(frame.take(slice(6000)))
    assert model.score(frame)[0]["alarm"][6550:].mean() < 0.05


def test_a_small_step_is_not_taken_for_drift():
    assert level_at_step(trained(fault("step", WEEK, 3 * WEEK, size=0.03)), 0.25) > 1


@pytest.mark.parametrize(("share", "alarms"), [(0.5, False), (1.3, True)])
def test_the_smallest_fault_that_is_stated_is_the_one_that_alarms(clean, share, alarms):
    frame = rows(pump(), TRAINED, TRAINED + WEEK)
    frame.values[:, VIBRATION] += share * describe_alarm(clean)["smallestFaults"]["vibration"]
    assert (np.nanmedian(clean.score(frame)[0]["alarm-level"]) > 1) == alarms


@pytest.mark.parametrize(
    ("trained_rows", "wild"), [(200, slice(50, 51)), (3000, slice(2997, 3000)), (800, slice(100, 110))]
)
def test_wild_readings_blind_no_tag_in_a_short_history_at_its_end_or_in_a_run(trained_rows, wild):
    values = making.coupled(trained_rows + 100, 5)
    values[wild, 1] = -99_999
    values[-50:, 1] += 1
    model = making.trained(making.frame(values[:trained_rows]))
    assert model.score(making.frame(values))[0]["alarm"][-40:].all()
