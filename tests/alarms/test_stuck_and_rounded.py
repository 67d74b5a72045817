"""A stuck sensor and an export with fewer decimals both give round readings. Only one is a fault."""

import numpy as np
import pytest

from tagwatch.scoring.events import find_events
from tests import making

TAGS = ["flow", "head", "speed", "vibration", "bearing", "ambient"]
TRAINED, CHANGE, ROWS = 4000, 4500, 6000


def readings(rows=ROWS, rows_a_day=144):
    random, day = np.random.default_rng(0), np.arange(rows) / rows_a_day
    load = 0.7 + 0.12 * np.sin(2 * np.pi * day) + 0.1 * np.sin(2 * np.pi * day / 3.3)
    ambient = 12 + 5 * np.sin(2 * np.pi * day / 1.7)
    clean = [
        200 * load,
        80 - 35 * load**2,
        1200 + 400 * load,
        0.5 + 2 * load,
        35 + ambient + 20 * load,
        ambient,
    ]
    return np.column_stack(clean) + random.normal(0, [1, 0.25, 3, 0.04, 0.2, 0.1], (rows, len(TAGS)))


def trained(values=None, **fields):
    return making.trained(making.frame(readings()[:TRAINED] if values is None else values, TAGS), **fields)


@pytest.fixture(scope="module")
def model():
    return trained()


def scored_with(model, tag, later):
    values = readings()
    values[CHANGE:, TAGS.index(tag)] = later
    return model.score(making.frame(values, TAGS))[0]


@pytest.mark.parametrize(
    ("tag", "value"),
    [
        ("flow", 0),
        ("flow", 100),
        ("flow", 200),
        ("speed", 1000),
        ("speed", 1500),
        ("vibration", 0),
        ("bearing", 60),
    ],
)
def test_a_sensor_stuck_at_a_round_value_stays_in_alarm_and_is_named_as_frozen(model, tag, value):
    outputs = scored_with(model, tag, value)
    assert outputs["alarm"][CHANGE + 24 :].mean() > 0.98
    first = find_events(model, outputs)[-1]["tags"][0]
    assert (first["tag"], first["frozen"]) == (tag, True)


@pytest.mark.parametrize("noise", [0.003, 0.3])
def test_a_reading_that_falls_to_nearly_zero_stays_in_alarm(model, noise):
    later = np.abs(np.random.default_rng(1).normal(0, noise, ROWS - CHANGE))
    assert scored_with(model, "flow", later)["alarm"][CHANGE:].all()


def test_small_readings_that_all_fall_to_zero_stay_in_alarm():
    values = readings() / readings().mean(axis=0)
    model = trained(values[:TRAINED])
    values[CHANGE:] = 0
    assert model.score(making.frame(values, TAGS))[0]["alarm"][CHANGE:].all()


@pytest.mark.parametrize(
    "export",
    [np.round, np.trunc, np.vectorize(lambda value: float(f"{value:.3g}"))],
    ids=["rounded", "cut off", "three digits"],
)
def test_an_export_with_fewer_digits_raises_no_alarm(model, export):
    assert model.score(making.frame(export(readings()[TRAINED:]), TAGS))[0]["alarm"].mean() < 0.01


@pytest.mark.parametrize("averaged", [2, 3, 5])
def test_means_of_rounded_readings_raise_no_alarm_and_do_not_depend_on_the_pieces(averaged):
    def means(values):
        return values.reshape(ROWS, averaged, -1).mean(axis=1)

    raw = readings(ROWS * averaged, 144 * averaged)
    model = trained(means(raw)[:TRAINED], resolution="10m")
    frame = making.frame(means(raw.round())[TRAINED:], TAGS)
    whole, state, levels = model.score(frame)[0], None, []
    assert whole["alarm"][60:].mean() < 0.01
    for first in range(0, len(frame), 7):
        outputs, state = model.score(frame.take(slice(first, first + 7)), state)
        levels.append(outputs["alarm-level"])
    np.testing.assert_allclose(np.concatenate(levels), whole["alarm-level"], atol=1e-7)


def test_a_frozen_sensor_ranks_above_the_neighbour_that_it_misled(model):
    first = find_events(model, scored_with(model, "ambient", 12.37))[-1]["tags"][0]
    assert (first["tag"], first["frozen"]) == ("ambient", True)


def test_a_frozen_tag_that_is_no_target_counts_as_missing():
    assert scored_with(trained(targetTags=TAGS[:-1]), "ambient", 12.37)["alarm"][CHANGE + 100 :].mean() < 0.01


def test_a_rounded_tag_that_stands_still_does_not_take_the_blame_for_another(model):
    values = readings()[TRAINED:]
    values[:, 3] = values[:, 3].round()
    values[500:, 0] += 20
    event = find_events(model, model.score(making.frame(values, TAGS))[0])[-1]
    assert event["tags"][0]["tag"] == "flow"
