"""What every detector must do."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from tagwatch.store import Store
from tests import making

NUMERIC = {
    "standard": {},
    "linear": {"linear": {}},
    "autoencoder": {"autoencoder": {"epochs": 30, "learningRate": 0.01}},
    "lstm": {"lstm": {"epochs": 8, "lookback": 3, "layers": [8], "learningRate": 0.02}},
    "lstm forecast": {
        "lstm": {"mode": "forecast", "epochs": 8, "lookback": 3, "layers": [8], "learningRate": 0.02}
    },
    "kalman": {"kalman": {}},
    "kalman trend seasons": {"kalman": {"trend": True, "seasons": [{"period": "670m", "harmonics": 1}]}},
}
TEXT = {
    "sequence": {"sequence": {}},
    "sequence window": {"sequence": {"window": 4}},
    "sequence time window": {"sequence": {"window": "35m"}},
    "sequence multiHot": {"sequence": {"encoding": "multiHot", "length": 3}},
}
DETECTORS = NUMERIC | TEXT
TRAINING = slice(0, 800)
LATER = slice(800, 1100)

every = pytest.mark.parametrize("kind", DETECTORS)
numeric = pytest.mark.parametrize(
    "kind", [kind for kind in NUMERIC if "seasons" not in kind and "forecast" not in kind]
)


def history(kind, rows=1100):
    if kind in NUMERIC:
        return making.frame(making.coupled(rows, 5))
    random = np.random.default_rng(0)
    return making.text_frame([f"a{random.integers(4)} b{random.integers(30)} c" for _ in range(rows)])


def fit(kind, rows, **fields):
    smoothing = {"smoothing": {"method": "smm", "window": 5}}
    return making.trained(rows.take(TRAINING), detector=DETECTORS[kind] | smoothing, **fields)


@cache
def model_of(kind):
    return fit(kind, history(kind))


def troubled(kind):
    """Later rows with missing readings, a stop, a gap and a fault."""
    rows = history(kind).take(LATER)
    time, running = rows.time.copy(), rows.running.copy()
    time[150:] += 100 * making.STEP
    running[80:90] = False
    if kind in NUMERIC:
        rows.values[20:25, 1] = rows.values[40] = np.nan
        rows.values[200:260, 2] += 15
    else:
        rows.text["code"][[20, 21, 40]] = None
        rows.text["code"][200:210] = "never seen"
    return replace(rows, time=time, running=running)


def assert_same(first, second, tolerance=1e-7):
    assert first.keys() == second.keys()
    for name, column in first.items():
        if column.dtype == object:
            assert column.tolist() == second[name].tolist(), name
        else:
            np.testing.assert_allclose(column, second[name], rtol=tolerance, atol=tolerance, err_msg=name)


@every
def test_a_saved_model_loads_whole(kind, tmp_path):
    model, rows = model_of(kind), troubled(kind)
    Store(tmp_path).publish(model)
    loaded = Store(tmp_path).load("pump")
    assert loaded.report == model.report
    assert_same(loaded.score(rows)[0].columns, model.score(rows)[0].columns, tolerance=1e-12)


@every
def test_the_same_seed_gives_the_same_model(kind):
    again = fit(kind, history(kind))
    assert_same(again.tensors, model_of(kind).tensors, tolerance=0)


@pytest.mark.parametrize("kind", ["autoencoder", "lstm"])
def test_another_seed_gives_another_network(kind):
    name = "detector/parameter/000"
    assert not np.allclose(
        fit(kind, history(kind), training={"seed": 1}).tensors[name], model_of(kind).tensors[name]
    )


@every
def test_no_row_depends_on_later_rows(kind):
    model, rows = model_of(kind), troubled(kind)
    whole, _ = model.score(rows)
    for end in (1, 30, 151, 205):
        assert_same(model.score(rows.take(slice(end)))[0].columns, whole.take(slice(end)).columns)


@every
@pytest.mark.parametrize(
    "cuts", [range(301), [0, 1, 41, 80, 85, 90, 150, 203, 300]], ids=["row by row", "in pieces"]
)
def test_in_pieces_equals_at_once(kind, cuts):
    model, rows = model_of(kind), troubled(kind)
    state, pieces = None, []
    for start, stop in pairwise(cuts):
        outputs, state = model.score(rows.take(slice(start, stop)), state)
        pieces.append(outputs.columns)
    joined = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    assert_same(joined, model.score(rows)[0].columns)


@every
def test_a_fresh_start_is_forgotten_within_the_warm_up(kind):
    model = model_of(kind)
    rows = history(kind, 1100 + model.warm_up)
    last = slice(-100, None)
    fresh, _ = model.score(rows.take(slice(1000, None)))
    whole, _ = model.score(rows)
    np.testing.assert_allclose(
        fresh["anomaly-score"][last], whole["anomaly-score"][last], rtol=1e-3, atol=1e-3
    )


@every
def test_a_fault_alarms_and_stopped_rows_have_no_score(kind):
    if kind == "sequence multiHot":
        pytest.skip("the plain recipe drops unknown tokens")
    outputs, _ = model_of(kind).score(troubled(kind))
    assert outputs["alarm"][200:215].any()
    assert outputs["alarm"][:200].mean() < 0.05
    assert np.isnan(outputs["anomaly-score"][80:90]).all()


@every
@pytest.mark.parametrize("rows", [0, 1])
def test_one_row_or_none_gives_every_output(kind, rows):
    model = model_of(kind)
    outputs, _ = model.score(history(kind).take(slice(900, 900 + rows)))
    assert outputs.columns.keys() == model.score(troubled(kind))[0].columns.keys()
    assert {len(column) for column in outputs.columns.values()} == {rows}


@numeric
def test_nothing_reaches_across_a_gap_but_a_slow_baseline(kind):
    model, rows = model_of(kind), troubled(kind)
    after_gap = model.score(rows)[0].take(slice(150, 200))
    assert np.isnan(after_gap["smooth-total-anomaly-scaled"][:4]).all()
    if kind != "standard":
        afresh, _ = model.score(rows.take(slice(150, 200)))
        np.testing.assert_allclose(after_gap["model-output"], afresh["model-output"])


@numeric
def test_a_dead_sensor_neither_blinds_the_others_nor_alarms(kind):
    rows = history(kind).take(LATER)
    rows.values[50:, 1] = np.nan
    outputs, _ = model_of(kind).score(rows)
    assert np.isnan(outputs["tag-anomaly-scaled"][50:, 1]).all()
    assert np.isfinite(outputs["total-anomaly-confidence"][50:]).all()
    assert outputs["alarm"].mean() < 0.05


@numeric
def test_losing_a_sensor_with_a_curved_relation_does_not_alarm(kind):
    load = np.sin(np.arange(1100) / 11) + np.sin(np.arange(1100) / 29) / 2
    noise = np.random.default_rng(0).normal(0, 0.2, (1100, 4))
    rows = making.frame(np.column_stack([30 * load, -5 * load**2, 9 * load, 6 * load]) + noise)
    model = fit(kind, rows)
    rows.values[:, 1] = np.nan
    assert model.score(rows.take(LATER))[0]["alarm"].mean() < 0.01


@numeric
def test_training_copes_with_constant_dead_patchy_and_explaining_tags(kind):
    rows = making.frame(making.coupled(1100, 7))
    rows.values[:, 0], rows.values[:, 1] = 14.62, np.nan
    rows.values[::7, 2] = np.nan
    outputs, _ = fit(kind, rows, targetTags=["t0", "t1", "t2", "t3", "t4"]).score(rows.take(LATER))
    outputs = outputs.take(slice(10, None))
    assert outputs.targets == ("t0", "t1", "t2", "t3", "t4")
    assert outputs["model-input"].shape[1] == 7
    np.testing.assert_allclose(outputs["model-output"][:, 0], 14.62)
    assert (outputs["anomaly-confidence"][:, 0] < 1e-3).all()
    assert np.isnan(outputs["anomaly-confidence"][:, 1]).all()
    for name in ("total-anomaly-confidence", "anomaly-score", "alarm-level"):
        assert np.isfinite(outputs[name]).all(), name
    assert outputs["alarm"].mean() < 0.05


@numeric
def test_one_wild_training_reading_does_not_blind_a_tag(kind):
    rows = history(kind)
    rows.values[100, 1] = -99_999
    rows.values[1000:, 1] += 3
    outputs, _ = fit(kind, rows).score(rows.take(LATER))
    assert outputs["alarm"][200:210].any()
    assert outputs["alarm"][:200].mean() < 0.05


@numeric
def test_a_sensor_that_came_late_in_training_is_left_out(kind):
    rows = history(kind)
    rows.values[:790, 1] = np.nan
    model = fit(kind, rows)
    assert model.report["data"]["screened"] == {"t1": "left out: too few readings"}
    assert model.score(rows.take(LATER))[0]["alarm"].mean() < 0.05


@numeric
def test_one_tag_is_enough(kind):
    rows = making.frame(making.coupled(1100, 1))
    outputs, _ = fit(kind, rows).score(rows.take(LATER))
    assert np.isfinite(outputs["total-anomaly-confidence"][10:]).all()


@numeric
def test_a_small_movement_of_a_large_reading_is_not_lost(kind):
    rows = history(kind)
    rows.values[:, 1] += 3.8e7
    model = fit(kind, rows)
    error = model.score(rows.take(LATER))[0]["tag-anomaly-unscaled"][10:, 1]
    assert np.median(error) < 0.3 * rows.values[:, 1].std()
