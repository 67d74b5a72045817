"""From `kubectl apply` to a served model, and on through retraining, promotion and rollback."""

from datetime import UTC, datetime, timedelta

from tagwatch_operator.resources import FLEET, JOB, MACHINE, REVISION
from tests.kube.client import condition
from tests.kube.plant import TAGS, fleet, machine


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_machines_share_a_job_and_kubectl_tells_their_story(plant, tagwatch):
    plant.apply(fleet(), machine("a"), machine("b"), machine("c"))
    plant.kubectl("wait", "machines", "--all", "--for=condition=Ready", "--timeout=60s")
    revisions = plant.ready("a", "b", "c")
    plant.until(lambda: plant.status("a").get("state") == "normal")

    header, row = (line.split() for line in plant.kubectl("get", "machine", "a").splitlines())
    assert header == ["NAME", "READY", "STATE", "REVISION", "TRAINED", "REASON", "AGE"]
    assert row[:4] + row[5:6] == ["a", "True", "normal", revisions[0], "Serving"]
    assert len(plant.list(JOB)) == 1
    assert plant.status("a")["observedGeneration"] == 1
    assert plant.events("a") == ["Promoted"]
    plant.until(lambda: plant.get(FLEET, "default")["status"]["readyMachines"] == 3)

    metrics = plant.internal("/metrics", tagwatch.operator).text
    own = f'fleet="default",fleet_namespace="{plant.namespace}"'
    assert f'tagwatch_trainings_total{{{own},outcome="Trained"}} 3.0' in metrics
    assert f'tagwatch_machine_ready{{{own},machine="a"}} 1.0' in metrics
    assert '"machine": "a"' in tagwatch.operator.log


def test_only_a_change_to_the_model_retrains_and_a_pin_rolls_back(plant, tagwatch):
    plant.add(fleet(), machine("a"), machine("b"))
    first, other = plant.ready("a", "b")
    server = plant.servers[0]

    plant.patch(MACHINE, "b", {"metadata": {"labels": {"site": "north"}}})
    plant.change("b", alarm={"falseAlarmRate": 0.01}, training={"schedule": "0 3 1 1 *"})
    with tagwatch.nodes.holding("trainer"):
        plant.change("a", tags=[*TAGS, "speed"])
        assert plant.reason("a", "Training")["status"] == "False"
        assert plant.served()["a"] == first
    second, unchanged = plant.ready("a", "b")
    assert second != first
    assert (unchanged, plant.trainings(), plant.servers) == (other, 3, [server])

    plant.change("a", revision=first)
    plant.reason("a", "Pinned", within=5)
    assert plant.ready("a") == [first]
    plant.change("a", revision=first[:-1])
    assert f"did you mean '{first}'" in plant.reason("a", "RevisionNotFound")["message"]
    plant.change("a", revision=None)
    assert plant.ready("a") == [second]
    assert "RolledBack" in plant.events("a")


def test_a_request_retrains_once_unless_suspended_and_manual_promotion_waits(plant):
    plant.add(fleet(), machine("a", training={"promotion": "manual"}))
    (first,) = plant.ready("a")

    plant.change("a", suspend=True)
    plant.kubectl("annotate", "machine", "a", "tagwatch.dev/retrain=please")
    plant.reason("a", "Suspended")
    assert len(plant.revisions()) == 1

    plant.change("a", suspend=False)
    plant.reason("a", "AwaitingPromotion")
    status = plant.status("a")
    assert (status["revision"], status["lastHandledRetrain"]) == (first, "please")

    plant.change("a", revision=status["latestRevision"])
    assert plant.ready("a") == [status["latestRevision"]]
    assert plant.trainings() == 2


def test_a_schedule_retrains_on_a_moving_window_and_old_models_are_swept(plant):
    plant.add(fleet(training={"historyLimit": 1}, store={"gracePeriod": "1s"}))
    plant.add(machine("a", resolution="20ms", training={"lookback": "1m"}))  # new rows come quickly
    (first,) = plant.ready("a")
    window = plant.revisions()[0]["spec"]

    plant.change("a", training={"schedule": "*/2 * * * * *"})
    plant.until(lambda: plant.events("a").count("Promoted") >= 3)
    plant.change("a", training={"schedule": None})
    (last,) = plant.ready("a")

    def kept():
        return [item["metadata"]["name"] for item in plant.revisions() if "artifact" in item["status"]]

    # The first model stays, as the normal that later candidates must not creep away from.
    plant.until(lambda: plant.store.revisions("a") == [first, *kept()])
    assert plant.outcomes().count("Trained") == 1
    revision = plant.get(REVISION, last)
    assert (revision["spec"]["trigger"], revision["spec"]["baseline"]) == ("Scheduled", first)
    assert revision["status"]["verdict"]["promote"]
    assert plant.status("a")["verdict"]["heldOutRows"] > 0
    assert revision["spec"]["start"] > window["start"]


def test_a_schedule_that_finds_no_new_rows_waits_without_failing_and_ends_when_it_is_removed(plant):
    plant.add(fleet(), machine("a", training={"end": ago(hours=1), "schedule": "* * * * * *"}))
    assert plant.reason("a", "NotEnoughData")["status"] == "True"
    assert (plant.outcomes(), plant.status("a")["failures"]) == (["Trained", "Held"], 0)

    plant.change("a", training={"schedule": None})
    plant.reason("a", "Serving")
    assert len(plant.revisions()) == 2


def test_an_alarm_is_an_event_and_holds_retraining_until_the_overhaul(plant):
    fault = {"kind": "step", "tag": "head", "start": ago(hours=1), "size": 0.6}
    history = {"lookback": "2d", "end": ago(hours=2)}
    plant.add(fleet(), machine("a", source={"faults": [fault]}, training=history))
    (first,) = plant.ready("a")
    plant.until(lambda: "AlarmRaised" in plant.events("a"))
    alarm = plant.status("a")["alarm"]

    plant.kubectl("annotate", "machine", "a", "tagwatch.dev/retrain=1")
    plant.reason("a", "HeldInAlarm")
    plant.nodes.kill("server", plant.namespace)
    plant.until(lambda: plant.servers and plant.nodes.probe(plant.servers[0]))
    since = plant.until(lambda: plant.internal("/served").json()["machines"]["a"]["alarmSince"])
    assert datetime.fromisoformat(since) == datetime.fromisoformat(alarm["since"])
    assert plant.ready("a") == [first]
    assert plant.events("a").count("AlarmRaised") == len(plant.revisions()) == 1

    plant.change("a", source={"faults": None}, training={"notBefore": ago(hours=40)})
    assert plant.ready("a") != [first]
    assert "incumbent" not in plant.revisions()[-1]["spec"]
    plant.until(lambda: "AlarmCleared" in plant.events("a"))


def test_a_young_machine_is_learning_and_trains_by_itself(plant):
    enough = timedelta(minutes=30)
    training = {"minHistory": "30m", "notBefore": ago(seconds=enough.seconds - 10), "lookback": "1h"}
    plant.add(fleet(), machine("a", resolution="1s", training=training))

    plant.reason("a", "Learning")
    young = plant.get(MACHINE, "a")
    assert young["status"]["state"].startswith("learning (29m")
    assert (young["status"]["failures"], condition(young, "Stalled")) == (0, {})
    plant.ready("a")


def test_too_few_rows_since_an_overhaul_is_learning_and_no_failure(plant):
    plant.add(fleet(), machine("a", training={"notBefore": ago(minutes=5)}))
    plant.add(machine("b", training={"notBefore": ago(days=-2)}))
    for name in "ab":
        assert "waiting for rows after training.notBefore" in plant.reason(name, "Learning")["message"]
        assert (plant.status(name)["state"], plant.status(name)["failures"]) == ("learning", 0)
    assert plant.revisions("b")[0]["status"]["waitSeconds"] > 86_400
