"""Trainers, their inputs and the store fail. Each Machine says why, and mending the cause is enough."""

from tagwatch_operator.resources import FLEET, JOB, MACHINE
from tests.kube.client import NODE, QUOTA, condition
from tests.kube.plant import SIMULATED, TAGS, claim, fleet, machine, manifest, readings


def test_a_trainer_killed_while_it_writes_leaves_no_half_model_and_the_work_is_split(plant, tagwatch):
    tagwatch.nodes.file_size_limit = 1500
    plant.add(fleet(store={"gracePeriod": "1h"}), machine("a"), machine("b"))
    revisions = plant.ready("a", "b")

    assert [key for key in plant.store.blobs.keys("") if key.endswith(".draft")], "it died in a write"
    assert [plant.store.load(name).revision for name in "ab"] == revisions
    assert [(len(item["status"]["crashes"]), item["status"]["groupSize"]) for item in plant.revisions()] == [
        (1, 1)
    ] * 2


def test_finished_jobs_are_deleted_before_the_operator_sees_them(plant, tagwatch):
    nodes = tagwatch.nodes
    with nodes.holding("trainer"):
        plant.add(fleet(), machine("a"), machine("b"))
        plant.until(lambda: plant.list(JOB))
        nodes.hold("operator")
        nodes.kill("operator")
    plant.kubectl("wait", "jobs", "--all", "--for=condition=Complete")
    plant.delete(JOB)
    nodes.release("operator")

    plant.ready("a", "b")
    assert (plant.trainings(), plant.list(JOB)) == (2, [])


def test_bad_data_fails_one_machine_which_retries_at_once_when_its_spec_changes(plant):
    plant.add(claim("exports"))
    plant.until(plant.folder("exports").exists)
    readings(TAGS).to_csv(plant.folder("exports") / "pump.csv")
    defaults = {"tags": TAGS, "source": {"path": "pump.csv"}, "detector": {"linear": {}}}
    plant.add(fleet(sources=[{"name": "exports", "files": {"claimName": "exports"}}], defaults=defaults))
    plant.add(machine("good"), machine("bad", tags=["flow", "haed"]))

    plant.ready("good")
    ready = plant.reason("bad", "BadData")
    assert "did you mean 'head'" in ready["message"]
    assert condition(plant.get(MACHINE, "bad"), "Stalled")["status"] == "True"
    assert (plant.status("bad")["failures"], plant.events("bad")) == (1, ["BadData"])
    assert len(plant.list(JOB)) == 1

    plant.change("bad", tags=["flow", "head"])
    plant.ready("bad", within=12)
    assert plant.status("bad")["failures"] == 0


def test_each_missing_thing_has_its_own_reason_and_supplying_it_is_enough(plant):
    plant.add(machine("a", source={"name": "simulated"}))
    plant.reason("a", "FleetNotFound")

    plant.add(
        fleet(
            store={"volume": {"claimName": "models"}},
            serving={"tokenSecretName": "door"},
            training={"nodeSelector": {"pool": plant.namespace}},
        )
    )
    assert "'models'" in plant.reason("a", "ClaimNotFound")["message"]
    plant.add(claim("models", "ReadWriteMany"))
    assert "'door'" in plant.reason("a", "SecretNotFound")["message"]

    plant.add(manifest("ResourceQuota", "full", spec={"hard": {"pods": "0"}}))
    plant.until(lambda: plant.get(QUOTA, "full")["status"].get("used"))
    plant.add(manifest("Secret", "door", stringData={"token": "open sesame"}))
    plant.reason("a", "QuotaExceeded")
    plant.reason("default", "QuotaExceeded", FLEET)
    plant.delete(QUOTA, "full")

    assert "selector" in plant.reason("a", "Unschedulable")["message"]
    plant.patch(NODE, "node-c", {"metadata": {"labels": {"pool": plant.namespace}}})
    plant.ready("a")
    assert len(plant.revisions()) == 1


def test_a_request_that_no_node_can_meet_is_mended_in_the_fleet(plant):
    plant.add(fleet(training={"resources": {"requests": {"cpu": 500}}}), machine("a"))
    assert "Insufficient cpu" in plant.reason("a", "Unschedulable")["message"]
    plant.change_fleet(training={"resources": {"requests": {"cpu": 1}}})
    plant.ready("a")


def test_a_source_that_lacks_its_secret_stops_only_its_own_machines(plant):
    historian = {
        "name": "historian",
        "postgres": {"host": "127.0.0.1", "database": "plant", "table": "readings", "secretName": "login"},
    }
    plant.add(fleet(sources=[SIMULATED, historian]))
    plant.add(machine("a", source={"name": "simulated"}), machine("b", source={"name": "historian"}))
    plant.ready("a")
    assert "'login'" in plant.reason("b", "SecretNotFound")["message"]


def test_a_damaged_artifact_never_replaces_a_model_that_serves(plant, tagwatch):
    plant.add(fleet(), machine("a"), machine("b"))
    first, other = plant.ready("a", "b")
    plant.change("a", tags=[*TAGS, "speed"])
    (second,) = plant.ready("a")
    for name, revision in (("a", first), ("b", other)):
        (tensors,) = (plant.store.blobs.root / name / revision).glob("*.safetensors")
        tensors.write_bytes(tensors.read_bytes()[:-1])

    plant.change("a", revision=first)
    assert "checksum" in plant.reason("a", "DamagedArtifact")["message"]
    assert plant.served() == {"a": second, "b": other}
    plant.change("a", revision=None)
    assert plant.ready("a", "b") == [second, other]

    tagwatch.nodes.kill("server", plant.namespace)  # the only sound copy of b's model was in its memory
    plant.until(lambda: plant.status("b")["revision"] != other)
    assert plant.ready("a", "b")[0] == second
    assert plant.revisions("b")[-1]["spec"]["trigger"] == "Replacement"


def test_a_store_claim_that_cannot_be_changed_is_reported_and_stops_no_training(plant):
    plant.add(fleet())
    plant.reason("default", "Serving", kind=FLEET)
    plant.change_fleet(store={"volume": {"accessMode": "ReadWriteMany"}})
    message = plant.reason("default", "ClaimNotChanged", kind=FLEET)["message"]
    assert "store.volume" in message
    assert "\n" not in message
    plant.add(machine("a"))
    plant.ready("a")
    plant.change_fleet(store=None)
    plant.reason("default", "Serving", kind=FLEET)
