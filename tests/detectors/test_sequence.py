from functools import cache

import numpy as np
from benchmarks.codes import hdfs_f1, part_codes

from tagwatch.detectors.multi_hot import encode, mean_squared_difference
from tagwatch.detectors.tokens import Vocabulary
from tests import making
from tests.shared_data import DATA, needs_data


def fit(cells, **settings):
    return making.trained(making.text_frame(cells), detector={"sequence": settings})


def score(model, cells):
    return model.score(making.text_frame(cells))[0]


@cache
def codes_and_model():
    codes = part_codes(60_000, distinct=8000)
    return [code.split() for code in codes[50_000:]], fit(codes[:50_000])


def test_never_seen_tokens_rank_above_the_99th_percentile_and_are_named():
    codes, model = codes_and_model()
    outputs = score(
        model,
        [" ".join([*code[: n % 4], f"new{n}", *code[n % 4 + 1 :]]) for n, code in enumerate(codes[:300])],
    )
    assert (outputs["percentile-rank"] > 99).all()
    assert [names.split()[0] for names in outputs["unexpected-tokens"]] == [f"new{n}" for n in range(300)]


def test_a_never_seen_token_ranks_highest_even_where_new_tokens_are_common():
    model = fit([f"job {n if n % 10 == 0 else 'usual'}" for n in range(2000)])
    assert score(model, ["job other"])["percentile-rank"][0] > 99


def test_codes_with_a_part_missing_or_two_swapped_rank_above_the_99th_percentile():
    codes, model = codes_and_model()
    random, short, swapped = np.random.default_rng(1), [], []
    for code in codes[:500]:
        first, second = random.choice(4, 2, replace=False)
        short.append(" ".join(np.delete(code, first)))
        parts = list(code)
        parts[first], parts[second] = parts[second], parts[first]
        swapped.append(" ".join(parts))
    for malformed in (short, swapped):
        assert (score(model, malformed)["percentile-rank"] > 99).mean() >= 0.95


def test_healthy_codes_alarm_about_as_often_as_asked():
    codes, model = codes_and_model()
    assert score(model, [" ".join(code) for code in codes])["alarm"].mean() < 0.0025


def test_wrong_counts_and_order_are_seen_and_named():
    model = fit(["open read read close", "open write close"] * 200)
    outputs = score(
        model, ["open write close", "open read read", "open write write write close", "write open close"]
    )
    assert outputs["alarm"].tolist() == [0, 1, 1, 1]
    assert outputs["missing-tokens"].tolist() == ["", "close", "", ""]
    assert outputs["unexpected-tokens"].tolist() == ["", "", "write", "write open"]


def test_order_is_ignored_where_the_training_rows_show_it_to_be_noise():
    random, tokens = np.random.default_rng(0), [f"e{n}" for n in range(40)]
    model = fit([" ".join(random.permutation(tokens[: 38 + n % 3])) for n in range(150)])
    assert not score(model, [" ".join(random.permutation(tokens)) for _ in range(200)])["alarm"].any()


def test_a_window_over_a_stream_sees_a_skipped_event():
    cycle = ["fill", "heat", "stir", "drain", "rinse"]
    outputs = score(fit(cycle * 200, window=6), cycle * 4 + ["fill", "stir", "drain", "rinse"] + cycle * 3)
    assert np.isnan(outputs["anomaly-score"][:5]).all()
    assert np.flatnonzero(outputs["alarm"])[0] == 21
    assert not outputs["alarm"][-8:].any()


def test_the_plain_recipe_keeps_frequent_tokens_cuts_and_takes_the_mean_squared_error():
    vocabulary = Vocabulary(Vocabulary.store(list("abcde")))
    vectors = encode(vocabulary, [("a", "?", "b", "a", "e"), ("d",)], length=3)
    assert vectors.astype(int).tolist() == [[1, 1, 0, 0, 0], [0, 0, 0, 1, 0]]
    rebuilt = np.array([[1, 1, 0, 0, 0], [1, 1, 1, 0, 0], [1, 0, 1, 0, 0]]).T
    assert mean_squared_difference(vectors[:1].T * 1.0, rebuilt).tolist() == [0, 0.2, 0.4]


def test_the_plain_recipe_ranks_among_training_scores_and_ties_take_the_lower_rank():
    cells = ["a b"] * 60 + ["a c"] * 30 + ["d e f"] * 9 + ["rare"]
    model = fit(
        list(np.random.default_rng(0).permutation(cells)), encoding="multiHot", vocabulary=6, length=4
    )
    assert "rare" not in model.detector.scorer.vocabulary.tokens
    outputs = score(model, cells)
    scores = outputs["anomaly-score"]
    np.testing.assert_allclose(outputs["percentile-rank"], (scores[None] < scores[:, None]).sum(axis=1))
    assert score(model, ["b e"])["percentile-rank"][0] == 100


def test_a_group_scores_the_weighted_mean_of_its_rows():
    def rows(cells, batches, weights):
        return making.text_frame(cells, {"quantity": weights}, batch=batches)

    settings = {"groupBy": "batch", "weight": "quantity"}
    model = making.trained(rows(["a b", "a c"] * 50, ["x"] * 100, [1] * 100), detector={"sequence": settings})
    outputs, _ = model.score(rows(["a b", "zzz", "a", "a c"], ["x", "y", "x", "y"], [3, 1, 1, 4]))
    scores = outputs["anomaly-score"]
    np.testing.assert_allclose(
        outputs["group-score"][2:], [(3 * scores[0] + scores[2]) / 4, (scores[1] + 4 * scores[3]) / 5]
    )


@needs_data
def test_hdfs_reaches_the_published_f1():
    assert hdfs_f1(DATA / "hdfs", {}, seed=0)["f1"] >= 0.976
