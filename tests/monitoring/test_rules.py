import json
import re
import subprocess

import pytest

from tests.monitoring.chart import ROOT, render
from tests.servers import debian_program

PUMP = {"namespace": "plant", "fleet": "north", "machine": "pump-7", "site": "oslo"}
OPERATOR = PUMP | {"namespace": "system", "fleet_namespace": "plant", "pod": "operator"}
LINK = "https://north.example.com/machines/pump-7"


def series(name, labels, values):
    return {"series": name + "{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}", "values": values}


def on_two_replicas(name, values, **labels):
    return [series(name, PUMP | labels | {"pod": pod, "instance": pod}, values) for pod in ("a", "b")]


def expect(alert, minute, labels=None, severity="warning", **annotations):
    fired = {
        "exp_labels": (labels or {}) | {"severity": severity, "team": "rotating"},
        "exp_annotations": annotations,
    }
    return {
        "alertname": f"Tagwatch{alert}",
        "eval_time": f"{minute}m",
        "exp_alerts": [fired] if annotations else [],
    }


ALARM = {"summary": "pump-7 is in alarm, most of all in head", "top_tag": "head", "link": LINK}
TRAINED = series("tagwatch_model_trained_timestamp_seconds", OPERATOR, "0x1500")
CASES = {
    "two replicas raise one alarm, which outlasts a restart and then clears": (
        on_two_replicas("tagwatch_alarm", "0 1 1 stale _ 1 0")
        + on_two_replicas("tagwatch_alarm_top_tag", "_ 1x5", tag="head"),
        [
            expect("MachineInAlarm", 0),
            *(expect("MachineInAlarm", at, PUMP, **ALARM) for at in (1, 4)),
            expect("MachineInAlarm", 6),
        ],
    ),
    "stale data and a source error are one spell": (
        on_two_replicas("tagwatch_state", "1x9 stale", state="source error")
        + on_two_replicas("tagwatch_state", "_x10 1x9 stale", state="stale"),
        [
            expect("DataStale", 14),
            expect(
                "DataStale",
                16,
                PUMP,
                summary="pump-7 has no recent readings, so it is not being watched",
                link=LINK,
            ),
            expect("DataStale", 21),
        ],
    ),
    "a machine stays out of range, through a short alarm": (
        on_two_replicas("tagwatch_state", "1x29 stale _x4 1x40 stale", state="out of range"),
        [
            expect("MachineOutOfRange", 59),
            expect(
                "MachineOutOfRange",
                61,
                PUMP,
                "info",
                summary="pump-7 runs outside the range that it was trained on; look into it, or retrain",
                link=LINK,
            ),
            expect("MachineOutOfRange", 95),
        ],
    ),
    "a failure that a retry mends pages nobody": (
        [series("tagwatch_training_failures", OPERATOR, "1x10 0 1x40")],
        [
            expect("TrainingFailing", 35),
            expect(
                "TrainingFailing",
                45,
                PUMP,
                summary="pump-7 fails to train; kubectl describe machine gives the reason",
                link=LINK,
            ),
        ],
    ),
    "a model grows old": (
        [TRAINED],
        [
            expect("ModelOld", 1439),
            expect(
                "ModelOld",
                1441,
                PUMP,
                "info",
                summary="The model of pump-7 is over 1 days old; retrain it, or set training.schedule",
                link=LINK,
            ),
        ],
    ),
    "a fleet loses its servers": (
        [TRAINED, *on_two_replicas("tagwatch_state", "1x20 stale", state="normal")],
        [
            expect("FleetNotScored", 20),
            expect(
                "FleetNotScored",
                35,
                {"namespace": "plant", "fleet": "north"},
                "critical",
                summary="The Fleet north has models but no server that reports, "
                "so none of its alarms can fire",
            ),
        ],
    ),
    "the operator stops its rounds": (
        [
            series(
                "tagwatch_operator_last_resync_timestamp_seconds", {"namespace": "system"}, "0+60x30 1800x40"
            )
        ],
        [
            expect("OperatorStuck", 50),
            expect(
                "OperatorStuck",
                60,
                {},
                "critical",
                summary="The Tagwatch operator is down or stuck; models go on serving, but none is trained",
            ),
        ],
    ),
}


@pytest.fixture(scope="module")
def rules():
    settings = {
        "pageUrl": "https://{{ $labels.fleet }}.example.com/",
        "modelOldDays": 1,
        "alertLabels": {"team": "rotating"},
    }
    return render(rules={"enabled": True, **settings})["PrometheusRule"]["spec"]


@pytest.mark.parametrize("case", CASES)
def test_promtool_agrees_on_when_each_alert_fires(rules, case, tmp_path):
    given, expected = CASES[case]
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    test = {"interval": "1m", "input_series": given, "alert_rule_test": expected}
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [test]}))
    command = [debian_program("promtool", "prometheus"), "test", "rules", tmp_path / "test.yaml"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_the_rules_name_only_metrics_that_are_made(rules):
    makers = [*ROOT.glob("operator/**/*.py"), ROOT / "model_runtime/tagwatch/server/metrics.py"]
    made = set(re.findall(r'"(tagwatch_\w+)"', "".join(path.read_text() for path in makers)))
    assert set(re.findall(r"tagwatch_\w+", json.dumps(rules))) <= made


@pytest.mark.parametrize("helm", [3, 4])
@pytest.mark.parametrize("monitor", ["podMonitor", "serviceMonitor"])
def test_each_object_takes_the_labels_by_which_a_stack_finds_it(helm, monitor):
    settings = {"enabled": True, "labels": {"release": "stack"}}
    objects = render(helm, ["plant"], **dict.fromkeys((monitor, "rules", "dashboard"), settings))
    kind = monitor[0].upper() + monitor[1:]
    for name in (kind, "PrometheusRule", "ConfigMap"):
        assert objects[name]["metadata"]["labels"]["release"] == "stack"
    assert objects[kind]["spec"]["namespaceSelector"] == {"matchNames": ["plant", "system"]}
    assert objects["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert ("Service" in objects) == (monitor == "serviceMonitor")
