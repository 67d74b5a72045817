"""The operator and the API server fail. No model is lost, and no finished training is repeated."""

from tagwatch_operator.resources import CLAIM, DEPLOYMENT, FLEET, JOB, MACHINE, POD
from tests.kube.client import NAMESPACE, condition
from tests.kube.plant import TAGS, fleet, machine
from tests.kube.relay import Relay


def test_the_operator_is_killed_at_each_step_of_a_training(plant, tagwatch):
    nodes = tagwatch.nodes
    with nodes.holding("server"):
        with nodes.holding("trainer"):
            plant.add(fleet(), machine("a"))
            for step in (plant.revisions, lambda: plant.list(JOB)):
                plant.until(step)
                tagwatch.restart_operator()
            nodes.hold("operator")
            nodes.kill("operator")
        plant.until(lambda: plant.outcomes() == ["Trained"])
        nodes.release("operator")
        plant.until(lambda: plant.status("a").get("revision"))
        tagwatch.restart_operator()
        assert condition(plant.get(MACHINE, "a"))["status"] == "False"
    assert plant.ready("a") == plant.store.revisions("a")
    assert (plant.trainings(), len(plant.list(JOB))) == (1, 1)


def test_two_operators_keep_to_max_jobs_and_train_each_machine_once(plant, tagwatch):
    names = [f"m{number}" for number in range(8)]
    most_jobs = 0

    def all_trained():
        nonlocal most_jobs
        most_jobs = max(most_jobs, sum("completionTime" not in job["status"] for job in plant.list(JOB)))
        return plant.outcomes().count("Trained") >= len(names)

    tagwatch.system.patch(DEPLOYMENT, "tagwatch-operator", {"spec": {"replicas": 2}})
    try:
        plant.until(lambda: sum(map(tagwatch.nodes.probe, tagwatch.nodes.find("operator"))) == 2)
        with tagwatch.nodes.holding("trainer"):
            plant.add(fleet(training={"maxJobs": 2, "machinesPerJob": 2}), *map(machine, names))
            plant.until(lambda: len(plant.pods("trainer")) == 2)
            tagwatch.restart_operator()
        plant.until(all_trained)
        plant.ready(*names)
    finally:
        tagwatch.system.kubectl("scale", "deployment", "tagwatch-operator", "--replicas=1")
        plant.until(lambda: len(tagwatch.nodes.find("operator")) == 1)
    assert most_jobs == 2
    assert len(plant.revisions()) == plant.trainings() == len(names)


def test_work_goes_on_after_the_api_server_restarts_and_every_token_is_replaced(plant, tagwatch):
    plant.add(fleet(), machine("a"))
    (first,) = plant.ready("a")
    processes = [running.process.pid for running in (tagwatch.operator, *plant.servers)]

    tagwatch.nodes.rotate_tokens(tagwatch.operator, *plant.servers)
    plant.change("a", tags=[*TAGS, "speed"])
    with tagwatch.plane.api_server_down():
        assert plant.served() == {"a": first}
    plant.add(machine("b"))

    assert first not in plant.ready("a", "b", within=90)
    assert plant.trainings() == 3
    assert [running.process.pid for running in (tagwatch.operator, *plant.servers)] == processes


def test_a_job_that_is_deleted_while_the_watches_are_silent_is_replaced(plant, tagwatch):
    nodes, relay = tagwatch.nodes, Relay(tagwatch.plane.port)
    nodes.operator_port = relay.port
    try:
        tagwatch.restart_operator()
        with nodes.holding("trainer"):
            plant.add(fleet(training={"maxJobs": 1}), machine("a"))
            plant.until(lambda: plant.pods("trainer"))
            relay.silence_watches()
            (job,) = plant.list(JOB)
            plant.delete(JOB, job["metadata"]["name"])
            plant.until(lambda: job["metadata"]["uid"] not in str(plant.list(POD)))
        plant.ready("a", within=30)
        assert len(relay.silent) >= 6, "the six watches were still silent"
        assert plant.trainings() == 1
    finally:
        nodes.operator_port = tagwatch.plane.port
        tagwatch.restart_operator()
        relay.close()


def test_an_upgrade_during_training_and_a_reinstall_retrain_nothing(plant, tagwatch):
    plant.add(fleet(), machine("a"))
    plant.ready("a")
    with tagwatch.nodes.freezing_trainers():
        plant.add(machine("b"))
        plant.until(lambda: [pod for pod in plant.pods("trainer") if pod["status"]["phase"] == "Running"])
        jobs = [job["metadata"]["uid"] for job in plant.list(JOB)]
        tagwatch.install("image.tag=next")
        plant.until(
            lambda: (
                {pod["spec"]["containers"][0]["image"] for pod in plant.pods("server")} == {"tagwatch:next"}
            )
        )
    revisions = plant.ready("a", "b")
    assert [job["metadata"]["uid"] for job in plant.list(JOB)] == jobs

    tagwatch.uninstall(version=3)
    assert sorted(plant.served().values()) == revisions
    tagwatch.install(version=3)
    plant.until(
        lambda: {pod["spec"]["containers"][0]["image"] for pod in plant.pods("server")} == {"tagwatch:0.1.0"}
    )
    assert plant.ready("a", "b") == revisions
    assert plant.trainings() == len(plant.revisions()) == 2


def test_a_fleet_that_is_deleted_and_applied_again_serves_its_stored_models(plant):
    plant.add(fleet(), machine("a"), machine("b"))
    stored = plant.ready("a", "b")
    plant.delete(MACHINE, "a")
    plant.delete(FLEET)
    plant.reason("b", "FleetNotFound")
    plant.until(lambda: not plant.list(DEPLOYMENT) and not plant.revisions("a"))
    assert "deletionTimestamp" not in plant.get(CLAIM, "tagwatch-default-store")["metadata"]

    plant.add(fleet(), machine("a"))
    plant.ready("a", "b")
    assert sorted(plant.served().values()) == stored
    assert (plant.outcomes("a"), plant.trainings()) == (["Restored"], 2)


def test_machines_that_come_back_annotated_suspended_or_pinned_serve_the_models_they_had(plant):
    plant.add(fleet(), machine("asked"), machine("paused"), machine("pinned"), machine("mispinned"))
    stored = plant.ready("asked", "mispinned", "paused", "pinned")
    plant.delete(MACHINE)
    plant.until(lambda: not plant.revisions() and not plant.served())

    asked = machine("asked")
    asked["metadata"]["annotations"] = {"tagwatch.dev/retrain": "last year"}
    pinned = machine("pinned", revision=stored[3], training={"seed": 1}, suspend=True)
    others = machine("paused", suspend=True), machine("new", suspend=True), machine("mispinned", revision="x")
    plant.add(asked, pinned, *others)
    plant.ready("asked", "paused", "pinned")
    plant.until(lambda: plant.outcomes("new") == ["Held"])
    plant.until(lambda: sorted(filter(None, plant.served().values())) == stored)
    assert plant.reason("new", "Suspended")["status"] == "False"
    assert plant.reason("mispinned", "RevisionNotFound")["status"] == "False"
    assert (plant.status("asked")["lastHandledRetrain"], plant.trainings()) == ("last year", 4)

    plant.change("new", suspend=False)
    plant.change("pinned", suspend=False, revision=None)
    plant.ready("new", "pinned")
    assert (plant.outcomes("pinned"), plant.trainings()) == (["Restored", "Trained"], 6)


def test_a_namespace_deletes_cleanly_with_the_operator_gone(plant, tagwatch):
    plant.add(fleet(), machine("a"))
    plant.ready("a")
    with tagwatch.nodes.holding("operator"):
        tagwatch.nodes.kill("operator")
        plant.delete(NAMESPACE, plant.namespace)
        plant.until(lambda: plant.get(NAMESPACE, plant.namespace) is None, within=90)
    plant.until(tagwatch.operator_is_ready)
