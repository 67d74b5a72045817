import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from tagwatch import plots
from tagwatch.cli import app
from tagwatch.errors import TagwatchError
from tests import making
from tests.alarms.plant import DAY, TAGS, WEEK, at, fault
from tests.shared_data import DATA, needs_data

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def export(tmp_path, monkeypatch):
    """A fault from row 2,000 to 2,200, and a labelled period from 2,600 in which nothing happens."""
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(making.coupled(3000, 5), columns=["flow", "head", HOSTILE, "speed", "power"])
    rows.iloc[2000:2200, 2] += 4
    rows["broken"] = np.isin(np.arange(3000), [*range(2000, 2200), *range(2600, 2630)]).astype(int)
    rows["shift"] = np.arange(3000) // 48
    rows.index = pd.date_range("2026-01-01", periods=3000, freq="10min", name="time")
    rows.to_csv("Pump 7 [a].csv")
    return rows


def backtest(*arguments):
    return CliRunner().invoke(app, ["backtest", *map(str, arguments)], catch_exceptions=False)


def found(*arguments):
    (only,) = json.loads(backtest(*arguments, "--json").stdout)
    return only


FILE = ("Pump 7 [a].csv", "--labels", "broken", "--ignore", "shift")


def test_a_bare_file_gives_faults_found_and_missed_with_lead_time():
    result = found(*FILE, "--train", "50%")
    assert result["trained"]["rows"] == result["replayed"]["rows"] == 1500
    hit, missed = result["faults"]
    assert (hit["start"], hit["end"], hit["tags"][0]) == (at(2000), at(2200), HOSTILE)
    assert 0 <= hit["delay"] <= 1800
    assert hit["delay"] + hit["leadTime"] == 200 * 600
    assert not missed["found"]
    assert result["falseAlarmsPerMonth"] == pytest.approx(result["falseAlarms"] * 30 * DAY / 1270)


def test_the_printed_machine_trains_as_it_stands(tmp_path):
    printed = backtest(*FILE).stdout
    spec = yaml.safe_load(printed)["spec"]
    assert spec["tags"] == ["flow", "head", HOSTILE, "speed", "power"]
    assert spec["training"]["exclude"][0] == {"start": at(2000), "end": at(2200)}
    (tmp_path / "pump.yaml").write_text(printed)
    trained = CliRunner().invoke(app, ["train", "pump.yaml", "--store", "models"])
    assert "pump-7-a: trained (2,770 rows" in trained.stdout


def test_the_report_loads_nothing_and_keeps_a_tags_name_as_text(tmp_path):
    backtest(*FILE, "--output", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert not re.search(r"src=|href=|url\(", page)
    drawn = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]
    assert drawn[1].get("aria-label").startswith(HOSTILE)


@pytest.mark.parametrize("train", ["1008", "7d", "2026-01-08", "33.6%", "0.336"])
def test_the_first_training_may_be_given_in_any_form(train):
    assert found(*FILE, "--train", train)["trained"]["rows"] == 1008


def test_labels_never_reach_the_model(export):
    export.assign(broken=0).to_csv("unlabelled.csv")
    events = [found(name, *FILE[1:])["events"] for name in (FILE[0], "unlabelled.csv")]
    assert [event["peak"] for event in events[0]] == [event["peak"] for event in events[1]] != []


@pytest.mark.parametrize("marks", [{0: "", 1: "1"}, {0: "false", 1: "TRUE"}, {0: "0", 1: "102"}])
def test_labels_may_be_written_in_several_ways(export, marks):
    export.assign(broken=export["broken"].map(marks)).to_csv("marked.csv")
    assert found("marked.csv", *FILE[1:])["faults"] == found(*FILE)["faults"]


def test_rows_with_no_times_are_counted(export):
    export.to_csv("bare.csv", index=False)
    result = found("bare.csv", "--ignore", "shift,broken", "--fault", "2000/2200")
    assert result["faults"][0]["found"]
    assert result["falseAlarmsPerMonth"] is None


def test_a_field_can_be_set_for_a_bare_file():
    result = found(*FILE, "--set", "resolution=20m", "--set", "alarm.falseAlarmRate=0.01")
    assert result["trained"]["rows"] + result["replayed"]["rows"] == 1500
    assert result["alarm"]["falseAlarmRate"] == 0.01
    assert result["faults"][0]["start"] == at(2000)


def test_specs_are_replayed_on_their_own_schedule_and_one_failure_spares_the_rest(tmp_path):
    def resource(kind, name, **spec):
        return {"apiVersion": "tagwatch.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}

    defaults = {"tags": TAGS, "resolution": "10m", "training": {"lookback": "14d", "schedule": "0 3 * * 0"}}
    documents = [
        resource("Fleet", "default", sources=[{"name": "plant", "simulated": {}}], defaults=defaults),
        resource("Machine", "broken", source={"faults": [fault("step", 0, tag="nothing")]}),
        resource("Machine", "pump", source={"faults": [fault("step", 4 * WEEK)]}),
    ]
    (tmp_path / "fleet.yaml").write_text(yaml.safe_dump_all(documents))
    result = backtest("fleet.yaml", "--start", at(0), "--end", at(5 * WEEK))
    assert result.exit_code == 2
    assert "broken: spec.source.faults" in result.stderr
    assert "2 of 3 promoted, 1 HeldInAlarm" in result.stdout
    assert "1 found, 0 missed" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--labels", "brokn"], "no column 'brokn'; did you mean 'broken'"),
        (["--train", "soon"], "write it like 30%"),
        (["--train", "100%"], "give a smaller --train"),
        (["--train", "10"], "too few rows"),
        (["--fault", "2026-01-02"], "not a period"),
        (["--fault", "other=2026-01-02/2026-01-03"], "no Machine 'other'"),
        (["--set", "resolutoin=1h"], "did you mean 'resolution'"),
        (["--set", "tags=[flow, broken]", "--labels", "broken"], "would read the answer"),
        (["--output", FILE[0]], "name an .html file"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(options, message):
    try:
        said = backtest(FILE[0], *options).stderr
    except TagwatchError as error:
        said = str(error)
    assert message in said


def test_a_plot_keeps_a_single_spike_among_many_rows_and_stays_small():
    values = making.coupled(60_000, 2)
    model = making.trained(making.frame(values[:1000]))
    values[40_000, 0] = 1000
    svg = plots.tag_plot(model.score(making.frame(values))[0], "t0")
    assert len(svg) < 60_000
    heights = np.array(re.findall(r"V([\d.]+)", ElementTree.fromstring(svg)[-3].get("d")), dtype=float)
    assert (heights < 50).sum() == 1


@pytest.mark.parametrize("rows", [0, 1])
def test_plots_of_almost_nothing_are_still_valid(rows):
    frame = making.frame(making.coupled(500, 2))
    outputs = making.trained(frame).score(frame.take(slice(rows)))[0]
    for svg in (plots.level_plot(outputs), plots.tag_plot(outputs, "t0")):
        assert ElementTree.fromstring(svg).get("role") == "img"
        assert "nan" not in svg


@needs_data
def test_a_closed_valve_on_the_real_pump_rig_is_found_and_blamed_on_the_flow():
    result = found(
        DATA / "skab/valve1/1.csv", "--train", 400, "--labels", "anomaly", "--ignore", "changepoint"
    )
    assert result["faults"][0]["tags"][0] == "Volume Flow RateRMS"
    assert result["falseAlarmRate"] < 0.1


def test_an_alarm_that_lasts_from_training_into_a_stop_and_no_further_is_no_event(export):
    export = export.drop(columns=["broken", "shift"]).assign(on=1)
    export.iloc[1490:1500, 0] += 3 * export["flow"].std()
    export.iloc[1500:1520, -1] = 0
    export[:1520].to_csv("stops.csv")
    result = backtest("stops.csv", "--train", "1500", "--ignore", "on", "--set", "runningWhen=on > 0")
    assert result.exit_code == 0
    assert "Alarm 2026" not in result.stdout
