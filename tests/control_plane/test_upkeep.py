"""A fleet that is left alone costs nothing, and one that is not leaves nothing behind."""

import re
from concurrent.futures import ThreadPoolExecutor

from tagwatch_operator.resources import DEPLOYMENT, JOB, MACHINE, SECRET, SERVICE, SERVICE_ACCOUNT
from tests.kube.plant import QUICK, fleet, machine, manifest


def test_anothers_annotations_survive_and_an_idle_fleet_makes_no_writes(plant, tagwatch):
    plant.add(fleet(), machine("a"))
    plant.ready("a")
    theirs = {"metadata": {"annotations": {"example.com/theirs": "kept"}}}
    objects = [
        (MACHINE, "a"),
        (DEPLOYMENT, "tagwatch-default-server"),
        (SERVICE, "tagwatch-default"),
        (SERVICE_ACCOUNT, "tagwatch-default-trainer"),
    ]
    for kind, name in objects:
        plant.patch(kind, name, theirs)
    plant.change_fleet(serving={"metricLabels": ["site"]})
    plant.rolled_out()
    plant.until(
        lambda: (
            len(plant.nodes.find("server", plant.namespace)) == 1
            and plant.status("a").get("state") == "normal"
        )
    )
    assert [plant.get(*each)["metadata"]["annotations"]["example.com/theirs"] for each in objects] == [
        "kept"
    ] * 4

    def requests():
        return [
            entry
            for entry in tagwatch.plane.audit()[start:]
            if entry["objectRef"].get("namespace") == plant.namespace
        ]

    # Every kind of pass runs: these changes wake them, and the servers are polled anyway.
    start = len(tagwatch.plane.audit())
    plant.patch(MACHINE, "a", {"metadata": {"annotations": {"example.com/theirs": "changed"}}})
    plant.patch(DEPLOYMENT, "tagwatch-default-server", {"metadata": {"labels": {"theirs": "new"}}})
    plant.until(lambda: sum("component%3Dserver" in entry["requestURI"] for entry in requests()) >= 3)
    assert {entry["objectRef"]["resource"] for entry in requests()} >= {"services", "jobs"}
    assert [
        entry["requestURI"] for entry in requests() if entry["verb"] not in ("get", "list", "watch")
    ] == []


def test_a_servers_memory_is_level_after_200_promotions_and_200_deletions(plant):
    wide = QUICK | {"tags": [f"tag {number}" for number in range(120)], "training": {"lookback": "10h"}}
    names = [f"m{number}" for number in range(25)]
    plant.add(fleet(defaults=wide, training={"machinesPerJob": 25}), *map(machine, names))
    first = plant.ready(*names)
    for name in names:
        plant.change(name, training={"seed": 1})
    second = plant.ready(*names)
    (server,) = plant.servers

    def promote_all(revisions):
        for name, revision in zip(names, revisions, strict=True):
            plant.change(name, revision=revision)
        plant.until(lambda: plant.served() == dict(zip(names, revisions, strict=True)))

    def delete_all():
        plant.until(lambda: sum(map(bool, plant.served().values())) == len(names))
        plant.delete(MACHINE)
        plant.until(lambda: not plant.served() and not scored())

    def scored():
        return re.findall(r"^tagwatch_alarm_level\{.*machine=", plant.internal("/metrics").text, re.MULTILINE)

    promote_all(first)
    promote_all(second)
    plant.until(lambda: len(scored()) == len(names))
    before = server.resident_mb()
    for revisions in [first, second] * 4:
        promote_all(revisions)
    plant.until(lambda: len(scored()) == len(names))
    for _ in range(7):
        delete_all()
        plant.add(*(machine(name, training={"seed": 1}) for name in names))
    delete_all()

    model_mb = sum(array.nbytes for array in plant.store.load("m0").tensors.values()) / 2**20
    assert plant.servers == [server]
    assert "machine=" not in plant.internal("/metrics").text
    assert server.resident_mb() - before < 200 * model_mb / 4, "a quarter of what either leak would cost"


def test_5000_unrelated_secrets_and_jobs_do_not_change_the_operators_memory(plant, tagwatch):
    ballast = "x" * 4000
    pod = {"restartPolicy": "Never", "containers": [{"name": "work", "image": "theirs", "args": [ballast]}]}
    job = {"managedBy": "example.com/theirs", "template": {"spec": pod}}
    plant.add(fleet(), machine("a"))
    plant.ready("a")
    before = tagwatch.operator.resident_mb()

    unrelated = [manifest("Secret", f"s{number}", stringData={"key": ballast}) for number in range(2500)]
    unrelated += [manifest("Job", f"j{number}", JOB.api_version, spec=job) for number in range(2500)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(plant.create, unrelated))
    plant.add(machine("b"))
    plant.ready("b")

    assert len(plant.list(SECRET)) > 2500
    assert tagwatch.operator.resident_mb() - before < 3, "keeping either kind would take 10 MB"
