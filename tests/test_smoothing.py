from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwatch.scoring.smoothing import smooth
from tagwatch.spec.detectors import Smoothing
from tagwatch.training.thresholds import highest_held

METHODS = ["smm", "sma", "ewma"]


def smoothed(method, window, values, cuts=()):
    state, pieces = None, []
    for start, stop in pairwise([0, *sorted(cuts), len(values)]):
        if stop > start:
            flags = np.ones(stop - start, bool), np.arange(start, stop) == 0
            piece, state = smooth(Smoothing(method=method, window=window), values[start:stop], *flags, state)
            pieces.append(piece)
    return np.concatenate(pieces)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(METHODS), st.integers(1, 40), st.integers(1, 600), st.lists(st.floats(0, 1), max_size=4)
)
def test_smoothing_in_any_pieces_is_pandas_own(method, window, rows, cuts):
    random = np.random.default_rng(rows)
    values = random.exponential(size=(rows, 2))
    values[1:, 1][random.random(rows - 1) < 0.2] = np.nan
    table = pd.DataFrame(values)
    if method == "ewma":
        expected = table.ewm(span=window).mean().where(table.notna())
    else:
        rolling = table.rolling(window, min_periods=(window + 1) // 2)
        expected = rolling.median() if method == "smm" else rolling.mean()
        expected[: window - 1] = np.nan
    np.testing.assert_allclose(smoothed(method, window, values, [int(cut * rows) for cut in cuts]), expected)


@pytest.mark.parametrize("method", METHODS)
def test_one_enormous_error_is_forgotten(method):
    values = np.ones((3000, 1))
    values[10] = 1e60
    assert smoothed(method, 6, values)[-1] == pytest.approx(1)


def test_a_held_error_does_not_count_across_a_break_but_does_across_missing_readings():
    errors = np.array([[0, 0, 0, 5, 5, 5, 5, 0, 0], [2, np.nan, 2, 2, 0, 0, 0, 0, 0]], dtype=float).T
    assert highest_held(errors, np.arange(9) == 5, 3).tolist() == [0, 2]
    assert highest_held(errors, np.zeros(9, bool), 3).tolist() == [5, 2]
