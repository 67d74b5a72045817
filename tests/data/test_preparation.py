import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tagwatch import data
from tagwatch.data import binning
from tagwatch.data.feed import Feed
from tagwatch.data.recipe import recipe_for
from tagwatch.data.source import Readings
from tagwatch.errors import DataError, Learning, SpecError
from tagwatch.frame import concatenate
from tests.data.plant import MINUTE, TAGS, assert_same_rows, machine_of, readings

NAN = float("nan")


def frame_of(minutes=None, spec=None, **columns):
    minutes = range(len(next(iter(columns.values())))) if minutes is None else minutes
    time = [f"2026-01-01T{minute // 60:02}:{minute % 60:02}:00Z" for minute in minutes]
    return data.frame_from_columns(machine_of(**{"tags": list(columns)} | (spec or {})).spec, time, columns)


def train_on(table, **spec):
    return data.read_training(machine_of(**spec), data.source_of_pandas(table), None, None)


def ragged(seed):
    """Irregular times, holes in single tags and an outage of all."""
    random, table = np.random.default_rng(seed), readings(rows=3000, step="20s", seed=seed)
    table = table.mask(random.random(table.shape) < 0.3).assign(count=np.arange(3000.0) ** 1.1 % 2000)
    table.iloc[1000:1100, 1] = NAN
    return table[random.random(3000) < 0.8].drop(table.index[2000:2090], errors="ignore")


@pytest.mark.parametrize("method", ["mean", "median", "min", "max", "first", "last", "sum"])
@pytest.mark.parametrize("order", ["sorted", "late batch"])
def test_streamed_resampling_agrees_with_pandas(method, order, monkeypatch):
    monkeypatch.setattr(binning, "_BUFFERED_READINGS", 0)
    table, recipe = ragged(0)[TAGS], recipe_for(machine_of(resolution="2m", aggregation=method).spec)
    parts = [table[first : first + 350] for first in range(0, len(table), 350)]
    parts = parts if order == "sorted" else parts[1:] + parts[:1]
    bins = binning.collect(recipe, lambda: (Readings(part.index.asi8, part.to_numpy()) for part in parts))
    grouped = table.resample("2min")
    expected = grouped.agg(method).where(grouped.count() > 0)[grouped.size() > 0]
    np.testing.assert_array_equal(bins.time, expected.index.asi8)
    np.testing.assert_allclose(bins.values, expected, rtol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("spec", [{}, {"resolution": "2m"}, {"resolution": "1m", "hold": "12m"}], ids=str)
def test_polling_at_any_moments_gives_the_rows_of_the_whole_history(seed, spec):
    table = ragged(seed)
    options = {"count": {"kind": "counter"}} if spec else {}
    machine = machine_of(
        tags=list(table), tagOptions=options, runningWhen="`motor current` > 5", settlingTime="7m", **spec
    )
    source, start, end = data.source_of_pandas(table), table.index[0].value, table.index[-60].value
    feed, frames = Feed(source, start - start % (2 * MINUTE), lateness=0, patience=end - start), []
    for now in [*np.sort(np.random.default_rng(seed).integers(start, end, 60)).tolist(), end]:
        if query := feed.query(machine, now):
            frames.append(feed.advance(machine, query, list(source.read(query)).copy))
    polled = concatenate(frames)
    assert polled.time[-1] >= end - 6 * MINUTE
    assert_same_rows(polled, data.frame_from_pandas(machine.spec, table).between(None, polled.time[-1] + 1))


def test_a_value_is_held_forward_up_to_the_limit_and_never_backward():
    frame = frame_of(spec={"resolution": "1m", "hold": "2m"}, a=[None, 1, None, None, None, 5], b=[0] * 6)
    np.testing.assert_array_equal(frame.values[:, 0], [NAN, 1, 1, 1, NAN, 5])


def test_silence_makes_rows_only_where_a_hold_is_asked_for():
    assert len(frame_of([0, 9], {"resolution": "1m"}, a=[1, 2])) == 2
    assert frame_of([0, 9], {"resolution": "1m", "hold": "3m"}, a=[1, 2]).values.ravel().tolist() == [
        1,
        1,
        1,
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("minutes", "given", "expected"),
    [([2, 0], [1, 2], [2, 1]), ([0, 0], [1, 2], [2]), ([0, 1], [1, 2], [1.5]), ([0, 2], [1, 1e30], [1])],
    ids=["unsorted", "repeated", "one bin", "impossible"],
)
def test_posted_columns_are_prepared_like_any_other_readings(minutes, given, expected):
    assert frame_of(minutes, {"resolution": "2m"}, a=given).values.ravel().tolist() == expected


def test_a_counter_becomes_a_rate_and_its_reset_is_no_reading():
    spec = {"resolution": "1m", "hold": "0s", "tagOptions": {"a": {"kind": "counter"}}}
    frame = frame_of([0, 1, 3, 4, 5], spec, a=[100, 160, 400, 0, 30])
    np.testing.assert_array_equal(frame.values[:, 0], [NAN, 1, 2, NAN, 0.5])


@pytest.mark.parametrize(("options", "expected"), [({}, 355), ({"validRange": {"min": -180}}, -5)])
def test_angles_are_averaged_on_the_circle(options, expected):
    frame = frame_of(
        spec={"resolution": "2m", "tagOptions": {"a": {"kind": "angle", **options}}}, a=[340, 10]
    )
    assert frame.values[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a > 1", "0011"),
        ("0 < a <= 2 and not `b c` == 4", "0010"),
        ("a < 1 or abs(-a) * 2 - `b c` / 2 >= 5", "1001"),
        ("max(a, `b c`) ** 2 > 9", "1100"),
        ("a", "0111"),
    ],
)
def test_running_when_reads_as_it_is_written(expression, expected):
    frame = frame_of(
        spec={"tags": ["a"], "runningWhen": expression}, **{"a": [0, 1, 2, 3], "b c": [5, 4, 3, 2]}
    )
    assert "".join(str(int(flag)) for flag in frame.running) == expected
    assert frame.tags == ("a",)


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os').getcwd()",
        "a.real > 1",
        "a[0]",
        "[x for x in a]",
        "lambda: a",
        "a > 'b'",
        "a = 1",
        "1 > 0",
        "-" * 900 + "a",
    ],
    ids=range(9),
)
def test_running_when_is_not_python(expression):
    with pytest.raises(SpecError, match="runningWhen"):
        machine_of(runningWhen=expression)


def test_a_machine_settles_after_each_start():
    frame = frame_of(spec={"runningWhen": "a > 0", "settlingTime": "2m"}, a=[1, 0, 1, 1, 1, 0, 1, 1, 1])
    assert frame.running.astype(int).tolist() == [1, 0, 0, 0, 1, 0, 0, 0, 1]


def test_a_bin_in_which_the_machine_stops_or_starts_is_not_a_running_row():
    frame = frame_of(spec={"resolution": "2m", "runningWhen": "a > 5"}, a=[60, 60, 60, 0, 0, 60, 60, 60])
    assert frame.running.tolist() == [True, False, False, True]


def test_a_dead_running_sensor_keeps_the_last_verdict_a_while_and_then_blinds_nothing():
    frame = frame_of(spec={"runningWhen": "a > 0"}, a=[0] + [None] * 7, b=[1] * 8)
    assert frame.running.astype(int).tolist() == [0, 0, 0, 0, 0, 0, 1, 1]


def test_the_report_counts_the_rows_that_each_step_removed():
    table = readings()
    table.iloc[400:440] = NAN
    period = {"start": "2026-03-12T21:00:00Z", "end": "2026-03-12T21:30:00Z"}
    training = {"notBefore": "2026-03-12T20:10:00Z", "exclude": [period]}
    prepared = train_on(pd.concat([table, table[:5]]), runningWhen="flow > 0", training=training)
    removed = {"repeated time": 5, "no readings": 40, "before notBefore": 10, "excluded": 30, "stopped": 30}
    assert prepared.quality["removed"] == removed
    assert (prepared.quality["rowsRead"], prepared.quality["rows"], len(prepared.frame)) == (605, 490, 490)
    assert prepared.quality["gaps"] == {
        "count": 1,
        "longestSeconds": 2460,
        "longestAfter": "2026-03-13T02:39:00Z",
    }


def test_constant_frozen_and_dead_tags_are_told_apart():
    table = ragged(0).assign(constant=14.62, dead=NAN)
    table["pressure"] = (
        3.8e7 + np.random.default_rng(0).integers(0, 4, len(table)) + np.arange(len(table)) * 1e-3
    )
    table.iloc[300:900, 0] = 7.7
    tags = train_on(table, tags=list(table), resolution="3m").quality["tags"]
    assert [tag for tag in tags if tags[tag]["constant"]] == ["constant"]
    assert [tag for tag in tags if tags[tag]["dead"]] == ["dead"]
    assert [tag for tag in tags if tags[tag]["frozen"]] == ["flow"]


def test_a_machine_with_too_little_running_history_is_learning():
    with pytest.raises(Learning, match=r"learning \(9h of 14d\)") as caught:
        train_on(readings(), runningWhen="flow > 0", training={"minHistory": "14d"})
    assert caught.value.remaining_seconds == (14 * 1440 - 570) * 60


def test_events_keep_their_order_and_their_shared_times():
    machine = machine_of(tags=["code"], detector={"sequence": {}}, resolution="1h")
    body = (
        b'time,code\n2026-01-01 00:01,"b, c"\n2026-01-01 00:00,007\n2026-01-01 00:01,a\n2026-01-01 00:01,a\n'
    )
    assert data.frame_from_bytes(machine.spec, body, "text/csv").text["code"].tolist() == [
        "007",
        "b, c",
        "a",
        "a",
    ]


def test_posted_rows_give_the_same_frame_in_every_format():
    table, spec = (
        readings(),
        machine_of(
            resolution="5m", tagOptions={"flow": {"from": "FT1"}}, source={"where": {"pump": "P1"}}
        ).spec,
    )
    expected, arrow, stream = data.frame_from_pandas(spec, table), pa.table(table.reset_index()), io.BytesIO()
    assert len(expected) == 120
    with pa.ipc.new_stream(stream, arrow.schema) as writer:
        writer.write(arrow)
    for body in (
        table.to_csv().encode(),
        table.rename(columns={"flow": "FT1"}).to_parquet(),
        stream.getvalue(),
    ):
        assert_same_rows(data.frame_from_bytes(spec, body, ""), expected)
    columns = table.to_dict("list")
    for time in (
        table.index.map(pd.Timestamp.isoformat),
        table.index.strftime("%d/%m/%Y %H:%M"),
        table.index.asi8 // 10**6,
    ):
        assert_same_rows(data.frame_from_columns(spec, time.tolist(), columns), expected)


@pytest.mark.parametrize(
    ("time", "columns", "message"),
    [
        (None, {"a": [1], "bb": [2]}, "no tag 'b'; did you mean 'bb'"),
        (None, {"a": [1], "b": [2, 3]}, "'b' has 2 values but 'a' has 1"),
        (["2026-01-01"], {"a": [1, 2], "b": [2, 3]}, "'time' has 1 values"),
        (["yesterday"], {"a": [1], "b": [2]}, "cannot read the time 'yesterday'"),
        ([None], {"a": [1], "b": [2]}, "no time"),
        (["9999-01-01"], {"a": [1], "b": [2]}, "9999"),
        (None, {"a": [[1]], "b": [[2]]}, "flat list"),
        (None, {"a": 1, "b": 2}, "flat list"),
        (None, {"a": ["open"], "b": [2]}, "'a' holds text"),
    ],
)
def test_bad_posted_columns_are_refused_with_the_cause(time, columns, message):
    with pytest.raises(DataError, match=message):
        data.frame_from_columns(machine_of(tags=["a", "b"]).spec, time, columns)
