"""A fault in the training period must not dull the default detector, or else the user must be told."""

import numpy as np
import pytest

from tagwatch.scoring.description import describe_alarm
from tagwatch.training.models import train_model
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
    assert any(period["start"] <= at(start + 12) and period["end"] >= at(end - 12) for period in suspected)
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


def test_a_change_that_was_never_undone_is_learnt_even_if_it_paused_at_the_very_end():
    model = trained(fault("step", 4 * WEEK, TRAINED - 60, size=0.3))
    assert level_at_step(model, 0.3) < 0.8


def test_a_small_step_is_not_taken_for_drift():
    assert level_at_step(trained(fault("step", WEEK, 3 * WEEK, size=0.03)), 0.25) > 1


@pytest.mark.parametrize(("share", "alarms"), [(0.5, False), (1.3, True)])
def test_the_smallest_fault_that_is_stated_is_the_one_that_alarms(clean, share, alarms):
    frame = rows(pump(), TRAINED, TRAINED + WEEK)
    frame.values[:, VIBRATION] += share * describe_alarm(clean)["smallestFaults"]["vibration"]
    assert (np.nanmedian(clean.score(frame)[0]["alarm-level"]) > 1) == alarms
