"""Live scoring on the real clock, with its threads."""

import threading
import time
from collections import Counter

import pytest

from tagwatch import data
from tagwatch.data.simulated import SimulatedSource
from tagwatch.server import live
from tagwatch.server.fleet import ServedFleet
from tagwatch.training.models import train_model
from tests.data.plant import machine_of
from tests.servers import wait_for

MACHINE = machine_of({"simulated": {"stops": False}}, resolution="1s")


class Watched(SimulatedSource):
    def __init__(self):
        super().__init__(MACHINE.source, data.Access())
        self.answering, self.polls = threading.Event(), []
        self.answering.set()

    def read(self, query):
        self.answering.wait()
        return super().read(query)

    def read_many(self, queries):
        self.polls += queries
        return super().read_many(queries)


@pytest.fixture(scope="module")
def model():
    return train_model(MACHINE, data.read_training(MACHINE, Watched(), None, None).frame)


def run_until(schedule, condition):
    wait_for(lambda: schedule.dispatch(time.time_ns()) or condition(), seconds=30)


def test_a_source_that_hangs_delays_no_other(model):
    fleet, hanging, healthy = ServedFleet(), Watched(), Watched()
    hanging.answering.clear()
    fleet.put("behind-hanging", model, hanging)
    fleet.put("behind-healthy", model, healthy)
    schedule = live.Schedule(fleet)
    run_until(schedule, lambda: len(healthy.polls) > 1)
    assert [served.status.time is None for served in fleet] == [True, False]
    hanging.answering.set()
    run_until(schedule, lambda: fleet.find("behind-hanging").status.time)


def test_polls_ask_only_for_new_rows_even_when_the_machine_is_put_again(model):
    fleet, source = ServedFleet(), Watched()
    fleet.put(MACHINE, model, source)
    schedule = live.Schedule(fleet)
    run_until(schedule, lambda: len(source.polls) > 1)
    fleet.put(MACHINE, model.with_settings(MACHINE), source)
    before = fleet.find("pump").status.time
    run_until(schedule, lambda: fleet.find("pump").status.time > before and len(source.polls) > 2)
    for earlier, later in zip(source.polls, source.polls[1:], strict=False):
        assert later.start == earlier.end - earlier.end % 10**9


def test_a_large_fleet_is_spread_over_the_minute_and_a_removed_machine_is_let_go(model, monkeypatch):
    class Lane:
        def __init__(self, work, done):
            self.done = done

        def add(self, follower, now):
            self.used = now
            polls[follower.served.name].append(now // 10**9)
            self.done.put(follower)

    monkeypatch.setattr(live, "_Lane", Lane)
    fleet, source, polls = ServedFleet(), Watched(), {f"pump-{number}": [] for number in range(5001)}
    for name in polls:
        fleet.put(name, model, source)
    schedule = live.Schedule(fleet)
    for second in range(130):
        schedule.dispatch(second * 10**9)
        fleet.remove("pump-0")
    assert polls.pop("pump-0") == [0]
    per_second = Counter(second for seconds in polls.values() for second in seconds if second >= 70)
    assert sum(per_second.values()) == 5000
    assert max(per_second.values()) < 2 * 5000 / 60
