"""Schedules, back-off and batching, on a simulated clock."""

from datetime import UTC, datetime, timedelta

from tagwatch_operator.decisions.schedule import next_scheduled
from tests.decisions.world import World


def scheduled_world():
    world = World()
    world.change("a", {"schedule": "0 3 * * 0"})
    world.settle()
    return world


def test_a_month_of_downtime_is_caught_up_once():
    world = scheduled_world()
    world.wait(days=30)
    world.settle()
    assert [revision.spec.trigger for revision in world.history()] == ["Initial", "Scheduled"]
    assert world.now < world.status().next_scheduled < world.now + timedelta(days=7)


def test_a_crash_between_the_revision_and_the_status_trains_once():
    world = scheduled_world()
    world.wait(days=7)
    world.request("a")
    world.reconcile("a", writes=1)
    world.wait(seconds=3)
    world.dispatch()
    world.train(0)
    world.settle()
    assert len(world.fitted) == 2


def test_a_new_schedule_does_not_train_for_times_that_have_passed():
    world = World()
    world.settle()
    world.wait(days=30)
    world.change("a", {"schedule": "0 3 * * *"})
    world.settle()
    assert len(world.fitted) == 1


def test_a_fleets_schedule_is_spread_over_an_hour_and_keeps_its_period():
    saturday = datetime(2026, 1, 3, tzinfo=UTC)
    times = {name: next_scheduled("0 3 * * 0", name, saturday) for name in map(str, range(200))}
    assert sorted(set(times.values())) == [
        datetime(2026, 1, 4, 3, minute, tzinfo=UTC) for minute in range(0, 60, 5)
    ]
    assert all(
        next_scheduled("0 3 * * 0", name, time) == time + timedelta(days=7) for name, time in times.items()
    )


def test_scheduled_training_waits_for_the_end_of_an_alarm():
    world = scheduled_world()
    world.wait(days=7)
    world.serve("a", alarm=True)
    plan = world.reconcile("a")
    assert (plan.create, plan.status.condition("Ready").reason) == (None, "HeldInAlarm")
    world.serve("a")
    assert world.reconcile("a").create.spec.incumbent == plan.status.revision


def test_a_rejected_candidate_is_shown_and_serves_only_if_pinned():
    world = scheduled_world()
    first = world.status().revision
    world.wait(days=7)
    world.settle(outcome="Rejected")
    status = world.status()
    assert (status.revision, status.condition("Ready").status, status.condition("Trained").status) == (
        first,
        "True",
        "False",
    )

    world.change("a", revision=status.latest_revision)
    world.settle()
    assert world.status().model.baseline == status.latest_revision


def test_promoted_candidates_are_all_held_against_the_first_normal():
    world = scheduled_world()
    first = world.status().revision
    for _ in range(6):
        world.wait(days=7)
        world.settle()
    assert world.status().model.number == 7
    assert [revision.spec.baseline for revision in world.history()] == [first] * 3


def test_failures_back_off_to_six_hours_and_push_out_no_good_model():
    world = scheduled_world()
    first = world.status().revision
    world.request("a")
    waits = []
    for _ in range(13):
        world.settle(rounds=1, outcome="Failed")
        wake = world.reconcile("a").wake
        waits.append((wake - world.now).total_seconds())
        world.now = wake
    assert waits[:4] + waits[-2:] == [15, 30, 60, 120, 21_600, 21_600]
    assert world.status().failures == 13
    assert [world.history()[0].name, len(world.history())] == [first, 3]

    world.wait(hours=-5)
    assert world.reconcile("a").create is None
    world.change("a", alarm={"for": "1h"})
    assert world.reconcile("a").create.spec.attempt == 1


def test_one_greedy_machine_in_64_is_found_by_halving():
    names = [f"m{number:02}" for number in range(64)]
    world = World(names)
    world.settle(rounds=17, greedy=["m00"])
    reasons = {name: world.status(name).condition("Ready").reason for name in names}
    assert reasons.pop("m00") in ("OutOfMemory", "Training")
    assert set(reasons.values()) == {"Serving"}
    assert (world.history("m00")[0].status.reason, len(world.history("m00")[0].status.crashes)) == (
        "OutOfMemory",
        7,
    )
