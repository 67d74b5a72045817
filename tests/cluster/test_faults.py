"""The faults that only a real kubelet, kernel and kube-proxy can cause."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.kube import volumes
from tests.kube.plant import TAGS, claim, fleet, machine
from tests.kube.real import VOLUMES

ROW = {"time": ["2026-01-01T00:00:00Z"], "tags": {tag: [1.0] for tag in TAGS}}


def test_one_machine_has_bad_data_another_runs_out_of_memory_and_the_rest_become_ready(plant):
    small = {"resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "400Mi"}}}
    huge = {"tags": [f"tag {number}" for number in range(100)], "training": {"lookback": "500d"}}
    plant.apply(
        fleet(training=small),
        machine("a-huge", **huge),
        machine("b-empty", training={"lookback": "3m"}),
        machine("c"),
        machine("d"),
    )
    plant.ready("c", "d")
    plant.reason("b-empty", "NotEnoughData")
    assert "limits.memory" in plant.reason("a-huge", "OutOfMemory")["message"]
    assert plant.outcomes("c") == plant.outcomes("d") == ["Trained"]
    assert plant.revisions("c")[0]["status"]["crashes"], "it shared the first Job"


def test_a_bad_image_is_named_on_the_machine_and_correcting_it_is_enough(plant):
    plant.apply(fleet(training={"image": "localhost/tagwatch:misspelt"}), machine("a"))
    assert "localhost/tagwatch:misspelt" in plant.reason("a", "ImagePullFailed")["message"]
    plant.change_fleet(training={"image": None})
    plant.ready("a")
    assert plant.outcomes() == ["Trained"]


def test_a_full_store_affects_no_machine_that_is_serving(plant, one_node_cluster):
    small = Path(VOLUMES, "small")
    volumes.folder_of(VOLUMES, plant.namespace, "models").mkdir()  # so that the provisioner leaves it alone
    plant.apply(volumes.volume(plant.namespace, small, plant.namespace, "models"), claim("models"))
    plant.apply(fleet(store={"volume": {"claimName": "models"}}), machine("a"))
    served = plant.ready("a")

    plant.start_shell("models")
    plant.python(
        "import contextlib\nwith contextlib.suppress(OSError): open('/data/filler', 'wb').write(bytes(2**24))"
    )
    plant.retrain("a")
    assert "No space left" in plant.reason("a", "RetrainingFailed")["message"]
    assert plant.ready("a") == served
    with plant.service() as service:
        assert service.post("/v1/machines/a/anomaly", json=ROW).is_success

    plant.python("import os; os.remove('/data/filler')")
    plant.until(lambda: plant.ready("a") != served)


def test_a_promotion_a_rollback_a_restart_and_scaling_fail_no_request(plant):
    plant.apply(fleet(serving={"replicas": 2}), machine("a"))
    plant.start_shell()
    (first,) = plant.ready("a")
    plant.rolled_out()
    url = "http://tagwatch-default:8080/v1/machines/a/anomaly"
    program = Path(__file__).with_name("load.py").read_text()

    with ThreadPoolExecutor() as pool:
        load = pool.submit(plant.python, program, url, plant.token(), json.dumps(ROW))
        try:
            plant.change("a", training={"seed": 1})
            (second,) = plant.ready("a")
            plant.change("a", revision=first)
            assert plant.ready("a", within=10) == [first]
            plant.kubectl("rollout", "restart", "deployment/tagwatch-default-server")
            plant.kubectl("rollout", "status", "deployment/tagwatch-default-server", "--timeout=120s")
            plant.change_fleet(serving={"replicas": 1})
            plant.until(lambda: plant.kubectl("get", "pods").count("-server-") == 1)
        finally:
            plant.python("open('/tmp/stop', 'w')")
    answered = json.loads(load.result())
    assert answered.keys() == {first, second}
    assert sum(answered.values()) > 200
