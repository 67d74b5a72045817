import math
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

import tagwatch
from tagwatch.detectors import guard
from tagwatch.detectors.kalman import design
from tests import making

LEVEL_NOISE = 0.2  # beside a reading noise of 1


def wandering(rows, tags, seed=0):
    random = np.random.default_rng(seed)
    return (
        100
        + np.cumsum(random.normal(0, LEVEL_NOISE, (rows, tags)), axis=0)
        + random.normal(size=(rows, tags))
    )


def fit(values, **settings):
    return making.trained(making.frame(values), detector={"kalman": settings, "thresholds": {"folds": 1}})


@cache
def usual_model(guarded=True):
    return fit(wandering(3000, 2), guard=guarded)


def score(model, values):
    return model.score(making.frame(values))[0]


@pytest.mark.parametrize(
    ("reading", "mean", "likelihood", "predicted", "filtered", "expected", "anomalous"),
    [(0, 0.1, -1, (40, 3), (80, 1), (80, 1), False), (1, 10, -40, (20, 6), (180, 2), (20, 6), True)],
)
def test_the_guard_keeps_the_filtered_or_the_predicted_state(
    reading, mean, likelihood, predicted, filtered, expected, anomalous
):
    density = guard.alternative_log_density(guard.StudentT.of(1), reading - mean, 1.0)
    odds, responsibility, _ = guard.weigh(likelihood, density, prior=0.01, scaling=10)
    np.testing.assert_allclose(
        guard.interpolate(responsibility, np.array(filtered), np.array(predicted)), expected
    )
    assert (odds > 0) == anomalous


def test_cauchy_has_the_stated_scale():
    expected = stats.cauchy.logpdf(3.0, scale=math.sqrt(4 * math.e / (8 * math.pi)))
    assert guard.student_t(guard.StudentT.of(1), 3.0, 4.0) == pytest.approx(expected, abs=1e-9)


def test_student_t_has_the_entropy_of_the_gaussian():
    shape = guard.StudentT.of(4)
    same = stats.t(4, scale=math.sqrt(shape.width / 4))
    assert guard.student_t(shape, 1.5, 1.0) == pytest.approx(same.logpdf(1.5))
    assert same.entropy() == pytest.approx(stats.norm.entropy())


@pytest.mark.parametrize("settings", [{}, {"trend": True, "seasons": [{"period": "4h", "harmonics": 2}]}])
def test_with_the_guard_off_it_is_statsmodels_filter(settings):
    from scipy.linalg import block_diag

    values = wandering(700, 3)
    detector = fit(values[:400], guard=False, **settings).detector
    values[450:460, 1] = values[500] = np.nan
    rows, tensors = making.frame(values).take(slice(400, None)), detector.tensors
    size = tensors["mean"].shape[1]
    transition = np.eye(size)
    transition[0, 1:2] = 1

    theirs = KalmanFilter(k_endog=3, k_states=3 * size, tolerance=0)
    theirs.bind(np.ascontiguousarray(rows.values - tensors["centre"]))
    theirs["design"] = np.stack(
        [np.kron(np.eye(3), row) for row in design(detector.settings, rows.time)], axis=-1
    )
    theirs["transition"], theirs["selection"] = np.kron(np.eye(3), transition), np.eye(3 * size)
    theirs["state_cov"], theirs["obs_cov"] = (
        np.diag(tensors["process_noise"].ravel()),
        np.diag(tensors["reading_noise"]),
    )
    theirs.initialize_known(tensors["mean"].ravel(), block_diag(*tensors["covariance"]))
    result = theirs.filter()

    state = replace(detector.start, unseen=np.zeros(3, bool))
    for row in range(len(rows)):
        detection, state = detector.run(rows.take(slice(row, row + 1)), state)
        mean, covariance, _ = state.filter
        np.testing.assert_allclose(mean.ravel(), result.predicted_state[:, row + 1], rtol=0, atol=1e-8)
        np.testing.assert_allclose(
            block_diag(*covariance), result.predicted_state_cov[..., row + 1], rtol=0, atol=1e-8
        )
        assert -np.nan_to_num(detection.extras["loss"][0]) == pytest.approx(result.llf_obs[row], abs=1e-8)


def test_a_spike_hardly_shifts_the_next_predictions():
    clean = wandering(200, 2, seed=1)
    spiked = clean.copy()
    spiked[100, 0] += 50
    guarded, unguarded = (
        np.abs(score(model, spiked)["model-output"] - score(model, clean)["model-output"])[101:121, 0]
        for model in (usual_model(True), usual_model(False))
    )
    assert (guarded <= unguarded / 10).all()


@pytest.mark.parametrize("alternative", ["cauchy", "studentT"])
def test_outliers_in_training_do_not_inflate_the_noise(alternative):
    values, random = wandering(20_000, 3), np.random.default_rng(5)
    outliers = random.random(values.shape) < 0.02
    tensors = fit(
        values + 50 * outliers * random.choice([-1, 1], values.shape), alternative=alternative
    ).detector.tensors
    np.testing.assert_allclose(tensors["reading_noise"], 1, rtol=0.1)
    np.testing.assert_allclose(np.sqrt(tensors["process_noise"]), LEVEL_NOISE, rtol=0.1)


def test_outliers_in_training_do_not_raise_the_alarm_line():
    values = wandering(3200, 2)
    values[:3000:50, 0] += 50
    values[3100, 1] += 10
    assert score(fit(values[:3000]), values[3000:])["alarm"][[99, 100]].tolist() == [0, 1]


@pytest.mark.parametrize("size", [10, 50])
def test_a_lasting_step_alarms_and_is_then_followed(size):
    values = wandering(300, 2, seed=2)
    values[100:, 0] += size
    outputs = score(usual_model(), values)
    assert outputs["alarm"][100:110].any()
    assert (outputs["anomaly-probability"][100:105] > 0.99).all()
    assert (outputs["anomaly-score"][130:] < 0).mean() > 0.99
    assert outputs["tag-anomaly-unscaled"][130:, 0].mean() < 1.2


def test_a_fresh_start_far_from_the_trained_level_raises_no_alarm():
    outputs = score(usual_model(), wandering(50, 2, seed=3) + 5000)
    assert np.isnan(outputs["anomaly-score"][0])
    assert (outputs["anomaly-score"][1:] < 0).all()


def test_a_season_that_slips_is_followed():
    row, random = np.arange(9000), np.random.default_rng(4)
    rows = making.frame(30 * np.sin(row / 23) + 15 * np.sin(row / 61) + random.normal(0, 0.2, 9000))
    model = making.trained(rows.take(slice(4500)), detector={"kalman": {"seasons": [{"period": "1d"}]}})
    assert model.score(rows)[0]["alarm"][4500:].mean() < 0.005


def test_constant_and_rounded_tags_do_not_add_up_to_an_anomaly():
    values, random = wandering(5000, 20), np.random.default_rng(3)
    values[:, :5] = 14.62
    values[:, 5:10] = np.round(random.normal(0, [0.15, 0.2, 0.3, 0.4, 0.6], (5000, 5))) / 2
    assert (score(fit(values[:2500]), values[2500:])["anomaly-score"][1:] > 0).mean() < 0.005


def test_one_bad_tag_among_200_is_found():
    values = wandering(700, 200)
    values[650, 17] += 8
    outputs = score(fit(values[:500]), values[500:])
    assert outputs["anomaly-score"][150] > 0
    assert np.nanargmax(outputs["anomaly-score"]) == 150
    assert outputs.blame[150].argmax() == 17


def test_seasons_and_trend_are_predicted():
    row, random = np.arange(3000), np.random.default_rng(4)
    values = 0.05 * row + 30 * np.sin(2 * np.pi * row / 24) + random.normal(size=3000)
    model = fit(values[:2000], trend=True, seasons=[{"period": "4h"}])
    outputs, _ = model.score(making.frame(values).take(slice(2000, None)))
    assert outputs["tag-anomaly-unscaled"][50:].mean() < 0.9


def test_any_function_can_be_the_alternative(tmp_path):
    def cauchy(error, deviation):
        return torch.distributions.Cauchy(0.0, deviation * math.sqrt(math.e / (8 * math.pi))).log_prob(error)

    def laplace(error, deviation):
        return -(error / (5 * deviation)).abs() - (10 * deviation).log()

    rows, spec = (
        pd.DataFrame(wandering(400, 2), columns=["a", "b"]),
        {"detector": {"kalman": {"trend": True}}},
    )
    built_in, same, other = (tagwatch.train(rows, spec, alternative=each) for each in (None, cauchy, laplace))
    expected = built_in.score(rows)["anomaly-score"]
    np.testing.assert_allclose(same.score(rows)["anomaly-score"], expected, atol=0.01)
    assert not np.allclose(other.score(rows)["anomaly-score"], expected, atol=0.1)
    with pytest.raises(tagwatch.TagwatchError, match="holds no code"):
        other.save(tmp_path)
