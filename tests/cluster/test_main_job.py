"""`helm install`, `kubectl apply`, and then anomaly outputs and metrics from real pods."""

import io
import re

import pandas as pd
import pytest

from tests.kube.plant import QUICK, claim, fleet, machine, readings
from tests.shared_data import DATA

HEALTHY_ROWS = 400
PER_TAG = ["model-input", "model-output", "anomaly-confidence", "tag-anomaly-scaled", "tag-anomaly-unscaled"]
PER_TAG += ["smooth-tag-anomaly-scaled", "smooth-tag-anomaly-unscaled"]
TOTALS = ["total-anomaly-scaled", "total-anomaly-unscaled", "smooth-total-anomaly-scaled"]
TOTALS += ["smooth-total-anomaly-unscaled", "total-anomaly-confidence", "anomaly-score"]
TOTALS += ["percentile-rank", "alarm-level", "alarm"]


def experiments():
    """Three files as text, each with a labelled fault: SKAB's pump rig, or else made-up readings."""
    if DATA.is_dir():
        return [
            (DATA / "skab" / path).read_text() for path in ("valve1/1.csv", "valve2/1.csv", "other/6.csv")
        ]
    made_up = readings(["flow", "head", "current", "speed"], rows=900).rename_axis("datetime")
    made_up = made_up.assign(anomaly=(made_up.reset_index().index >= 700).astype(int), changepoint=0)
    return [
        made_up.assign(head=made_up["head"] + size * made_up.anomaly).to_csv(sep=";") for size in (1, 2, 3)
    ]


def test_three_pumps_train_from_a_volume_and_their_faults_stand_out(plant):
    files = {f"pump-{number}": text for number, text in enumerate(experiments(), 1)}
    tables = {name: pd.read_csv(io.StringIO(text), sep=";") for name, text in files.items()}
    tags = list(tables["pump-1"].columns[1:-2])
    plant.add(claim("exports"))
    plant.start_shell("exports")
    for name, text in files.items():
        plant.python(
            "import sys; open(sys.argv[1], 'w').write(sys.stdin.read())", f"/data/{name}.csv", stdin=text
        )

    detector = {
        "autoencoder": {"kind": "hourglass", "epochs": 30},
        "smoothing": {"method": "smm", "window": 12},
    }
    defaults = {"tags": tags, "source": {"path": "${name}.csv"}, "detector": detector}
    exports = {"name": "exports", "files": {"claimName": "exports"}}
    ends = {name: pd.to_datetime(table.datetime[HEALTHY_ROWS], utc=True) for name, table in tables.items()}
    resources = fleet(sources=[exports], defaults=defaults)
    del resources["spec"]["training"], resources["spec"]["serving"]  # the defaults must do
    plant.apply(resources, *(machine(name, training={"end": end.isoformat()}) for name, end in ends.items()))
    plant.kubectl("wait", "machines.tagwatch.dev", "--all", "--for=condition=Ready", "--timeout=180s")

    with plant.service() as service:
        for name, table in tables.items():
            later = table[HEALTHY_ROWS:]
            rows = {"time": later.datetime.tolist(), "tags": {tag: later[tag].tolist() for tag in tags}}
            outputs = service.post(f"/v1/machines/{name}/anomaly", json=rows).raise_for_status().json()
            assert all(list(outputs[group]) == tags for group in PER_TAG)
            assert all(
                len(outputs[column]) == len(later) and outputs[column][-1] is not None for column in TOTALS
            )
            confidence = (
                pd.Series(outputs["total-anomaly-confidence"]).groupby(later.anomaly.to_numpy()).mean()
            )
            assert confidence[1] > confidence[0], name
        del service.headers["Authorization"]
        assert service.post("/v1/machines/pump-1/anomaly", json=rows).status_code == 401
    metrics = plant.metrics()
    assert all(f'machine="{name}"' in metrics for name in files)


def test_every_detector_is_trained_served_and_scored_live(plant):
    detectors = {
        "default": machine("default"),
        "autoencoder": machine("autoencoder", detector={"autoencoder": {"epochs": 2}}),
        "linear": machine("linear", detector={"linear": {}}),
        "lstm": machine("lstm", detector={"lstm": {"epochs": 1, "lookback": 4}}),
        "kalman": machine("kalman", detector={"kalman": {}}),
    }
    for each in detectors.values():
        each["spec"]["resolution"] = "1m"
    detectors["sequence"] = machine("sequence", tags=["code"], detector={"sequence": {}})
    defaults = {key: QUICK[key] for key in ("tags", "training")}
    plant.apply(fleet(defaults=defaults), *detectors.values())
    plant.ready(*detectors, within=240)

    def scored():
        return set(
            re.findall(
                r'^tagwatch_alarm_level\{.*machine="(\w+)".* [\d.e+-]+$', plant.metrics(), re.MULTILINE
            )
        )

    plant.until(lambda: scored() == set(detectors))
    (server,) = plant.pods("server")
    loaded = plant.kubectl("exec", server["metadata"]["name"], "--", "cat", "/proc/1/maps")
    assert "numpy" in loaded
    assert "libtorch" not in loaded


@pytest.mark.parametrize("library", ["numpy", "torch", "pandas"])
def test_the_operator_process_has_not_loaded(system, library):
    (operator,) = system.pods("operator")
    loaded = system.kubectl("exec", operator["metadata"]["name"], "--", "cat", "/proc/1/maps")
    assert "pydantic_core" in loaded
    assert f"/{library}/" not in loaded
