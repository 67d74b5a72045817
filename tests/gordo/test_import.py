import json
from pathlib import Path

import pytest
import yaml

from tagwatch.errors import SpecError
from tagwatch.gordo.project import import_project
from tagwatch.spec.load import load
from tests.product.running import tagwatch

RESOURCE = """
apiVersion: equinor.com/v1
kind: Gordo
metadata: {name: north-sea, namespace: plant}
spec:
  deploy-version: 6.0.4
  config:
    globals:
      runtime: |
        builder: {resources: {limits: {memory: 4000}}}
      model: |
        gordo.machine.model.anomaly.diff.DiffBasedKFCVAnomalyDetector:
          threshold_percentile: 0.95
          base_estimator:
            sklearn.pipeline.Pipeline:
              - sklearn.preprocessing.RobustScaler
              - gordo.machine.model.models.KerasAutoEncoder:
                  {kind: feedforward_hourglass, compression_factor: 0.8, func: relu,
                   epoch: 10, batch_size: 128}
    machines:
      - name: compressor
        metadata: "owner: anna"
        dataset: |
          tags: [{name: GRA-TE 1, asset: gra}, speed]
          target_tag_list: [speed]
          from_ts: 2020-01-01T00:00:00+01:00
          to_ts: 2020-03-01T00:00:00Z
          resolution: 2T
          aggregation_methods: max
          interpolation_method: ffill
          interpolation_limit: 1H
          row_filter: ["`GRA-TE 1` > 9 | speed < 12", "~(valve == 0) & index > '2020-01-05 00:00:00+00:00'"]
          row_filter_buffer_size: 5
          known_filter_periods: ["~('2020-02-01 00:30:00+00:00' <= index <= '2020-02-01 01:00:00+00:00')"]
          filter_periods: {filter_method: median}
          resolutoin: 5T
          data_provider:
            {type: InfluxDataProvider, measurement: sensors,
             uri: "me:hunter2@influx.plant:8086/db", api_key: hunter3}
      - name: pump
        evaluation: {seed: 7, cv: {sklearn.model_selection.TimeSeriesSplit: {n_splits: 4}}}
        dataset:
          tag_list: [flow, head]
          train_start_date: 2020-01-01T00:00:00Z
          train_end_date: 2020-03-01T00:00:00Z
          data_provider: {type: gordo_core.data_providers.contrib.csv_provider.CSVDataProvider,
                          file_path: /data/pump.csv, timestamp_column: t, sep: ";"}
        model:
          gordo.machine.model.anomaly.diff.DiffBasedAnomalyDetector:
            window: 12
            base_estimator:
              gordo.machine.model.models.KerasLSTMForecast:
                {kind: lstm_symmetric, dims: [8, 4], lookback_window: 6}
"""
DATASET = {
    "type": "RandomDataset",
    "tags": ["a"],
    "from_ts": "2020-01-01T00:00:00Z",
    "to_ts": "2020-02-01T00:00:00Z",
}


def machines_of(imported, tmp_path):
    (tmp_path / "fleet.yaml").write_text(imported.as_yaml())
    loaded = load([tmp_path / "fleet.yaml"])
    assert not loaded.problems
    return {machine.name: machine for machine in loaded.machines}


def noted_fields(imported, name):
    return {note.partition(":")[0].rpartition(".")[2] for note in imported.notes[name]}


def test_a_resource_becomes_a_fleet_and_machines_that_mean_the_same(tmp_path):
    imported = import_project(RESOURCE)
    machines = machines_of(imported, tmp_path)
    assert imported.documents[0]["metadata"] == {"name": "north-sea", "namespace": "plant"}
    assert machines["compressor"].spec.document() == {
        "fleet": "north-sea",
        "source": {"name": "influxdb"},
        "tags": ["GRA-TE 1", "speed"],
        "targetTags": ["speed"],
        "resolution": "2m",
        "aggregation": "max",
        "hold": "1h",
        "runningWhen": "(`GRA-TE 1` > 9 or speed < 12) and not valve == 0",
        "settlingTime": "10m",
        "training": {
            "start": "2019-12-31T23:00:00Z",
            "end": "2020-03-01T00:00:00Z",
            "exclude": [
                {"start": "2020-02-01T00:30:00Z", "end": "2020-02-01T01:00:01Z"},
                {"start": "2019-12-31T23:00:00Z", "end": "2020-01-05T00:00:01Z"},
            ],
        },
        "detector": {
            "autoencoder": {
                "kind": "hourglass",
                "compressionFactor": 0.8,
                "activation": "relu",
                "epochs": 1,
                "batchSize": 128,
            },
            "smoothing": {"method": "smm", "window": 144},
            "thresholds": {"method": "percentile", "percentile": 95},
        },
    }
    influx, pump = machines["compressor"].source.influxdb, machines["pump"].spec
    assert (influx.url, influx.database, influx.field) == ("http://influx.plant:8086", "db", "Value")
    assert pump.source.document() == {
        "name": "files",
        "path": "data/pump.csv",
        "timeColumn": "t",
        "delimiter": ";",
    }
    assert (pump.detector.lstm.mode, pump.detector.lstm.lookback, pump.detector.lstm.dims) == (
        "forecast",
        6,
        [8, 4],
    )
    assert (str(pump.resolution), pump.training.seed, pump.detector.thresholds.folds) == ("10m", 7, 4)


def test_nothing_is_dropped_silently_and_no_credential_is_printed(tmp_path):
    imported = import_project(RESOURCE)
    dropped = {
        "tag_list",
        "filter_periods",
        "resolutoin",
        "epoch",
        "RobustScaler",
        "api_key",
        "uri",
        "builder",
    }
    assert noted_fields(imported, "compressor") >= dropped | {
        "row_filter",
        "row_filter_buffer_size",
        "metadata",
    }
    (tmp_path / "gordo.yaml").write_text(RESOURCE)
    ran = tagwatch("import-gordo", tmp_path / "gordo.yaml")
    assert (ran.returncode, ran.stdout) == (0, imported.as_yaml())
    assert "note: compressor: dataset.resolutoin: not carried over" in ran.stderr
    assert "spec.deploy-version" in ran.stderr
    assert "hunter" not in ran.stdout + ran.stderr


def test_a_machines_own_values_win_over_the_globals_and_that_is_said(tmp_path):
    project = json.loads((Path(__file__).parent / "config-merge.json").read_text())["config"]
    imported = import_project(json.dumps(project))
    first, second = (machine.spec for machine in machines_of(imported, tmp_path).values())
    assert (first.tags, str(first.resolution), first.detector.linear.alpha) == (["a", "b", "c"], "2m", 2)
    assert (second.tags, str(second.resolution), second.detector.linear.alpha) == (["g1", "g2"], "10m", 5)
    assert noted_fields(imported, "m1") >= {"resolution", "tag_list", "cv_mode", "fit_intercept"}
    assert "training" in imported.documents[0]["spec"]["defaults"]


def test_no_class_that_the_file_names_is_imported(tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    dataset = DATASET | {"type": "trap.Dataset", "data_provider": {"type": "trap.Provider"}}
    imported = import_project(
        json.dumps({"machines": [{"name": "m", "dataset": dataset, "model": "trap.Model"}]})
    )
    assert machines_of(imported, tmp_path)["m"].spec.detector.kind == "standard"
    assert noted_fields(imported, "m") >= {"type", "model"}
    with pytest.raises(SpecError, match="not valid YAML"):
        import_project("machines: !!python/object/apply:trap.Model []")


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ({"dataset": DATASET | {"to_ts": "2020-02-01"}}, "dataset.train_end_date"),
        ({"dataset": DATASET | {"resolution": "1M"}}, "dataset.resolution"),
        ({"dataset": DATASET | {"tags": [{"asset": "x"}]}}, "wrong kind"),
        ({"dataset": "a: [b"}, "not valid YAML"),
        ({"model": None}, "model: should be"),
        ({"name": None}, "machines[1]: name: it is missing"),
        ({"name": "good"}, "another machine has this name"),
    ],
)
def test_one_bad_machine_is_named_and_the_others_are_imported(tmp_path, broken, message):
    good = {"name": "good", "dataset": DATASET, "model": "sklearn.linear_model.Ridge"}
    imported = import_project(yaml.safe_dump({"machines": [good, good | {"name": "bad"} | broken]}))
    assert list(machines_of(imported, tmp_path)) == ["good"]
    (failure,) = imported.failures
    assert message in failure


def import_one(model="sklearn.linear_model.Ridge", **dataset):
    imported = import_project(
        json.dumps({"machines": [{"name": "m", "dataset": DATASET | dataset, "model": model}]})
    )
    return imported.documents[1]["spec"], "\n".join(imported.notes["m"])


def test_a_filter_keeps_every_part_that_can_be_said_and_names_the_others():
    spec, notes = import_one(row_filter="a in [1, 2] & sin(a) > 0 & b not in (3,) & index >= '2020/01/05'")
    assert spec["runningWhen"] == "(a == 1 or a == 2) and not (b == 3)"
    assert spec["training"]["exclude"] == [
        {"start": "2020-01-01T00:00:00+00:00", "end": "2020-01-05T00:00:00+00:00"}
    ]
    assert "'sin(a) > 0' is not carried over" in notes


def test_lengths_may_be_spelt_out_and_rows_that_shift_are_noted():
    spec, notes = import_one(resolution="7T", interpolation_limit="2 days")
    assert spec["hold"] == "2d"
    assert "begin at other times" in notes
    assert "begin at other times" not in import_one(resolution="15T")[1]


@pytest.mark.parametrize(("optimizer", "rate"), [("adam", 0.1), ("SGD", None)])
def test_only_adams_learning_rate_is_given_to_adam(optimizer, rate):
    arguments = {"kind": "feedforward_hourglass", "optimizer": optimizer, "optimizer_kwargs": {"lr": 0.1}}
    spec, _ = import_one({"gordo.machine.model.models.KerasAutoEncoder": arguments})
    assert spec["detector"]["autoencoder"].get("learningRate") == rate


def test_ridge_is_said_to_change_only_if_its_inputs_were_not_scaled():
    steps = ["sklearn.preprocessing.MinMaxScaler", "sklearn.linear_model.Ridge"]
    assert "another fit" in import_one()[1]
    assert "another fit" not in import_one({"sklearn.pipeline.Pipeline": steps})[1]


def test_a_large_projects_notes_are_listed_once_with_the_rare_ones_last():
    machines = [{"name": f"m{n}", "dataset": DATASET | ({"typo": 1} if n == 3 else {})} for n in range(100)]
    project = {"machines": machines, "globals": {"model": "sklearn.linear_model.Ridge"}}
    *common, last = import_project(json.dumps(project)).summary()
    assert {line.partition(":")[0] for line in common} == {"all 100 machines"}
    assert last.startswith("m3: dataset.typo")
