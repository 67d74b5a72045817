from dataclasses import replace

import numpy as np
import pytest

from tagwatch.scoring.alarm_description import describe_alarm
from tagwatch.scoring.events import find_events
from tagwatch.training.models import train_model
from tests import making
from tests.alarms.plant import DAY, TAGS, WEEK, at, changed, fault, pump, rows

TRAINED = 5 * WEEK
VIBRATION = TAGS.index("vibration")


@pytest.fixture(scope="module")
def model():
    return train_model(pump(tagOptions={"vibration": {"unit": "mm/s"}}), rows(pump(), 0, TRAINED))


@pytest.fixture(scope="module")
def healthy():
    return rows(pump(), TRAINED, TRAINED + 2 * WEEK)


def scored(model, *faults, weeks=2):
    return model.score(rows(pump(*faults), TRAINED, TRAINED + weeks * WEEK))[0]


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.05])
def test_a_healthy_fleet_spends_about_the_time_in_alarm_that_was_asked_for(rate):
    shares = []
    for number in range(6):
        machine = pump(name=f"pump-{number}", alarm={"falseAlarmRate": rate})
        outputs, _ = train_model(machine, rows(machine, 0, 10 * WEEK)).score(
            rows(machine, 10 * WEEK, 30 * WEEK)
        )
        shares.append(outputs["alarm"][outputs.running].mean())
    assert rate / 2 < np.mean(shares) < rate * 2


def test_wear_is_found_early_and_never_absorbed(model):
    outputs = scored(model, fault("wear", TRAINED, size=0.3, over="60d"), weeks=9)
    assert outputs["alarm"][: 2 * WEEK].any()
    assert outputs["alarm"][2 * WEEK :].all()
    assert find_events(model, outputs)[-1]["tags"][0]["tag"] == "vibration"


def test_a_broken_relation_within_the_usual_range_stays_in_alarm_until_it_is_mended(model):
    outputs = scored(model, fault("relation", TRAINED + DAY, TRAINED + 9 * DAY))
    usual = rows(pump(), 0, TRAINED).values[:, VIBRATION]
    assert outputs.actual[:, VIBRATION].max() < usual.max() * 1.02
    assert outputs["alarm"][2 * DAY : 9 * DAY].all()
    assert outputs["alarm"][10 * DAY :].mean() < 0.02


def test_a_broken_product_of_two_independent_tags_is_found():
    random = np.random.default_rng(0)
    drivers = random.uniform(-1, 1, (4000, 2))
    product = drivers.prod(axis=1) + random.normal(0, 0.01, 4000)
    product[3500:] *= -1
    frame = making.frame(np.column_stack([drivers, product]))
    alarm = making.trained(frame.take(slice(3000))).score(frame)[0]["alarm"]
    assert alarm[3000:3500].mean() < 0.03
    assert alarm[3520:].mean() > 0.95


@pytest.mark.parametrize("size", [0.15, 0.5, 50])
def test_one_faulty_sensor_does_not_smear_over_its_neighbours(model, healthy, size):
    outputs = scored(model, fault("step", TRAINED + DAY, size=size))
    first, *others = find_events(model, outputs)[-1]["tags"]
    assert (first["tag"], first["unit"]) == ("vibration", "mm/s")
    assert first["reading"] > first["expected"]
    assert first["share"] > 5 * max(entry["share"] for entry in others)
    errors, usual = (
        np.nanmean(each["tag-anomaly-unscaled"], axis=0) for each in (outputs, model.score(healthy)[0])
    )
    assert np.all(np.delete(errors / usual, VIBRATION) < 1.5)


def test_a_frozen_sensor_is_named_as_such_in_one_event_across_stops(model):
    frame = rows(pump(fault("frozen", TRAINED + DAY)), TRAINED, TRAINED + WEEK)
    frame.running[3 * DAY : 3 * DAY + 30] = False
    event = find_events(model, model.score(frame)[0])[-1]
    assert at(TRAINED + DAY) <= event["start"] <= at(TRAINED + DAY + 24)
    assert event["end"] is None
    assert (
        [entry["tag"] for entry in event["tags"] if entry["frozen"]]
        == [event["tags"][0]["tag"]]
        == ["vibration"]
    )


def test_a_coarse_tag_that_stands_still_in_a_calm_spell_is_not_frozen():
    coarse = np.random.default_rng(0).normal(50, 1, 3000).round()
    coarse[2500:2700] = 50
    frame = making.frame(np.column_stack([making.coupled(3000, 4), coarse]))
    assert making.trained(frame.take(slice(2000))).score(frame)[0]["alarm"][2500:2700].mean() < 0.1


@pytest.mark.parametrize("dead", TAGS[:4])
def test_a_dead_sensor_neither_alarms_nor_blinds(model, dead):
    outputs = scored(
        model, fault("dead", TRAINED, tag=dead), fault("step", TRAINED + WEEK, tag="torque", size=0.2)
    )
    assert outputs["alarm"][:WEEK].mean() < 0.01
    assert outputs["alarm"][WEEK + 12 :].mean() > 0.99


def test_scattered_missing_readings_raise_no_alarm(model, healthy):
    holes = np.random.default_rng(0).random(healthy.values.shape) < 0.2
    assert (
        model.score(changed(healthy, lambda values: np.putmask(values, holes, np.nan)))[0]["alarm"].mean()
        < 0.01
    )


@pytest.mark.parametrize("columns", [[VIBRATION], [0], slice(None)])
@pytest.mark.parametrize("decimals", [1, 0])
def test_readings_exported_with_fewer_decimals_raise_no_alarm(model, healthy, columns, decimals):
    def export(values):
        values[:, columns] = values[:, columns].round(decimals)

    assert model.score(changed(healthy, export))[0]["alarm"].mean() < 0.01


def test_a_fault_in_a_rounded_tag_is_still_found(model, healthy):
    def export(values):
        values[:, VIBRATION] = (values[:, VIBRATION] + 0.5).round(1)

    assert model.score(changed(healthy, export))[0]["alarm"][12:].mean() > 0.99


def test_a_constant_tag_may_lose_decimals_but_not_move():
    values = np.column_stack([making.coupled(3000, 4), np.full(3000, 14.62)])
    model = making.trained(making.frame(values[:2000]))
    values[2000:2500, 4], values[2500:, 4] = 14.6, 16.37
    alarm = model.score(making.frame(values))[0]["alarm"]
    assert alarm[2000:2500].mean() < 0.03
    assert alarm[2510:].all()


def test_one_spiky_tag_does_not_dull_the_others(model):
    def spike(values):
        values[::50, 0] += 40

    spiky = train_model(pump(), changed(rows(pump(), 0, TRAINED), spike))
    assert scored(spiky, fault("step", TRAINED, size=0.08))["alarm"].mean() > 0.95


@pytest.mark.parametrize(("tags", "seed"), [(4, 1), (6, 2), (12, 4)])
def test_a_step_far_below_a_sensors_glitches_is_found_and_blamed_on_that_sensor(tags, seed):
    values = making.coupled(12_000, tags, seed)
    size = values[:, 0].std()
    values[np.random.default_rng(0).random(len(values)) < 0.01, 0] += 30 * size
    values[11_000:, 0] += 0.3 * size
    model = making.trained(making.frame(values[:8000]))
    outputs = model.score(making.frame(values))[0]
    assert outputs["alarm"][8000:11_000].mean() < 0.01
    assert outputs["alarm"][11_040:].all()
    assert find_events(model, outputs)[-1]["tags"][0]["tag"] == "t0"


@pytest.mark.parametrize("share", [0.001, 0.01])
@pytest.mark.parametrize("targets", [["t0", "t1", "t2", "t3"], ["t1", "t2", "t3"]])
def test_a_sensor_that_has_always_glitched_raises_no_alarm(share, targets):
    values = making.coupled(12_000, 4)
    values[np.random.default_rng(0).random(len(values)) < share, 0] = -9999
    frame = making.frame(values)
    model = making.trained(frame.take(slice(6000)), targetTags=targets)
    whole = model.score(frame)[0]
    assert whole["alarm"][6000:].mean() < 0.005
    glitch = int(np.flatnonzero(values[6000:, 0] < 0)[0]) + 6000
    after = model.score(frame.take(slice(glitch, None)), model.score(frame.take(slice(glitch)))[1])[0]
    np.testing.assert_allclose(after["alarm-level"], whole["alarm-level"][glitch:], atol=1e-7)


def test_a_sensor_that_has_always_glitched_still_alarms_when_it_swings_wildly():
    values = making.coupled(7000, 4)
    size = values[:, 0].std()
    values[::97, 0] = -9999
    values[6500:, 0] += np.random.default_rng(0).normal(0, 20 * size, 500)
    alarm = making.trained(making.frame(values[:6000])).score(making.frame(values))[0]["alarm"]
    assert alarm[6520:].all()


def test_a_lasting_step_far_below_a_tags_healthy_bursts_is_found():
    random = np.random.default_rng(0)
    values = random.normal(size=(12_000, 5))
    values[np.arange(len(values)) % 400 < 5, 0] += 100
    values[11_000:, 0] += 5
    alarm = making.trained(making.frame(values[:8000])).score(making.frame(values))[0]["alarm"]
    assert alarm[8000:11_000].mean() < 0.01
    assert alarm[11_040:].all()


def test_a_tag_that_swung_slowly_about_a_steady_level_is_held_to_it():
    random = np.random.default_rng(2)
    swing = np.sin(np.arange(4000) * 2 * np.pi / 250) + random.normal(0, 0.05, 4000)
    swing[3000:] += 6
    values = np.column_stack([random.normal(size=(4000, 3)), swing])
    alarm = making.trained(making.frame(values[:1500])).score(making.frame(values))[0]["alarm"]
    assert alarm[1500:3000].mean() < 0.02
    assert alarm[3010:].mean() > 0.95


@pytest.mark.parametrize("detector", ["standard", "linear"])
def test_a_model_trained_in_winter_is_out_of_range_in_summer_and_not_in_alarm(detector):
    machine = pump(tags=[*TAGS, "ambient"], targetTags=TAGS, detector={detector: {}})
    model = train_model(machine, rows(machine, 0, 8 * WEEK))
    assert model.score(rows(machine, 8 * WEEK, 40 * WEEK))[0]["alarm"].mean() < 0.01
    summer, state = model.score(rows(machine, 28 * WEEK, 30 * WEEK))
    assert summer["out-of-range"][summer.running].all()
    assert (state.alarm.out_of_range, state.alarm.since) == ("ambient", None)


def test_a_tag_that_wandered_in_a_short_history_may_wander_further():
    random = np.random.default_rng(1)
    values = np.column_stack(
        [random.normal(size=(1500, 3)), np.arange(1500) / 100 + random.normal(0, 0.05, 1500)]
    )
    values[1200:, 0] += 4
    alarm = making.trained(making.frame(values[:500])).score(making.frame(values))[0]["alarm"]
    assert alarm[500:1200].mean() < 0.02
    assert alarm[1210:].mean() > 0.95


def test_a_fault_in_one_of_three_hundred_tags_is_found_and_named():
    values = making.coupled(2600, 300)
    values[2300:, 123] += 0.2 * values[:, 123].std()
    model = making.trained(making.frame(values[:2000]))
    outputs = model.score(making.frame(values).take(slice(2000, None)))[0]
    assert outputs["alarm"][:300].mean() < 0.05
    assert outputs["alarm"][312:].mean() > 0.95
    assert find_events(model, outputs)[-1]["tags"][0]["tag"] == "t123"


def test_scores_do_not_depend_on_the_tags_units(healthy):
    training = rows(pump(), 0, 2 * WEEK)
    scores = []
    for scale, offset in ((1, 0), (1e-3, 3.8e4)):
        moved = [replace(frame, values=frame.values * scale + offset) for frame in (training, healthy)]
        scores.append(train_model(pump(), moved[0]).score(moved[1])[0]["anomaly-score"])
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_faulty_rows_score_the_same_in_pieces_as_at_once(model):
    faults = fault("frozen", TRAINED + 50, TRAINED + 150), fault("relation", TRAINED + 200, tag="flow")
    frame = changed(
        rows(pump(*faults, fault("dead", TRAINED + 100, TRAINED + 300, tag="head")), TRAINED, TRAINED + 500),
        lambda values: np.round(values[250:400], 1, out=values[250:400]),
    )
    whole, state, pieces = model.score(frame)[0], None, []
    for row in range(len(frame)):
        outputs, state = model.score(frame.take(slice(row, row + 1)), state)
        pieces.append(outputs)
    for name in ("model-output", "alarm-level", "alarm"):
        np.testing.assert_allclose(np.concatenate([piece[name] for piece in pieces]), whole[name], atol=1e-7)


def test_an_events_peak_is_never_a_stopped_row(model):
    outputs = scored(model, fault("step", TRAINED, size=1)).take(slice(100, 103))
    outputs["alarm-level"][:] = [np.nan, 0, 0]  # what a replay sees of an alarm that lingers through a stop
    (event,) = find_events(model, outputs)
    assert (event["peak"], event["peakTime"]) == (0, at(TRAINED + 101))


def test_a_brief_second_fault_in_a_long_alarm_is_named_beside_the_first(model):
    second = fault("step", TRAINED + WEEK, TRAINED + WEEK + 20, tag="flow", size=1)
    (event,) = find_events(model, scored(model, fault("step", TRAINED, size=0.1), second))
    assert {entry["tag"] for entry in event["tags"][:2]} == {"vibration", "flow"}
    assert event["tags"][1]["share"] > 0.15


def test_a_tag_that_never_moved_is_named_if_it_stirs_during_an_event():
    values = np.column_stack([making.coupled(3000, 6), np.zeros(3000)])
    values[2500:2510, 0] += values[:, 0].std()
    values[2503, 6] = 0.1
    outputs = (model := making.trained(making.frame(values[:2000]))).score(making.frame(values))[0]
    event = max(find_events(model, outputs), key=lambda event: event["peak"])
    assert {entry["tag"] for entry in event["tags"][:2]} == {"t0", "t6"}


@pytest.mark.parametrize("length", [1, 3])
def test_a_short_spike_is_shown_by_its_own_reading(model, healthy, length):
    def spike(values):
        values[500 : 500 + length, VIBRATION] = 9

    event = max(find_events(model, model.score(changed(healthy, spike))[0]), key=lambda event: event["peak"])
    assert (event["tags"][0]["tag"], event["tags"][0]["reading"]) == ("vibration", 9)


def test_bursts_that_would_alarm_often_are_foretold_and_a_wait_outlasts_them():
    values, random = making.coupled(20_000, 6), np.random.default_rng(0)
    calm = making.trained(making.frame(values[:7000]))
    bursts = np.convolve(
        (random.random(20_000) < 0.003) * random.exponential(size=20_000), np.ones(4), "same"
    )
    values[:, :2] += bursts[:, None] * values[:, :2].std(axis=0)
    bursty, waiting = (making.trained(making.frame(values[:7000]), alarm={"for": wait}) for wait in (0, "2h"))
    said = [
        "bursts that cross" in " ".join(describe_alarm(each)["summary"]) for each in (calm, bursty, waiting)
    ]
    assert said == [False, True, False]
    shares = [each.score(making.frame(values[7000:]))[0]["alarm"].mean() for each in (bursty, waiting)]
    assert shares[0] > 0.002 > shares[1]
