"""Live scoring on a simulated clock."""

import numpy as np
import pytest

from tagwatch import data
from tagwatch.errors import Learning, LimitError
from tagwatch.server import history, live, status
from tagwatch.server.fleet import ServedFleet
from tagwatch.server.follower import Follower
from tagwatch.training.models import train_model
from tests.data.plant import MINUTE, machine_of, ns, readings

TAGS = ["flow", "head", "motor current", "bearing temp", "vibration", "speed"]
DAY = 1440 * MINUTE
TRAINED, FAULT = ns("2026-02-01"), ns("2026-02-10")


def trained(machine, source, start, end):
    return train_model(machine, data.read_training(machine, source, start, end).frame)


def start_server(model, source, now):
    fleet = ServedFleet()
    fleet.put(model.machine, model, source)
    follower = Follower(fleet.find(model.machine.name), model, source)
    live.catch_up([follower], now)
    return follower


def state_at(follower, now):
    live.poll([follower], now)
    return status.current(follower.served, now)


def simulated(*faults, **spec):
    faults = [{"tag": "head", "start": "2026-02-10T00:00:00Z", **fault} for fault in faults]
    spec = {"tags": TAGS, "resolution": "10m", "detector": {}, "source": {"faults": faults}} | spec
    machine = machine_of({"simulated": {}}, **spec)
    source = data.open_source(machine.source, data.Access())
    return trained(machine, source, TRAINED - 30 * DAY, TRAINED), source


class Export:
    """A file that grows as the clock runs, from readings every 20 seconds."""

    def __init__(self, folder, **spec):
        self.path, self.rows = folder / "export.csv", readings(rows=9000, step="20s")
        self.rows.iloc[7000:8000, 2] += 8
        self.rows.iloc[6500:6560, :2] = 0
        self.start = self.rows.index[0].value
        self.machine = machine_of(**{"resolution": "1m", "runningWhen": "flow > 1"} | spec)
        self.write(2000)
        self.model = trained(self.machine, self.open(), None, None)

    def open(self):
        return data.open_source(self.machine.source, data.Access(self.path.parent))

    def write(self, minutes):
        self.path.write_text(self.rows[: int(minutes * 3)].to_csv())

    def at(self, minutes):
        return self.start + int(minutes * MINUTE)


@pytest.mark.parametrize(
    "spec",
    [
        {"detector": {}},
        {"detector": {"linear": {}, "smoothing": {"method": "sma", "window": 30}}, "resolution": None},
    ],
    ids=["default detector", "smoothed raw rows"],
)
def test_live_outputs_equal_scoring_the_file_across_a_restart_and_an_outage(tmp_path, spec):
    export = Export(tmp_path, **spec)
    follower, pieces = start_server(export.model, export.open(), export.at(2000)), []
    for minutes in np.arange(2013.4, 3000, 37.4):
        export.write(minutes - 9.1)  # the export lags the clock, and ends inside a bin
        if 2200 < minutes < 2300:
            export.path.unlink()
            assert state_at(follower, export.at(minutes)).state == "source error"
        elif 2500 < minutes < 2540:
            before = follower.served.status
            follower = start_server(export.model, export.open(), export.at(minutes))
            assert follower.served.status.alarm_since == before.alarm_since is not None
        else:
            pieces += live.poll([follower], export.at(minutes))
    export.write(3000)
    whole = export.model.score(data.frame_from_file(export.machine.spec, export.path))[0]
    assert sum(map(len, pieces)) * export.model.step > 900 * MINUTE
    for piece in pieces:
        same = whole.take(np.searchsorted(whole.time, piece.time))
        np.testing.assert_array_equal(piece.time, same.time)
        for name, column in piece.columns.items():
            np.testing.assert_allclose(column, same[name], rtol=1e-4, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("kind", ["step", "wear", "relation"])
def test_a_restart_during_a_long_fault_keeps_the_alarm_and_its_start(kind):
    model, source = simulated({"kind": kind})
    follower = start_server(model, source, TRAINED)
    assert follower.served.status.state in ("normal", "stopped")
    for day in range(1, 51):
        before = state_at(follower, TRAINED + day * DAY)
    after = start_server(model, source, TRAINED + 50 * DAY).served.status
    assert before.alarm_since is not None
    assert (after.state, after.alarm_since, after.top_tag) == (before.state, before.alarm_since, "head")
    assert after.alarm_level == pytest.approx(before.alarm_level, rel=1e-3)
    if kind == "step":
        assert FAULT <= after.alarm_since < FAULT + 120 * MINUTE


def test_old_data_never_looks_healthy(tmp_path):
    export = Export(tmp_path)
    follower = start_server(export.model, export.open(), export.at(2000))
    assert state_at(follower, export.at(2005)).state == "normal"
    assert status.current(follower.served, export.at(2030)).state == "stale"  # although nothing has polled
    assert "the newest row is from 2026-03-14T05:19:00Z" in state_at(follower, export.at(2030)).message
    export.write(2030)
    assert state_at(follower, export.at(2031)).state == "normal"


def test_an_export_from_long_ago_shows_its_last_row_as_stale(tmp_path):
    export = Export(tmp_path)
    years_later = export.start + 3000 * DAY
    found = state_at(start_server(export.model, export.open(), years_later), years_later)
    assert (found.state, found.time) == ("stale", export.at(1999))


def test_a_stopped_machine_is_stopped_and_raises_no_alarm(tmp_path):
    export = Export(tmp_path)
    export.write(2180)
    found = state_at(start_server(export.model, export.open(), export.at(2180)), export.at(2181))
    assert (found.state, found.alarm_since) == ("stopped", None)


def test_one_dead_sensor_is_named_and_does_not_blind_the_machine():
    model, source = simulated(
        {"kind": "dead", "tag": "flow"}, {"kind": "step", "start": "2026-02-12T00:00:00Z"}
    )
    follower = start_server(model, source, FAULT + DAY)
    assert (follower.served.status.state, follower.served.status.missing_tags) == ("normal", ("flow",))
    found = state_at(follower, FAULT + 3 * DAY)
    assert (found.state, found.top_tag, found.message) == ("alarm", "head", "no readings from flow")


def test_a_machine_with_no_model_is_learning():
    fleet = ServedFleet()
    fleet.put("new", None, None, Learning("learning (3d of 14d)"))
    assert status.current(fleet.find("new"), 0) == status.Status("learning", "learning (3d of 14d)")


def test_one_machines_missing_file_is_that_machines_alone(tmp_path):
    export, other = (
        Export(tmp_path, source={"path": "export.csv"}),
        machine_of(name="other", source={"path": "other.csv"}),
    )
    source = export.open()
    (tmp_path / "other.csv").write_bytes(export.path.read_bytes())
    models = [trained(other, source, None, None), export.model]
    followers = [start_server(model, source, export.at(2000)) for model in models]
    (tmp_path / "other.csv").unlink()
    export.write(2010)
    live.poll(followers, export.at(2011))
    assert [follower.served.status.state for follower in followers] == ["source error", "normal"]


def test_what_a_long_outage_left_to_read_is_streamed_and_not_held(monkeypatch):
    model, source = simulated()
    followers = [start_server(model, source, TRAINED) for _ in range(2)]
    monkeypatch.setattr(source, "read_many", None)
    assert [len(outputs) for outputs in live.poll(followers, TRAINED + 10 * DAY)] == [1440, 1440]


def test_a_range_is_complete_from_its_first_row_and_its_events_have_their_true_start():
    model, source = simulated({"kind": "step"}, detector={"smoothing": {"method": "smm", "window": 50}})
    start, end = FAULT + 20 * DAY, FAULT + 21 * DAY
    whole = model.score(data.read_range(model.machine, source, TRAINED, end))[0]
    part = history.score_range(model, source, start, end)
    assert (len(part), part.time[0]) == (144, start)
    for name, column in part.columns.items():
        np.testing.assert_allclose(column, whole[name][-144:], rtol=1e-4, atol=1e-6, err_msg=name)
    (event,) = history.range_with_events(model, source, start, end)[1]
    assert event["start"].startswith("2026-02-10T0") and event["end"] is None
    with pytest.raises(LimitError, match="ask for it in parts"):
        history.score_range(model, source, start - 9000 * DAY, end)
