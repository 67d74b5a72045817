"""What a person is told when waiting will not help."""

import pytest

from tagwatch_operator.decisions import problems
from tests.decisions.world import World


def test_a_claim_without_a_volume_is_named():
    cause = "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims. not found"
    unscheduled = {"type": "PodScheduled", "reason": "Unschedulable", "message": cause}
    volumes = [{"emptyDir": {}}, {"persistentVolumeClaim": {"claimName": "tagwatch-default-store"}}]
    pod = {"metadata": {}, "spec": {"volumes": volumes}, "status": {"conditions": [unscheduled]}}
    message = problems.of_pods([pod], "serving").message
    assert "describe pvc tagwatch-default-store" in message
    assert "StorageClass" in message


@pytest.mark.parametrize(
    ("training", "reason"),
    [
        ({"lookback": "21d", "minHistory": "60d"}, "InvalidSpec"),
        ({"lookback": "14d", "minHistory": "2w"}, "InvalidSpec"),
        ({"lookback": "15d", "minHistory": "2w"}, "Training"),
        ({"lookback": 100, "minHistory": 100}, "Training"),
    ],
)
def test_a_history_that_the_range_cannot_hold_is_refused(training, reason):
    world = World()
    world.change("a", training)
    assert world.reconcile("a").status.condition("Ready").reason == reason


def test_a_suspended_machine_says_that_it_cannot_search_the_store_and_tries_again():
    world = World()
    world.change("a", suspend=True)
    world.settle(rounds=3, outcome="Failed")
    assert world.status().condition("Ready").reason == "Failed"
    world.wait(days=1)
    world.settle()
    assert [revision.status.outcome for revision in world.history()] == ["Failed", "Held"]
    assert (world.status().condition("Ready").reason, world.fitted) == ("Suspended", {})
