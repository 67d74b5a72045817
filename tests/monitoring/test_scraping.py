"""A real server under a real Prometheus."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tagwatch import data
from tagwatch.server import metrics
from tagwatch.server.fleet import ServedFleet
from tagwatch.server.status import Status
from tagwatch.store import Store
from tagwatch.training.models import train_model
from tests import servers
from tests.data.plant import machine_of, readings
from tests.monitoring.chart import check_dashboard, render
from tests.product.running import serving

TAGS = ["flow", "head", "motor current", "bearing temp", "vibration"]
ODD = 'a "tag"\\ with\nall sorts'


def promtool_check(text):
    command = [servers.debian_program("promtool", "prometheus"), "check", "metrics"]
    ran = subprocess.run(command, input=text, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def simulated_model(name, **source):
    machine = machine_of(
        {"simulated": {"stops": False}}, name, tags=TAGS, resolution="200ms", detector={}, source=source
    )
    healthy = machine_of({"simulated": {"stops": False}}, name, tags=TAGS, resolution="200ms")
    frame = data.read_training(healthy, data.open_source(machine.source, data.Access()), None, None).frame
    return train_model(machine, frame)


def test_a_fault_fires_the_alert_which_then_clears_and_every_dashboard_query_has_data(tmp_path):
    objects = render(rules={"enabled": True})
    (tmp_path / "rules.yaml").write_text(json.dumps(objects["PrometheusRule"]["spec"]))
    store, now = Store(tmp_path / "store"), datetime.now(UTC)
    fault = {"kind": "step", "tag": "head", "start": str(now - timedelta(seconds=30))}
    store.publish(simulated_model("healthy"))
    store.publish(simulated_model("pump-7", faults=[fault]))
    with serving("serve", "--store", tmp_path / "store") as address:
        target = {"targets": [address.removeprefix("http://")], "labels": {"namespace": "plant"}}
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "tagwatch", "static_configs": [target]}],
        }
        with servers.prometheus(tmp_path, config) as server, servers.client_of(server) as prometheus:

            def firing():
                httpx.get(f"{address}/v1/machines")
                alerts = prometheus.get("/api/v1/alerts").json()["data"]["alerts"]
                return [
                    each
                    for each in alerts
                    if each["state"] == "firing" and each["labels"]["machine"] == "pump-7"
                ]

            (alert,) = servers.wait_for(firing)
            assert alert["labels"]["alertname"] == "TagwatchMachineInAlarm"
            assert alert["annotations"]["summary"] == "pump-7 is in alarm, most of all in head"
            assert alert["annotations"]["link"] == "http://tagwatch-default.plant.svc:8080/machines/pump-7"
            promtool_check(httpx.get(f"{address}/metrics").text)

            store.publish(
                simulated_model("pump-7", faults=[fault | {"end": str(now - timedelta(seconds=20))}])
            )
            servers.wait_for(lambda: not firing())

            check_dashboard(prometheus, of_operator=False, namespace="plant", machine="pump-7")


def fleet_of(machines, tags):
    machine = machine_of().model_copy(
        update={"labels": {"example.com/site": 'os"lo', "machine": "x", "other": "y"}}
    )
    model = train_model(machine, data.frame_from_pandas(machine.spec, readings()))
    fleet, source = (
        ServedFleet("north", ["example.com/site", "machine"]),
        data.open_source(machine.source, data.Access()),
    )
    found = Status(
        "alarm", "", 10**18, 2.5, 10**18, tags[-1], 3.0, tags, np.arange(len(tags), dtype=float), (), 10**19
    )
    for number in range(machines):
        fleet.put(machine.model_copy(update={"name": f"pump-{number}"}), model, source)
        fleet.find(f"pump-{number}").status = found
    return fleet


def samples(fleet, name):
    families = text_string_to_metric_families(metrics.render(fleet).decode())
    return [sample for family in families for sample in family.samples if sample.name == name]


def test_names_stay_text_and_chosen_labels_are_copied():
    fleet = fleet_of(1, ("flow", ODD))
    promtool_check(metrics.render(fleet).decode())
    (top,) = samples(fleet, "tagwatch_alarm_top_tag")
    assert top.labels == {
        "fleet": "north",
        "machine": "pump-0",
        "example_com_site": 'os"lo',
        "label_machine": "x",
        "tag": ODD,
    }


def test_per_tag_series_are_bounded_and_keep_the_worst_tags(monkeypatch):
    monkeypatch.setattr(metrics, "TAG_SERIES", 100)
    found = samples(
        fleet_of(20, tuple(f"t{number}" for number in range(200))), "tagwatch_tag_anomaly_confidence"
    )
    assert len(found) == 100
    assert {sample.labels["tag"] for sample in found} == {"t195", "t196", "t197", "t198", "t199"}


def test_a_removed_machine_leaves_no_series_and_a_starting_one_does_not_claim_to_be_calm():
    fleet = fleet_of(2, ("flow",))
    fleet.remove("pump-0")
    fleet.find("pump-1").status = Status()
    assert b"pump-0" not in metrics.render(fleet)
    assert [sample.labels["state"] for sample in samples(fleet, "tagwatch_state")] == ["warming up"]
    assert samples(fleet, "tagwatch_alarm") == []
