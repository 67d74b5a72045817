"""The decisions under random orders of changes, failures and crashes."""

import json
import random

import pytest

from tests.decisions.world import NEVER, World

NAMES = ("a", "b", "c")
MAX_JOBS, HISTORY = 2, 2


def reconcile_and_check(world, name, writes=NEVER):
    before = world.status(name)
    plan = world.reconcile(name, writes)
    status, spec = plan.status, world.machines[name]["spec"]
    assert status.model or not before.model, "a model is never given up for none"
    assert status.revision not in plan.delete
    assert len(json.dumps(status.document())) < 4000
    assert not (status.condition("Stalled") and status.condition("Reconciling"))
    if status.condition("Ready").status == "True":
        assert world.view.servers["pod"][name].artifact == status.model.artifact
        assert status.revision == spec.get("revision") or world.store[status.revision] == world.training_hash(
            name
        )
    if status.revision != before.revision and status.revision != spec.get("revision"):
        assert world.revisions[status.revision].status.outcome == "Trained"
    if plan.create:
        assert plan.create.name not in world.store, "a name is never used twice"
        assert bool(plan.create.spec.restore_only) == bool(spec.get("suspend"))
        assert not (status.alarm and plan.create.spec.incumbent)
        alike = [
            each for each in world.history(name) if each.spec.training_hash == plan.create.spec.training_hash
        ]
        assert all(each.status.outcome for each in alike if each.name != plan.create.name), (
            "one training at a time"
        )
    return plan


def disturb(world, chance):
    name, slot = chance.choice(NAMES), chance.randrange(MAX_JOBS)
    # A user who deletes a revision before the status has counted it gets one of the same name and spec again.
    known = [each.name for each in world.history(name) if each.spec.number <= world.status(name).revisions]
    writes = chance.choice([0, 1, 2, NEVER, NEVER])
    actions = [
        (30, lambda: reconcile_and_check(world, name, writes)),
        (14, lambda: world.dispatch(writes)),
        (
            14,
            lambda: world.train(
                slot, chance.choice(["Trained"] * 4 + ["Rejected", "Failed", "Learning"]), writes
            ),
        ),
        (12, lambda: world.serve(name, alarm=chance.random() < 0.2)),
        (12, lambda: world.wait(seconds=chance.choice([3, 3, 60, 86_400]))),
        (3, lambda: world.change(name, {"seed": chance.randrange(3)})),
        (2, lambda: world.change(name, {"schedule": chance.choice([None, "0 3 * * *"])})),
        (1, lambda: world.change(name, {"promotion": chance.choice(["manual", "automatic"])})),
        (1, lambda: world.change(name, suspend=chance.random() < 0.4)),
        (2, lambda: world.change(name, revision=chance.choice([None, None, *known]))),
        (3, lambda: world.request(name)),
        (2, lambda: world.jobs.pop(slot, None)),
        (1, lambda: known and world.revisions.pop(chance.choice(known))),
        (1, lambda: world.damaged.update(set(known[-1:]) & world.store.keys())),
        (1, lambda: world.view.servers["pod"].clear()),
        (0.5, lambda: world.recreate(name)),
    ]
    chance.choices([action for _, action in actions], [weight for weight, _ in actions])[0]()


@pytest.mark.parametrize("seed", range(40))
def test_nothing_untrue_is_said_on_the_way_and_the_fleet_comes_to_rest(seed):
    chance = random.Random(seed)
    world = World(NAMES, maxJobs=MAX_JOBS, machinesPerJob=3, historyLimit=HISTORY)
    for _ in range(400):
        disturb(world, chance)
        assert len(world.live_slots()) <= MAX_JOBS

    for name in NAMES:
        world.change(name, {"schedule": None}, suspend=False, revision=None)
    for _ in range(3):
        world.settle()
        world.wait(days=1)

    assert set(world.fitted.values()) == {1}, "no finished training is repeated"
    for name in NAMES:
        before = world.status(name)
        plan = reconcile_and_check(world, name)
        assert before.condition("Ready").status == "True"
        assert (plan.status, plan.create, plan.delete, plan.wake) == (before, None, [], None)
        assert len(world.history(name)) <= HISTORY + 5
