from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tagwatch.detectors import Detection
from tagwatch.errors import SpecError
from tagwatch.frame import Frame
from tagwatch.scoring.alarm_description import describe_setting
from tagwatch.scoring.alarms import Alarms
from tagwatch.scoring.calibration import calibrate
from tagwatch.scoring.runs import find_breaks
from tests import making
from tests.making import START, STEP

NOISE = np.random.default_rng(0).exponential(size=10_000)
HIGH, HELD, LOW, STOP = 2.0, 0.9, 0.1, np.nan


def alarms_for(scores=NOISE, detector=None, **alarm):
    """Of a machine whose tag `weather` ranged from 0 to 1, and is no target."""
    if detector:
        spec = making.machine(["code"], detector=detector, alarm=alarm).spec
        return Alarms(spec, calibrate(spec, making.text_frame(["a"] * len(scores)), scores), STEP)
    spec = making.machine(["load", "weather"], targetTags=["load"], detector={"linear": {}}, alarm=alarm).spec
    frame = making.frame(np.linspace([0, 0], [1, 1], len(scores)), spec.tags)
    return Alarms(spec, calibrate(spec, frame, scores), STEP)


def run(alarms, scores, weather=0.5, cuts=()):
    scores = np.asarray(scores, dtype=float)
    values = np.column_stack([np.zeros(len(scores)), np.broadcast_to(weather, len(scores))])
    frame = Frame(START + STEP * np.arange(len(scores)), ("load", "weather"), values, ~np.isnan(scores))
    breaks, state, pieces = find_breaks(frame, 10 * STEP), None, []
    for first, after in pairwise([0, *cuts, len(scores)]):
        part = slice(first, after)
        columns, state = alarms.run(
            frame.take(part), breaks[part], Detection(None, scores[part], None), state
        )
        pieces.append(columns)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}, state


def at_levels(alarms, levels, **options):
    columns, state = run(alarms, alarms.line.score + (np.array(levels) - 1) * alarms.line.span, **options)
    return columns["alarm"].tolist(), state


def test_an_alarm_opens_over_the_line_and_closes_only_well_under_it():
    assert at_levels(alarms_for(), [HELD, HIGH, HELD, HELD, LOW, HELD])[0] == [0, 1, 1, 1, 0, 0]


def test_an_alarm_waits_for_its_duration_and_a_dip_or_a_stop_starts_the_wait_again():
    levels = [HIGH] * 3 + [HELD] + [HIGH] * 2 + [STOP] + [HIGH] * 5
    alarm, state = at_levels(alarms_for(**{"for": "30m"}), levels)
    assert alarm == [0] * 10 + [1, 1]
    assert state.since == START + 10 * STEP


def test_a_bare_number_waits_for_that_many_rows():
    assert at_levels(alarms_for(**{"for": 3}), [HIGH] * 5)[0] == [0, 0, 0, 1, 1]


def test_rows_with_no_times_refuse_a_wait_in_minutes():
    with pytest.raises(SpecError, match="give a count of rows"):
        making.trained(replace(making.frame(making.coupled(300, 2)), timed=False), alarm={"for": "30m"})


def test_a_wait_too_long_for_the_history_barely_lowers_the_line():
    assert alarms_for(**{"for": "7d"}).line.score > np.quantile(NOISE, 0.99)


def test_a_stop_does_not_end_an_alarm_even_while_windows_refill():
    alarm, state = at_levels(alarms_for(), [LOW, HIGH, *[STOP] * 200, *[LOW] * 6, HIGH])
    assert alarm == [0] + [1] * 208
    assert state.since == START + STEP


def test_an_alarm_ends_on_a_mended_machine_that_only_runs_briefly():
    assert at_levels(alarms_for(), [HIGH, *[STOP, LOW, LOW, LOW] * 6])[0][-1] == 0


def test_an_intermittent_fault_holds_its_alarm_but_a_steady_one_ends_at_once():
    alarms = alarms_for()
    assert at_levels(alarms, [HIGH] * 100 + [LOW])[0][-1] == 0
    alarm, _ = at_levels(alarms, ([HIGH] * 30 + [LOW] * 20) * 4 + [LOW] * 60)
    assert alarm[30:50] == [0] * 20
    assert all(alarm[50:240])
    assert alarm[-1] == 0


def test_rows_out_of_range_raise_no_alarm_and_do_not_cut_a_fault_short():
    alarms = alarms_for()
    alarm, state = at_levels(alarms, [HIGH] * 100, weather=1.5)
    assert not any(alarm)
    assert state.out_of_range == "weather"
    assert all(at_levels(alarms, [HIGH] * 100, weather=[0.5] * 20 + [1.5] * 40 + [0.5] * 40)[0])
    assert at_levels(alarms, [HIGH] * 200, weather=[0.5] * 20 + [1.5] * 180)[0][-1] == 0


def random_history(seed):
    random = np.random.default_rng(seed)
    lengths = random.geometric(random.choice([0.03, 0.3], 60))
    levels = np.repeat(random.choice([HIGH, HELD, LOW, LOW, LOW, STOP], 60), lengths)
    return random, levels, np.repeat(random.choice([0.5, 1.5], 60, p=[0.9, 0.1]), lengths)


@pytest.mark.parametrize("seed", range(30))
def test_any_cutting_into_pieces_gives_the_same_alarms(seed):
    random, levels, weather = random_history(seed)
    alarms = alarms_for(**({"for": "20m"} if seed % 2 else {}))
    cuts = np.flatnonzero(random.random(len(levels)) < (1 if seed % 3 == 0 else 0.1))
    assert at_levels(alarms, levels, weather=weather, cuts=cuts) == at_levels(alarms, levels, weather=weather)


def test_a_replay_that_has_settled_gives_the_same_alarm_and_start_as_a_long_run():
    alarms, settled = alarms_for(**{"for": "20m"}), 0
    for seed in range(30):
        _, levels, weather = random_history(seed)
        whole, truth = at_levels(alarms, levels, weather=weather)
        for first in range(0, len(levels), 60):
            alarm, state = at_levels(alarms, levels[first:], weather=weather[first:])
            if alarms.has_settled(np.array(alarm)[~np.isnan(levels[first:])], alarms.warm_up):
                settled += 1
                assert alarm[-1] == whole[-1]
                assert not alarm[-1] or state.since + first * STEP == truth.since
    assert settled > 100


@pytest.mark.parametrize("memory", [1, 10])
@pytest.mark.parametrize(
    "alarm", [{"falseAlarmRate": 0.001}, {"falseAlarmRate": 0.01, "for": "30m"}, {"falseAlarmRate": 0.2}]
)
def test_the_share_of_time_in_alarm_counts_persistence_and_hysteresis(memory, alarm):
    scores = np.convolve(np.random.default_rng(1).chisquare(3, 200_000), np.ones(memory), "valid")
    share = run(alarms_for(scores[:12_000], **alarm), scores[12_000:])[0]["alarm"].mean()
    assert 0.5 < share / alarm["falseAlarmRate"] < 2


def test_the_rank_is_the_share_of_healthy_scores_below():
    ranks = run(alarms_for(), [-1, np.median(NOISE), np.quantile(NOISE, 0.999), 100, STOP])[0][
        "percentile-rank"
    ]
    np.testing.assert_allclose(ranks[:2], [0, 50], atol=0.25)
    np.testing.assert_allclose(ranks[2:], [99.9, 100, np.nan], atol=0.01)


def test_faults_among_the_training_scores_are_reported_and_do_not_raise_the_line():
    spoiled = NOISE.copy()
    spoiled[2000:2600] += 30
    spoiled[7000:7050] += 500
    alarms = alarms_for(spoiled)
    assert alarms.line.score == pytest.approx(alarms_for().line.score, rel=0.05)
    assert len(describe_setting(alarms)["suspectedFaults"]) == 2
    assert "look like faults" in describe_setting(alarms)["summary"][-1]


def test_what_recurs_throughout_training_counts_as_healthy():
    daily = NOISE + 30 * (np.arange(len(NOISE)) % 144 < 8)
    assert alarms_for(daily).line.score > 30


def test_independent_rows_alarm_one_by_one_and_ties_with_the_line_do_not():
    scores = np.repeat([0.0, 1.0, 2.0, 3.0], [9000, 990, 6, 4])
    columns, _ = run(alarms_for(scores, detector={"sequence": {}}), [0, 1, 2, 1, STOP, 0, 9])
    assert columns["alarm"][[0, 1, 2, 3, 5, 6]].tolist() == [0, 0, 1, 0, 0, 1]
    np.testing.assert_allclose(columns["percentile-rank"], [0, 90, 99.9, 90, np.nan, 0, 100])


def test_scores_that_never_varied_give_a_finite_level():
    columns, _ = run(alarms_for(np.zeros(500)), [0, 1])
    assert columns["alarm"].tolist() == [0, 1]
    assert np.isfinite(columns["alarm-level"]).all()


def test_the_setting_is_explained_in_false_alarms_a_year():
    described = describe_setting(alarms_for())
    events = np.diff(run(alarms_for(), np.random.default_rng(2).exponential(size=525_600))[0]["alarm"]) == 1
    assert described["falseAlarmsPerYear"] == pytest.approx(events.sum() / 10, rel=0.5)
    assert described["enoughHistory"]
    assert "too short to tell" in " ".join(describe_setting(alarms_for(NOISE[:500]))["summary"])
