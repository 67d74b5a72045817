"""What the API server refuses, what the operator refuses, and what reaches the pods."""

import pytest

from tagwatch_operator.resources import BUDGET, JOB, MACHINE, REVISION
from tests.kube.client import Refused, condition
from tests.kube.plant import SIMULATED, fleet, machine


@pytest.mark.parametrize(
    ("resource", "complaint"),
    [
        (machine("m" * 64), "at most 63 characters"),
        (fleet("f" * 41), "at most 40 characters"),
        (fleet("north.plant"), "no dots"),
        (fleet(sources=[SIMULATED, SIMULATED]), "two sources share a name"),
        (machine("a", detector={"linear": {}, "kalman": {}}), "set only one of"),
        (machine("a", resolution="ten minutes"), "spec.resolution"),
        (machine("a", alarm={"falseAlarmRate": 2}), "spec.alarm.falseAlarmRate"),
        (machine("a", training={"start": "2026-02-01T00:00:00Z", "lookback": "1d"}), "keep one"),
        (
            machine("a", training={"start": "2026-02-01T00:00:00Z", "end": "2026-01-01T00:00:00Z"}),
            "before end",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_api_server_refuses(tagwatch, resource, complaint):
    with pytest.raises(Refused, match=complaint):
        tagwatch.system.create(resource)


def test_a_misspelt_field_applied_by_helm_stalls_the_machine_while_its_model_serves_on(plant, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: pumps, version: 1.0.0}")

    def release(spec):
        head = "apiVersion: tagwatch.dev/v1alpha1\nkind: Machine\nmetadata: {name: a}\n"
        (tmp_path / "templates" / "machine.yaml").write_text(f"{head}spec: {spec}")
        plant.helm("upgrade", "--install", "pumps", tmp_path, version=3)

    plant.add(fleet())
    release("{}")
    (revision,) = plant.ready("a")

    release("{detector: {linear: {alhpa: 2}}}")
    ready = plant.reason("a", "InvalidSpec")
    assert ready["message"] == "a: spec.detector.linear: unknown field 'alhpa'; did you mean 'alpha'?"
    stalled = plant.get(MACHINE, "a")
    assert (condition(stalled, "Stalled")["status"], stalled["status"]["observedGeneration"]) == ("True", 2)
    assert plant.served() == {"a": revision}

    release("{}")
    plant.change_fleet(serving={"replicsa": 2})
    assert "did you mean 'replicas'" in plant.reason("a", "InvalidFleet")["message"]
    plant.change_fleet(serving={"replicsa": None})
    assert plant.ready("a") == [revision]
    with pytest.raises(Refused, match="never changes"):
        plant.patch(REVISION, revision, {"spec": {"number": 7}})


def test_the_longest_names_dotted_names_and_names_that_differ_only_at_the_end_work(plant):
    longest = "f" * 40
    names = ["m" * 62 + "1", "m" * 62 + "2", "north.pump.7", "7"]
    plant.add(fleet(longest), *(machine(name, fleet=longest) for name in names))
    assert len(set(plant.ready(*names))) == len(names)


def test_a_namesake_with_other_tags_never_gets_the_old_model(plant, tagwatch):
    plant.add(fleet(), machine("a"))
    (old,) = plant.ready("a")
    with tagwatch.nodes.holding("trainer"):
        plant.delete(MACHINE, "a")
        plant.add(machine("a", tags=["speed", "torque"]))
        plant.reason("a", "Training")
        assert "revision" not in plant.status("a")
        plant.until(lambda: plant.served() == {"a": None}, within=5)
    assert plant.ready("a") != [old]
    assert plant.ask(
        "/v1/machines/a/anomaly",
        json={"tags": {"speed": [1], "torque": [2]}, "time": ["2026-01-01T00:00:00Z"]},
    ).is_success


@pytest.mark.parametrize(("mode", "nodes", "budgets"), [("ReadWriteOnce", 1, 0), ("ReadWriteMany", 3, 1)])
def test_a_read_write_once_claim_keeps_a_fleets_pods_on_one_node(plant, tagwatch, mode, nodes, budgets):
    with tagwatch.nodes.holding("trainer"), tagwatch.nodes.holding("server"):
        sizes = {"serving": {"replicas": 3}, "training": {"machinesPerJob": 1}}
        plant.add(fleet(store={"volume": {"accessMode": mode}}, **sizes), *map(machine, "abc"))

        def placement():
            placed = [pod["spec"].get("nodeName") for pod in plant.pods("server") + plant.pods("trainer")]
            return len(placed) == 6 and all(placed) and set(placed)

        assert len(plant.until(placement)) == nodes
        assert len(plant.list(BUDGET)) == budgets
        plant.delete(MACHINE)
        plant.until(lambda: not plant.list(JOB))  # their work has gone, so they never start


def test_labels_placement_and_resources_reach_the_job_and_a_suspended_job_is_queued(plant, tagwatch):
    training = {
        "labels": {"kueue.x-k8s.io/queue-name": "night"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
        "resources": {"limits": {"cpu": "1500m", "nvidia.com/gpu": 1}},
    }
    plant.add(fleet(training=training), machine("a"))
    (job,) = plant.until(lambda: plant.list(JOB))
    pod = job["spec"]["template"]["spec"]
    assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "night"
    assert pod["tolerations"] == training["tolerations"]
    assert pod["containers"][0]["resources"]["limits"] == {"cpu": "1500m", "nvidia.com/gpu": "1"}
    threads = next(
        variable for variable in pod["containers"][0]["env"] if variable["name"] == "OMP_NUM_THREADS"
    )
    assert threads["valueFrom"]["resourceFieldRef"]["resource"] == "limits.cpu"

    plant.patch(JOB, job["metadata"]["name"], {"spec": {"suspend": True}})
    plant.reason("a", "Queued")
    assert plant.get(JOB, job["metadata"]["name"])["metadata"]["uid"] == job["metadata"]["uid"]
